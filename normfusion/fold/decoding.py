"""Records into statements: one testimony, retraction or erasure, as the event spelled it.

Most records go through msgspec decoders that are derived from the models and are many times quicker. They leave a
frame's three names as raw JSON, which `places` reads once for each spelling. The models judge whatever those decoders
refuse, and word every error.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, get_type_hints

import msgspec
from msgspec import Raw
from msgspec.structs import asdict

from normfusion import fields
from normfusion.errors import InvalidEvent
from normfusion.events import Endorsement, Event, Retraction, Testimony
from normfusion.parsing import parse
from normfusion.theory.statuses import MASKS, NAMES, UNKNOWN, complement

PLACE = ("population", "behavior", "context")

_QUICK_BYTES = 2048  # a longer record may expand a lot, so a model must check its reach
_STATEMENTS_AT_ONCE = 1024  # their objects stay in the processor's cache while they are turned into columns


def _struct(model: type[Event], **options: Any) -> Any:
    types, members = get_type_hints(model, include_extras=True), []
    for name, each in model.model_fields.items():
        default = msgspec.NODEFAULT if each.is_required() else Raw(b"null") if name in PLACE else each.default
        if name != options.get("tag_field"):
            members.append((name, Raw if name in PLACE else types[name], default))
    return msgspec.defstruct(model.__name__, members, kw_only=True, forbid_unknown_fields=True, gc=False, **options)


if TYPE_CHECKING:
    Statement = Any
else:
    Statement = _struct(Testimony)

_testimony = msgspec.json.Decoder(Statement).decode
_other = msgspec.json.Decoder(
    _struct(Retraction, tag_field="type", tag="retraction") | _struct(Endorsement, tag_field="type", tag="endorsement")
).decode


@dataclass(slots=True)
class Decoded:
    """Of the records from `first` up to `end`, which go by their index."""

    first: int
    end: int
    judged: bool = False
    """Whether a model has passed every one. If not, the rules of `fields` are still to be applied."""
    statements: list[Statement] = field(default_factory=list)
    counts: dict[int, int] = field(default_factory=dict)
    """Of statements, for the records that did not give exactly one."""
    errors: dict[int, str] = field(default_factory=dict)


def decode(records: Sequence[bytes | None], first: int, end: int) -> Decoded:
    """From `first`, as far as makes one piece."""
    piece = Decoded(first, min(end, first + _STATEMENTS_AT_ONCE))
    statements = piece.statements
    for index, record in enumerate(records[first : piece.end], first):
        if not record or len(record) > _QUICK_BYTES:
            if index == first:
                return judge(records, index)
            piece.end = index
            break
        try:
            statements.append(_testimony(record))
        except (ValueError, RecursionError):
            try:
                event = _other(record)
                spelled_out = _statements(event.__struct_config__.tag, asdict(event))
            except (ValueError, RecursionError):
                alone = judge(records, index)
                spelled_out = alone.statements
                piece.errors |= alone.errors
            statements += spelled_out
            piece.counts[index] = len(spelled_out)
            if len(statements) >= _STATEMENTS_AT_ONCE:
                piece.end = index + 1
                break
    return piece


def judge(records: Sequence[bytes | None], index: int) -> Decoded:
    piece = Decoded(index, index + 1, judged=True)
    try:
        event = parse(records[index])
        place = {name: Raw(msgspec.json.encode(getattr(event, name, "-"))) for name in PLACE}
        piece.statements = _statements(event.type, vars(event) | place | {"meta": None})
    except InvalidEvent as error:
        piece.errors[index] = str(error)
    piece.counts[index] = len(piece.statements)
    return piece


def _statements(kind: str | None, given: dict[str, Any]) -> list[Statement]:
    given["type"] = kind
    if kind != "endorsement":
        return [Statement(**{"speaker": "-"} | given)]
    yes, answers = MASKS[fields.endorsed(given.pop("status"))], given.pop("answers")
    said = {True: NAMES[yes], False: NAMES[complement(yes)], None: NAMES[UNKNOWN]}
    fields.behaviors(answers)
    given.pop("behavior", None)
    return [Statement(**given, behavior=msgspec.json.encode(name), status=said[each]) for name, each in answers.items()]
