"""What must hold once every fault has healed. It reads only what the contract makes public, with others' clients."""

import json
from collections import defaultdict
from decimal import Decimal

from tests.faults.load import BAD, MOVERS
from tests.support.oracle import RULED, SETS, Oracle, assert_same_documents
from tests.support.pipeline import eventually

CHANGELOGS = "norm-changes", "rulings"


def check(pipeline, acknowledged, history=()):
    """`history` is the flips and changes of ruling that were seen before compaction removed any."""
    pipeline.settle(90)
    records = {(each.partition(), each.offset()): each.value() for each in pipeline.consume("testimony")}
    assert acknowledged and acknowledged.items() <= records.items(), "an acknowledged event is not in the input"

    bad = {f"{pipeline.topic('testimony')}:{p}:{offset}" for (p, offset), value in records.items() if value == BAD}
    assert {each["source"] for each in pipeline.rejections()} == bad, "the wrong events were rejected"

    events = [json.loads(value) | {"place": place} for place, value in records.items() if value != BAD]
    oracle = Oracle(**pipeline.rules, number=Decimal)
    oracle.aliases = {f"{MOVERS}|name {n}|": f"{MOVERS}|name {pipeline.renames}|" for n in range(pipeline.renames)}
    oracle.dropped = pipeline.dropped
    expected = oracle.hear_all(each | {"id": each["id"] or each["place"]} for each in events).documents()
    found = documents = pipeline.documents()
    assert_same_documents(found, expected, versions=False)

    changes = [*history, *(each for each in pipeline.flips() + pipeline.rulings() if each not in history)]
    check_flips([each for each in changes if "status" in each], documents)
    check_rulings([each for each in changes if "ruling" in each], documents)
    for key, each in expected.items():  # between its two margins, a majority may hold or not
        clear = [name for name in RULED if each["margins"][name] >= 1]
        open_to = [name for name in RULED if each["margins"][name] >= 0.5] + [None]
        assert found[key]["ruling"] in open_to[: open_to.index(next(iter(clear), None)) + 1], f"{key}: wrong ruling"
    eventually(
        lambda: all(pipeline.offsets(name) == pipeline.offsets(name, "read_uncommitted") for name in CHANGELOGS),
        5,
        lambda: "a transaction is still open",
    )


def check_flips(flips, documents):
    by_frame = defaultdict(list)
    for flip in flips:
        by_frame[flip["frame"]].append(flip)
    assert by_frame
    for frame in by_frame.keys() | documents.keys():
        document = documents.get(frame) or {"version": len(by_frame[frame]), "believed": []}  # it has no evidence left
        versions = [flip["version"] for flip in by_frame[frame]]
        assert versions == list(range(1, document["version"] + 1)), f"{frame}: versions have a gap or a repeat"
        believed = set()
        for flip in by_frame[frame]:
            assert flip["truth"] != (flip["status"] in believed), f"{frame}: a flip that changes nothing"
            believed ^= {flip["status"]}
            assert all(SETS[a] & SETS[b] for a in believed for b in believed), f"{frame}: contraries held at once"
        assert believed == set(document["believed"]), f"{frame}: the flips do not replay to Redis"


def check_rulings(changes, documents):
    last = dict.fromkeys(documents, (None, 0))
    for each in changes:
        ruling, version = last.get(each["frame"], (None, 0))
        assert each["version"] == version + 1, f"{each['frame']}: ruling versions have a gap or a repeat"
        assert each["ruling"] != each["previous"] == ruling, f"{each['frame']}: a change from another ruling"
        last[each["frame"]] = each["ruling"], each["version"]
    assert not any(last[frame][0] for frame in last.keys() - documents.keys()), "a frame has gone with its ruling"
    for frame, document in documents.items():
        assert last[frame] == (document["ruling"], document["ruling_version"]), f"{frame}: rulings do not replay"
