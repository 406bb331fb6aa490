import time
from itertools import islice

from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from tests.faults import checker, faults
from tests.support.pipeline import eventually

EAGER = {
    "segment.ms": "200",
    "min.compaction.lag.ms": "0",
    "min.cleanable.dirty.ratio": "0",
    "delete.retention.ms": "0",
}


def configure(rig, configs):
    entries = [ConfigEntry(*pair, incremental_operation=AlterConfigOpType.SET) for pair in configs.items()]
    for name in checker.CHANGELOGS:
        resource = ConfigResource("topic", rig.topic(name), incremental_configs=entries)
        rig.admin.incremental_alter_configs([resource])[resource].result()


def test_a_compacted_topic_is_the_table_of_truths_and_takeover_still_works(rig):
    rig.begin()
    time.sleep(2)
    rig.check()
    history = rig.flips() + rig.rulings()

    def compaction(rig):
        configure(rig, EAGER)

        def compacted():  # the probes roll the segments, and are the only flips that are new
            rig.recover()
            time.sleep(0.3)
            keys = [(flip["frame"], flip["status"]) for flip in rig.flips()]
            return len(keys) == len(set(keys))

        eventually(compacted, 60)
        for _ in range(6):  # more passes of the cleaner empty the transaction markers
            compacted()
        configure(rig, {"min.compaction.lag.ms": "3600000"})
        for worker in rig.running():
            worker.stop()

    rig.survive(compaction)
    rig.settle()
    table = rig.flips()
    assert not all(flip in table for flip in history if "status" in flip)
    with rig.blocking_client() as client, client.subscribe(from_beginning=True) as flips:
        ours = [(flip.frame, flip.version) for flip in islice(flips, len(table))]
    assert sorted(ours) == sorted((flip["frame"], flip["version"]) for flip in table)

    rig.load.flowing.set()
    rig.survive(faults.redis_emptied)
    rig.check(history)
