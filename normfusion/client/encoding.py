"""Python's events into records."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from pydantic import BaseModel


def _plain(value: Any) -> object:
    if isinstance(value, BaseModel):
        return {field: given for field, given in vars(value).items() if given is not None}
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # numpy's numbers
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} has no JSON form")


_encode = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number").encode


def encode(events: Iterable[object]) -> tuple[list[bytes], dict[int, str]]:
    """A record for each event, and by index the errors of those that JSON cannot hold."""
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
    """The field whose NaN the encoder has written as null, which would mean that it is absent."""
    for field, value in event.items():
        inner = value.values() if field == "answers" and isinstance(value, Mapping) else [value]
        if field != "meta" and any(hasattr(each, "__float__") and not math.isfinite(each) for each in inner):
            return field
    return None
