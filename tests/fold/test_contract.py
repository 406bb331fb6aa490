import json
import random
from datetime import UTC, datetime

import numpy as np
import pytest
from pydantic import ValidationError

from normfusion import Halted, Testimony, frame_key
from normfusion.fold import blocks, decoding, ledger, sums
from normfusion.fold.route import Routing
from normfusion.fold.rows import NO_TIME, concatenate
from normfusion.fold.spelling import as_events
from normfusion.frames import partitions_of, split_key
from normfusion.settings import Settings
from tests.support.bad_input import BAD_INPUT
from tests.support.events import T0, Folded, encoded, random_events, retraction, said


def routed(records, **settings):
    routing = Routing(Settings(**settings))
    errors = {index: error for _, some in routing.route(records, str) for index, error in some.items()}
    return routing.take(), errors


def rows_of(events, **settings):
    return concatenate([routed(list(map(encoded, events)), **settings)[0]])


@pytest.mark.parametrize(
    ("names", "key"),
    [
        (("Flarps", "  Wearing\tShoes ", ()), "flarps|wearing shoes|"),
        (("Straße", "ﬁshing", "Ｘ"), "strasse|fishing|x"),  # noqa: RUF001
        (("a|b", "50% & more", ["b", "a&", "B"]), "a%7Cb|50%25 %26 more|a%26&b"),
        (("p", "b", ["\U0001f600", "\ufffd", "|", "z"]), "p|b|z&%7C&\ufffd&\U0001f600"),
        (("p", "Read( ?x ,book )", "in(library,?x)"), "p|read(?x, book)|in(library, ?x)"),
        (("%7C", "e\u0301", ()), "%257c|é|"),
    ],
)
def test_frame_keys(names, key):
    assert frame_key(*names) == key
    assert frame_key(*split_key(key)) == key
    population, behavior, context = names
    assert list(Folded([said(population=population, behavior=behavior, context=context)]).documents) == [key]


@pytest.mark.parametrize("case", BAD_INPUT)
def test_bad_input_names_its_field_and_cause_and_costs_no_neighbour(case):
    record, field, cause = BAD_INPUT[case]
    rows, errors = routed([encoded(said("a")), record or b"", encoded(said("b"))])
    ((index, error),) = errors.items()
    assert index == 1 and error.startswith(field) and cause in error and len(error) < 300, error
    assert rows.places() == [("flarps|wearing shoes|", id) for id in "ab"]


def test_the_largest_allowed_events_count():
    folded = Folded(
        [
            said(population=[str(n) for n in range(10_000)]),
            said("x" * 2000, context=[str(n).ljust(2000, "&") for n in range(64)]),
            encoded(said("padded")).ljust(256 * 1024),
        ]
    )
    assert not folded.errors and len(folded.documents) == 10_002


@pytest.mark.parametrize("seed", range(10))
def test_the_quick_decoder_and_the_models_agree(seed, monkeypatch):
    rng = random.Random(seed)
    odd = [None, True, 0, 1, 0.5, -1, 2e12, 10**30, "", " ", "Forbidden", "testimony", "2027-01-02T10:00:00Z"]
    odd += [[], ["a"], [1], {}, {"optional": 1}, {"optional": None}, "x" * 2001]
    fields = [*Testimony.model_fields, "extra"]
    events = [e | {rng.choice(fields): rng.choice(odd)} for e in random_events(rng, 400)]

    def outcome():
        rows, errors = routed(list(map(encoded, events)))
        rows.time[rows.time == NO_TIME] = 0
        return list(as_events(rows)), set(errors)

    quick = outcome()
    monkeypatch.setattr(decoding, "_QUICK_BYTES", 0)
    assert outcome() == quick and quick[0] and quick[1]


def test_null_means_absent_and_meta_is_ignored():
    nulls = dict.fromkeys(["type", "context", "mass", "reliability", "discourse", "time"]) | {"meta": {"a": [1e308]}}
    assert Folded([said() | nulls]).documents == Folded([said()]).documents


@pytest.mark.parametrize(
    ("status", "synonyms"),
    [
        ("obligatory", ["required"]),
        ("impermissible", ["Forbidden", "prohibited"]),
        ("permissible", ["permitted", "ALLOWED"]),
        ("nonoptional", ["non-optional"]),
    ],
)
def test_synonyms(status, synonyms):
    assert Folded([said(each, each, speaker=each) for each in synonyms]).only["tally"] == {status: len(synonyms)}


