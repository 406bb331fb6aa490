"""Records into statements: one testimony or retraction about one behavior, as the event spelled it.

Plain testimony goes through a msgspec decoder that is derived from the `Testimony` model and is several times
quicker. The models judge whatever it refuses, and word every error.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, get_type_hints

import msgspec
import numpy as np

from normfusion import fields
from normfusion.errors import InvalidEvent
from normfusion.events import Endorsement, Erasure, Event, Retraction, Testimony
from normfusion.parsing import parse
from normfusion.theory.evidence import Integers
from normfusion.theory.statuses import MASKS, NAMES, UNKNOWN, complement

if TYPE_CHECKING:
    Statement = Any
else:
    _TYPES = get_type_hints(Testimony, include_extras=True)
    Statement = msgspec.defstruct(
        "Statement",
        [
            (name, _TYPES[name], msgspec.NODEFAULT if field.is_required() else field.default)
            for name, field in Testimony.model_fields.items()
        ],
        kw_only=True,
        forbid_unknown_fields=True,
        gc=False,
    )

_decode = msgspec.json.Decoder(Statement).decode

_QUICK_BYTES = 4096  # a longer record may expand a lot, so it takes the path that counts its size
_ROW_SIZE = 200  # roughly, in characters
_EXPANSION_BUDGET = 8_000_000


@dataclass(slots=True)
class Decoded:
    statements: list[Statement]
    record: Integers
    """For each statement, the index of its record."""
    errors: dict[int, str]
    """By index of record."""


def decode(records: Sequence[bytes | None]) -> Iterator[Decoded]:
    """Decode in pieces, so that events with a wide fan-out are never all expanded at once."""
    done = 0
    while done < len(records):
        piece, done = _decode_from(records, done)
        yield piece


def _decode_from(records: Sequence[bytes | None], first: int) -> tuple[Decoded, int]:
    statements: list[Statement] = []
    errors: dict[int, str] = {}
    counts = np.ones(len(records) - first, np.int64)  # of statements, by record
    expansion = 0
    for index, record in enumerate(records[first:], first):
        if record and len(record) <= _QUICK_BYTES:
            try:
                statements.append(_decode(record))
                continue
            except (ValueError, RecursionError):
                pass
        try:
            event = parse(record)
        except InvalidEvent as error:
            errors[index], counts[index - first] = str(error), 0
            continue
        spelled_out = _statements(event)
        statements += spelled_out
        counts[index - first] = len(spelled_out)
        frames, characters = event.reach()
        repeated = sum(len(str(getattr(event, field, ""))) for field in ("id", "speaker", "discourse"))
        expansion += characters + frames * (_ROW_SIZE + repeated)
        if expansion > _EXPANSION_BUDGET:
            break
    end = index + 1
    return Decoded(statements, np.repeat(np.arange(first, end), counts[: end - first]), errors), end


def _statements(event: Event) -> list[Statement]:
    given: dict[str, Any] = vars(event) | {"meta": None}
    if isinstance(event, Erasure):
        return [Statement(**given, population="-", behavior="-")]
    if isinstance(event, Retraction):
        return [Statement(**given, speaker="-")]
    if isinstance(event, Endorsement):
        yes = MASKS[fields.status("status", given.pop("status"))]
        said = {True: NAMES[yes], False: NAMES[complement(yes)], None: NAMES[UNKNOWN]}
        answers = given.pop("answers")
        return [Statement(**given, behavior=behavior, status=said[answer]) for behavior, answer in answers.items()]
    return [Statement(**given)]
