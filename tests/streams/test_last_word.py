"""Of two events that give no time, the later one stands, whatever Kafka's timestamps are."""

import pytest

from tests.support.events import Folded, retraction, said
from tests.support.pipeline import json_lines

FIRST, LAST = {"obligatory": 1}, {"impermissible": 1}


def words(prefix, status):
    """The last word has the smaller id."""
    return [said(f"{prefix}{n}", status, behavior=str(n)) for n in range(40)]


def tallies(documents):
    return [each["tally"] for each in documents.values()]


def test_under_log_append_time_and_through_an_export(idle):
    idle.create_topic("testimony", 2, **{"message.timestamp.type": "LogAppendTime"})
    idle.start_worker()
    with idle.blocking_client() as client:
        client.send(words("z", "obligatory") + words("y", "optional") + words("a", "impermissible"), wait=True)
        assert tallies(idle.documents()) == [LAST] * 40
        assert tallies(Folded(json_lines(idle.run("export").stdout)[::-1]).documents) == [LAST] * 40
        client.send([retraction(f"{prefix}{n}", behavior=str(n)) for prefix in "ay" for n in range(40)], wait=True)
        assert tallies(idle.documents()) == [FIRST] * 40


@pytest.mark.parametrize("timestamps", [(0, -1), (-1, 0), (-1, -1), (0, 1_798_884_000), (1_798_884_000, 0)])
def test_with_timestamps_that_are_missing_or_in_seconds(idle, timestamps):
    """For librdkafka, 0 means now."""
    idle.create_topic("testimony", 2)
    idle.produce(words("z", "obligatory"), partition=0, timestamp=timestamps[0])
    idle.produce(words("a", "impermissible"), partition=0, timestamp=timestamps[1])
    idle.start_worker()
    idle.settle()
    assert tallies(idle.documents()) == [LAST] * 40


def test_a_flood_from_one_client_does_not_outlast_a_correction_from_another(pipeline):
    with pipeline.blocking_client() as first, pipeline.blocking_client() as second:
        second.send(said("connect", speaker="sam", behavior="other"))
        receipt = first.send([said(f"z{n}", "obligatory") for n in range(2000)])
        second.send(said("a", "impermissible"), wait=True)
        first.wait(receipt)
        assert first.get("flarps", "wearing shoes").tally == LAST
