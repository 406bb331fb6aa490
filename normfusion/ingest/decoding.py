"""This module decodes records into statements. A statement is one event on one behavior, as it was spelled.

Most records go through msgspec decoders that are derived from the models and are many times quicker. They leave a
frame's three names as raw JSON, which `key_cache` reads once for each spelling. The models validate whatever those
decoders refuse, and word every error.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from operator import length_hint
from typing import TYPE_CHECKING, Any, get_type_hints

import msgspec
from msgspec import Raw
from msgspec.structs import asdict, replace

from normfusion.errors import InvalidEvent
from normfusion.events import fields
from normfusion.events.models import Endorsement, Event, Retraction, Testimony
from normfusion.events.parsing import parse
from normfusion.theory.statuses import MASKS, NAMES, UNKNOWN, complement

FRAME_FIELDS = ("population", "behavior", "context")

_QUICK_BYTES = 2048  # a longer record may expand a lot, so a model must check its reach
_STATEMENTS_AT_ONCE = 1024  # their objects stay in the processor's cache while they are turned into columns
# Of the fields, as in the contract. msgspec finds a field soonest if it is the one that it expects next.
_ORDER = ["type", "id", "speaker", *FRAME_FIELDS, "status", "answers", "mass", "reliability", "discourse", "time"]
_ORDER += ["sequence", "meta"]


def _struct(model: type[Event], **options: Any) -> Any:
    types, members = get_type_hints(model, include_extras=True), []
    for name, each in sorted(model.model_fields.items(), key=lambda each: _ORDER.index(each[0])):
        default = msgspec.NODEFAULT if each.is_required() else Raw(b"null") if name in FRAME_FIELDS else each.default
        if name != options.get("tag_field"):
            members.append((name, Raw if name in FRAME_FIELDS else types[name], default))
    return msgspec.defstruct(model.__name__, members, kw_only=True, forbid_unknown_fields=True, gc=False, **options)


if TYPE_CHECKING:
    Statement = Any
else:
    Statement = _struct(Testimony)

_encode = msgspec.json.Encoder().encode
_testimony = msgspec.json.Decoder(Statement).decode
_other = msgspec.json.Decoder(
    _struct(Retraction, tag_field="type", tag="retraction") | _struct(Endorsement, tag_field="type", tag="endorsement")
).decode


@dataclass(slots=True)
class Decoded:
    """This holds the statements of the records from `first` up to `end`, which go by their index."""

    first: int
    end: int
    validated: bool = False
    """This tells whether a model has passed every one. If not, the rules of `fields` are still to be applied."""
    statements: list[Statement] = field(default_factory=list)
    counts: dict[int, int] = field(default_factory=dict)
    """These count the statements of the records that did not give exactly one."""
    errors: dict[int, str] = field(default_factory=dict)


def decode(records: Sequence[bytes], first: int, end: int, ahead_ms: int) -> Decoded:
    """Decode the records from `first` on, as far as makes one piece."""
    if len(records[first]) > _QUICK_BYTES:
        return validate(records, first, ahead_ms)
    short = _while_short(records[first : min(end, first + _STATEMENTS_AT_ONCE)])
    piece, unread = Decoded(first, first + len(short)), iter(short)
    while len(piece.statements) < _STATEMENTS_AT_ONCE:
        try:
            piece.statements.extend(map(_testimony, unread))  # which keeps those before a record that it stops at
            break
        except (ValueError, RecursionError):
            _add_other(piece, records, piece.end - length_hint(unread) - 1, ahead_ms)
    piece.end -= length_hint(unread)
    return piece


def _while_short(records: Sequence[bytes]) -> Sequence[bytes]:
    if max(map(len, records)) <= _QUICK_BYTES:
        return records
    return list(takewhile(lambda record: len(record) <= _QUICK_BYTES, records))


def _add_other(piece: Decoded, records: Sequence[bytes], index: int, ahead_ms: int) -> None:
    """Add a record that is not plain testimony."""
    try:
        event = _other(records[index])
        statements = _statements(event.__struct_config__.tag, asdict(event))
    except (ValueError, RecursionError):
        alone = validate(records, index, ahead_ms)
        statements = alone.statements
        piece.errors |= alone.errors
    piece.statements += statements
    piece.counts[index] = len(statements)


def validate(records: Sequence[bytes], index: int, ahead_ms: int) -> Decoded:
    piece = Decoded(index, index + 1, validated=True)
    try:
        event = parse(records[index])
        if event.time is not None:
            fields.not_ahead(fields.epoch_ms(event.time), ahead_ms)
        place = {name: Raw(_encode(getattr(event, name, "-"))) for name in FRAME_FIELDS}
        piece.statements = _statements(event.type, vars(event) | place | {"meta": None})
    except InvalidEvent as error:
        piece.errors[index] = str(error)
    piece.counts[index] = len(piece.statements)
    return piece


def _statements(kind: str | None, given: dict[str, Any]) -> list[Statement]:
    given["type"] = kind
    if kind == "tombstone":
        given["id"] = given.pop("digest")
    if kind != "endorsement":
        return [Statement(**{"speaker": "-"} | given)]
    yes, answers = MASKS[fields.endorsed(given.pop("status"))], given.pop("answers")
    said = {True: NAMES[yes], False: NAMES[complement(yes)], None: NAMES[UNKNOWN]}
    fields.behaviors(answers)
    shared = Statement(**given | {"behavior": None})
    return [replace(shared, behavior=_encode(name), status=said[each]) for name, each in answers.items()]
