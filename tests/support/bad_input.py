"""Records that must be rejected, each with the start of its error and a word of the cause."""

import json

from tests.support.events import encoded, retraction, said


def _endorsement(**more):
    return {"type": "endorsement", "speaker": "s", "population": "p", "status": "permissible"} | more


def _names(count, length=1):
    return [str(number).ljust(length, "x") for number in range(count)]


_CASES = {
    "no value": (None, "record:", "no value"),
    "empty": (b"", "record:", "no value"),
    "broken UTF-8": (encoded(said()).replace(b"mary", b"m\xe4ry"), "record:", "UTF-8"),
    "broken UTF-8 in meta": (encoded(said(meta="zz")).replace(b"zz", b"\xff"), "record:", "UTF-8"),
    "broken JSON": (b'{"id": ', "record:", "JSON"),
    "lone surrogate": (said(speaker="\ud800"), "record:", "JSON"),
    "not an object": (b"[1]", "record:", "object"),
    "deep nesting": (b"[" * 100_000, "record:", "nested"),
    "deep meta": (said(meta=json.loads("[" * 40 + "]" * 40)), "meta:", "nested"),
    "too large": (said(meta="x" * 256 * 1024), "record:", "256 KiB"),
    "NaN": (said(reliability=float("nan")), "reliability:", "nan"),
    "infinite mass": (said(status=None, mass={"optional": float("inf")}), "mass:", "inf"),
    "boolean for a number": (said(reliability=True), "reliability:", "True"),
    "boolean for a mass": (said(status=None, mass={"optional": True}), "mass:", "True"),
    "boolean for an id": (said(id=True), "id:", "True"),
    "boolean for a time": (said(time=True), "time:", "True"),
    "string for a number": (said(reliability="0.9"), "reliability:", "0.9"),
    "reliability over 1": (said(reliability=1.5), "reliability:", "0 to 1"),
    "negative mass": (said(status=None, mass={"optional": -0.1}), "mass:", "0 to 1"),
    "no speaker": (said(speaker=None), "speaker:", "required"),
    "null behavior": (said() | {"behavior": None}, "behavior:", "required"),
    "blank speaker": (said(speaker=" "), "speaker:", "blank"),
    "blank id": (said(id=""), "id:", "blank"),
    "blank population": (said(population=["a", "\u3000"]), "population:", "blank"),
    "no population": (said(population=[]), "population:", "empty"),
    "blank behavior": (said(behavior="\t"), "behavior:", "blank"),
    "blank condition": (said(context=["a", ""]), "context:", "blank"),
    "blank discourse": (said(discourse=" "), "discourse:", "blank"),
    "long name": (said(behavior="x" * 2001), "behavior:", "2,000"),
    "long speaker": (said(speaker="x" * 2001), "speaker:", "2,000"),
    "name that NFKC lengthens": (said(behavior="\ufdfa" * 200), "behavior:", "2,000"),
    "65 conditions": (said(context=_names(65)), "context:", "64"),
    "10,001 frames": (said(population=_names(10_001)), "population:", "10,000"),
    "fan-out by answers": (
        _endorsement(population=_names(100), answers=dict.fromkeys(_names(101), True)),
        "answers:",
        "10,000",
    ),
    "keys too long together": (said(population=_names(1000), context=_names(64, 2000)), "population:", "characters"),
    "status and mass": (said(mass={"optional": 0.5}), "status:", "together"),
    "neither status nor mass": (said(status=None), "status:", "required"),
    "unknown status": (said(status="rude"), "status:", "'rude'"),
    "masses over 1": (said(status=None, mass={"optional": 0.7, "unknown": 0.4}), "mass:", "over 1"),
    "one mass twice": (said(status=None, mass={"required": 0.1, "obligatory": 0.1}), "mass:", "twice"),
    "seconds": (said(time=1_798_884_000), "time:", "seconds"),
    "microseconds": (said(time=1_798_884_000_000_000), "time:", "9999"),
    "huge time": (said(time=10**40), "time:", "9999"),
    "the year 2207": (said(time="2207-01-02T10:00:00Z"), "time:", "in the future"),
    "erasure in 2207": ({"type": "erasure", "speaker": "s", "time": "2207-01-02T10:00:00Z"}, "time:", "future"),
    "short digest": ({"type": "tombstone", "digest": "ab"}, "digest:", "hexadecimal"),
    "negative sequence": (said(sequence=-1), "sequence:", "whole number"),
    "30 February": (said(time="2027-02-30T10:00:00Z"), "time:", "RFC 3339"),
    "before the year 1": (said(time="0001-01-01T00:00:00+01:00"), "time:", "years 1 to"),
    "no zone": (said(time="2027-01-02T10:00:00"), "time:", "zone"),
    "misspelt field": (said(contxt="x"), "contxt:", "`context`"),
    "foreign field": (said(__faust={"ns": "x"}), "__faust:", "meta"),
    "unknown type": (said(type="rumor"), "type:", "'rumor'"),
    "list for a type": (said(type=[]), "type:", "[]"),
    "endorsing unknown": (_endorsement(status="unknown", answers={"a": True}), "status:", "unknown"),
    "one answer twice": (_endorsement(answers={"Run": True, "run ": False}), "answers:", "one behavior"),
    "number for an answer": (_endorsement(answers={"a": 1}), "answers:", "true, false or null"),
    "no answers": (_endorsement(answers={}), "answers:", "empty"),
    "erasure without speaker": ({"type": "erasure"}, "speaker:", "required"),
    "erasure in one population": ({"type": "erasure", "speaker": "s", "population": "p"}, "population:", "erasure"),
    "retraction without id": (retraction(id=None), "id:", "required"),
}

BAD_INPUT = {name: (encoded(record), field, cause) for name, (record, field, cause) in _CASES.items()}