def test_times():
    times = ["2027-01-02T10:00:00Z", "2027-01-02t11:00:00.0009+01:00", T0, T0 + 0.5, "1969-12-31T23:59:59Z"]
    assert rows_of([said(time=time) for time in times]).time.tolist() == [T0, T0, T0, T0, -1000]
    assert Testimony(**said(time=datetime(2027, 1, 2, 10, tzinfo=UTC))).time == "2027-01-02T10:00:00+00:00"


def test_models_refuse_at_once():
    with pytest.raises(ValidationError, match="behavior: is blank"):
        Testimony(**said(behavior=" "))


def test_reliability_comes_from_the_event_then_the_discourse_then_the_default():
    events = [
        said(1, reliability=0.5, discourse="work"),
        said(2, discourse=" WORK"),
        said(3, discourse="home"),
        said(4),
    ]
    rows = rows_of(events, reliability={"Work": 0.3}, default_reliability=0.7)
    assert rows.claim["reliability"].tolist() == [0.5, 0.3, 0.7, 0.7]


def test_an_integer_id_is_its_digits_and_ids_are_exact():
    assert Folded([said(7), said("7"), said("007"), said("a"), said("A")], policy="every").only["count"] == 4


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(
    "change",
    [{"speaker": "Mary"}, {"status": "optional"}, {"reliability": 0.5}, {"status": None, "mass": {"omissible": 1}}],
)
def test_a_reused_id_is_rejected_and_the_first_stands(change, together):
    events = [said(), said(**change), said(time=T0, discourse="elsewhere")]
    folded = Folded(*([events] if together else [[event] for event in events]), reliability={"elsewhere": 0.2})
    assert list(folded.errors) == [1] and folded.errors[1].startswith("id:")
    assert folded.documents == Folded([said()]).documents


def test_a_retraction_alone_makes_no_key_and_still_holds():
    assert Folded([retraction()], [said()]).documents == {}


def test_a_frame_with_all_retracted_keeps_its_key_and_version():
    document = Folded([said(), retraction()]).only
    assert (document["count"], document["version"], document["believed"]) == (0, 2, [])
    assert document["mass"] == {"unknown": 1}


def test_under_latest_line_order_decides_and_unknown_counts():
    events = [said(id, status) for id, status in [("z", "obligatory"), ("y", "optional"), ("x", "unknown")]]
    assert Folded(events, policy="latest").only["tally"] == {"unknown": 1}
    assert Folded(events[:1], events[1:], [retraction("x")], policy="latest").only["tally"] == {"optional": 1}


def test_flips_go_out_falses_first_and_then_trues_in_reverse():
    flips = Folded([said(1, "obligatory"), said(2, "optional", reliability=0.9999)]).flips
    assert [(flip.status, flip.truth) for flip in flips] == [
        *[("nonoptional", True), ("permissible", True), ("obligatory", True)],
        *[("obligatory", False), ("nonoptional", False), ("omissible", True), ("optional", True)],
    ]


def test_a_full_frame_is_loud():
    folded = Folded([said()], policy="every")
    ((key, state),) = folded.memory.states.items()
    states = sums.unpack_states([state])
    states[1] = 2**62 - 1
    folded.memory.states[key] = sums.pack_states(states)[0]
    with pytest.raises(Halted, match="is full"):
        folded.memory.hear(rows_of([said("e2", time=T0)]))


def test_blocks_keep_every_row_in_order_and_fit_a_record():
    rng = random.Random(1)
    rows = rows_of(random_events(rng, 300) + [said(rng.randbytes(1000).hex(), time=T0) for _ in range(1000)])
    written = list(blocks.blocks_by_partition(rows, 3))
    assert len(written) > 3 and max(len(block) for _, block in written) <= 900_000
    partition = np.array(partitions_of(rows.frames, 3))[rows.frame]
    for number in range(3):
        read = concatenate([blocks.read_block(block) for each, block in written if each == number])
        assert list(as_events(read)) == list(as_events(rows.take(np.flatnonzero(partition == number))))


@pytest.mark.parametrize("record", [b"", b"\x03abc", b"\x01abc", b"\x01\x03\0\0\0\x30abc", json.dumps({}).encode()])
def test_anything_else_is_not_a_block(record):
    with pytest.raises(ValueError):
        blocks.read_block(record)


def test_a_ledger_gives_back_what_was_heard():
    rows = rows_of(
        [said(1, time=T0, discourse="Work"), said(2, None, mass={"optional": 0.5}, time=T0), retraction(1, time=T0)]
    )
    chunks = [b""]
    for runs in range(1, 6):  # the later ones are compressed
        chunks = ledger.write_chunks(rows, chunks)
        assert list(as_events(ledger.read_chunks(rows.frames, chunks)[0])) == runs * list(as_events(rows))
