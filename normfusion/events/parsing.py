"""This module turns one record into an event model, or into a message that names the field and the cause."""

from difflib import get_close_matches

import msgspec
from pydantic import ValidationError
from pydantic_core import ErrorDetails, from_json

from normfusion.errors import InvalidEvent
from normfusion.events.fields import MAX_EXPORTED_BYTES, MAX_RECORD_BYTES
from normfusion.events.models import Endorsement, Erasure, Event, Retraction, Testimony, Tombstone
from normfusion.names.display import shown

KINDS: dict[str, type[Event]] = {
    "testimony": Testimony,
    "endorsement": Endorsement,
    "retraction": Retraction,
    "erasure": Erasure,
    "tombstone": Tombstone,
}


def parse(record: bytes) -> Event:
    if not record:
        raise InvalidEvent("record: has no value")
    if len(record) > MAX_RECORD_BYTES and not _is_exported(record):
        raise InvalidEvent(f"record: is over the limit of {MAX_RECORD_BYTES // 1024} KiB")
    try:
        given = from_json(record.decode())
    except UnicodeDecodeError as error:
        raise InvalidEvent(f"record: is not UTF-8 (at byte {error.start + 1})") from None
    except ValueError as error:
        cause = str(error).replace("recursion limit exceeded", "nested too deep").replace("line 1 ", "")
        raise InvalidEvent(f"record: is not valid JSON ({cause})") from None
    if not isinstance(given, dict):
        raise InvalidEvent(f"record: must be a JSON object, not {shown(given)}")

    kind = "testimony" if given.get("type") is None else given["type"]
    if not isinstance(kind, str) or kind not in KINDS:
        raise InvalidEvent(f"type: {shown(kind)} is not one of {', '.join(KINDS)}")
    try:
        return KINDS[kind].model_validate(given)
    except ValidationError as error:
        faults = error.errors(include_url=False)
        # A misspelt field is also a missing one, and the misspelling says more.
        fault = next((each for each in faults if each["type"] == "extra_forbidden"), faults[0])
        raise InvalidEvent(_worded(fault, KINDS[kind])) from None


def _is_exported(record: bytes) -> bool:
    """Tell whether the record is on one frame, with no `meta` and no padding, so that only its names make it long."""
    try:
        given = msgspec.json.decode(record, type=dict) if len(record) <= MAX_EXPORTED_BYTES else {}
    except (ValueError, RecursionError):
        return False
    is_plain = isinstance(given.get("population"), str) and not given.keys() & {"meta", "answers"}
    return is_plain and msgspec.json.encode(given) == record


def _worded(fault: ErrorDetails, model: type[Event]) -> str:
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    field = str(fault["loc"][0])
    if fault["type"] == "extra_forbidden":
        nearest = get_close_matches(field[:60].strip().lower(), model.model_fields, 1)
        hint = f"did you mean `{nearest[0]}`?" if nearest else "keep your own data under `meta`"
        return f"{shown(field)[1:-1]}: is not a field of this {model.__name__.lower()}; {hint}"
    if fault["type"] == "missing" or (fault["input"] is None and model.model_fields[field].is_required()):
        return f"{field}: is required"
    return f"{field}: must be {model.model_fields[field].description}, not {shown(fault['input'])}"
