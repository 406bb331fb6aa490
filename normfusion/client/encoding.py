"""This module checks Python's events and turns them into records."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from pydantic import BaseModel

from normfusion.errors import Rejected, Rejection
from normfusion.ingest.intake import Admitted, Intake
from normfusion.settings import Settings

_AT_ONCE = 20_000


def _plain(value: Any) -> object:
    if isinstance(value, BaseModel):
        return {field: given for field, given in vars(value).items() if given is not None}
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # numpy's numbers
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} has no JSON form")


_encode = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number").encode


@dataclass(slots=True)
class Checked:
    """These are valid events, each with an id. Checking needs no client, so any thread can do it."""

    pieces: list[tuple[int, list[bytes], Admitted]]
    """Each has the index of its first record, the records, and their rows."""
    ids: list[str]


def checked(events: Any, settings: Settings) -> Checked:
    """Take one event or many, or events that were checked already. Raises `Rejected` if any is bad."""
    if isinstance(events, Checked):
        return events
    records, errors = _encoded([events] if isinstance(events, BaseModel | Mapping | str | bytes) else events)
    pieces, intake = [], Intake(settings)
    for start in range(0, len(records), _AT_ONCE):
        for admitted in intake.admit(some := records[start : start + _AT_ONCE]):
            errors = {start + index: error for index, error in admitted.errors.items()} | errors
            pieces.append((start, some, admitted))
    if errors:
        raise Rejected([Rejection(index, errors[index]) for index in sorted(errors)])
    return Checked(pieces, [id for *_, each in pieces for id in each.valid_ids()])


def _encoded(events: Iterable[object]) -> tuple[list[bytes], dict[int, str]]:
    """Return a record for each event, and by index the errors of those that JSON cannot hold."""
    records, errors = [], {}
    for index, event in enumerate(events):
        try:
            record = _encode(event)
        except (TypeError, ValueError, RecursionError) as error:
            record, errors[index] = b"", f"record: {error}"
        if b"null" in record and isinstance(event, Mapping) and (field := _not_a_number(event)):
            errors[index] = f"{field}: is not a finite number"
        records.append(record)
    return records, errors


def _not_a_number(event: Mapping[str, Any]) -> str | None:
    """Return the field whose NaN the encoder has written as null, which would mean that it is absent."""
    for field, value in event.items():
        inner = value.values() if field == "answers" and isinstance(value, Mapping) else [value]
        if field != "meta" and any(hasattr(each, "__float__") and not math.isfinite(each) for each in inner):
            return field
    return None
