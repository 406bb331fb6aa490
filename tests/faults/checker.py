"""What must hold once every fault has healed. It reads only what the contract makes public, with others' clients."""

import json
from collections import defaultdict
from decimal import Decimal

from tests.faults.load import BAD
from tests.support.oracle import SETS, Oracle, assert_same_documents
from tests.support.pipeline import eventually


def check(pipeline, acknowledged, history=()):
    """`history` is the flips that were seen before compaction removed any."""
    pipeline.settle(90)
    records = {(each.partition(), each.offset()): each.value() for each in pipeline.consume("testimony")}
    assert acknowledged and acknowledged.items() <= records.items(), "an acknowledged event is not in the input"

    bad = {f"{pipeline.topic('testimony')}:{p}:{offset}" for (p, offset), value in records.items() if value == BAD}
    assert {each["source"] for each in pipeline.rejections()} == bad, "the wrong events were rejected"

    events = [json.loads(value) | {"place": place} for place, value in records.items() if value != BAD]
    oracle = Oracle(pipeline.settings["policy"], number=Decimal)
    expected = oracle.hear_all(each | {"id": each["id"] or each["place"]} for each in events).documents()
    documents = pipeline.documents()
    # Whether a frame that was left with nothing has a key depends on the order of arrival.
    found, expected = ({key: each for key, each in some.items() if each["count"]} for some in (documents, expected))
    assert_same_documents(found, expected, versions=False)

    check_flips([*history, *(flip for flip in pipeline.flips() if flip not in history)], documents)
    eventually(
        lambda: pipeline.offsets("norm-changes") == pipeline.offsets("norm-changes", "read_uncommitted"),
        5,
        lambda: "a transaction is still open",
    )


def check_flips(flips, documents):
    by_frame = defaultdict(list)
    for flip in flips:
        by_frame[flip["frame"]].append(flip)
    assert by_frame and by_frame.keys() <= documents.keys()
    for frame, document in documents.items():
        versions = [flip["version"] for flip in by_frame[frame]]
        assert versions == list(range(1, document["version"] + 1)), f"{frame}: versions have a gap or a repeat"
        believed = set()
        for flip in by_frame[frame]:
            assert flip["truth"] != (flip["status"] in believed), f"{frame}: a flip that changes nothing"
            believed ^= {flip["status"]}
            assert all(SETS[a] & SETS[b] for a in believed for b in believed), f"{frame}: contraries held at once"
        assert believed == set(document["believed"]), f"{frame}: the flips do not replay to Redis"
