"""This module holds JSON Schemas and the AsyncAPI document, from the models.

`python -m normfusion.events.schemas FOLDER` writes them.
"""

import json
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from normfusion.events import fields
from normfusion.events.parsing import KINDS
from normfusion.results import Flip, Frame, RulingChange

Schema = dict[str, Any]

_DIALECT = {"$schema": "http://json-schema.org/draft-07/schema#"}  # which AsyncAPI's own is built on
_DOCUMENT = ["count", "version", "believed", "tally", "mass", "intervals", "consensus", "ruling", "ruling_version"]
_NAMES = ["id", "speaker", "population", "behavior", "context", "status", "discourse"]


def event_schema() -> Schema:
    """Return what a schema can say of an event.

    Workers also check names' spellings, sums of masses, times and fan-out.
    """
    kinds = []
    for kind, model in KINDS.items():
        schema = model.model_json_schema()
        for name in schema["properties"].keys() & _NAMES:
            _limit_names(schema["properties"][name])
        if kind == "testimony":
            schema["oneOf"] = [
                {"required": [name], "properties": {name: {"type": given}}}
                for name, given in (("status", "string"), ("mass", "object"))
            ]
        else:
            schema["required"] = ["type", *schema["required"]]
        kinds.append(schema)
    return {"title": "Event", "oneOf": kinds}


def _limit_names(schema: Schema) -> None:
    if schema.get("type") == "string":
        schema |= {"pattern": r"\S", "maxLength": fields.MAX_NAME}
    for inner in [*schema.get("anyOf", []), *([schema["items"]] if "items" in schema else [])]:
        _limit_names(inner)


def _struct_schema(struct: type, only: list[str] | None = None) -> Schema:
    _, found = msgspec.json.schema_components([struct])
    schema: Schema = json.loads(json.dumps(found[struct.__name__]), object_hook=_as_draft_7)
    if only:
        schema["properties"] = {name: schema["properties"][name] for name in only}
    return schema


def _as_draft_7(schema: Schema) -> Schema:
    if "prefixItems" in schema:
        schema["items"] = schema.pop("prefixItems")
    return schema


def asyncapi() -> Schema:
    text = {"type": "string"}
    messages: dict[str, Schema] = {
        "testimony": {"summary": "Any key or none, any partition, any compression.", "payload": event_schema()},
        "norm-changes": {
            "summary": "A flip. Read with isolation.level=read_committed.",
            "payload": _struct_schema(Flip),
            "bindings": {"kafka": {"key": text | {"description": "<frame key>|<status>"}}},
        },
        "rulings": {
            "summary": "A change of ruling. Read with isolation.level=read_committed.",
            "payload": _struct_schema(RulingChange),
            "bindings": {"kafka": {"key": text | {"description": "<frame key>"}}},
        },
        "testimony-rejected": {
            "summary": "The original key and value, cut to fit.",
            "contentType": "application/octet-stream",
            "headers": {"type": "object", "properties": {"error": text, "source": text}},
        },
    }
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "normfusion", "version": version("normfusion")},
        "defaultContentType": "application/json",
        "servers": {"local": {"host": "localhost:9092", "protocol": "kafka"}},
        "channels": {topic: {"address": topic, "messages": {"record": message}} for topic, message in messages.items()},
        "operations": {
            topic: {"action": "receive" if topic == "testimony" else "send", "channel": {"$ref": f"#/channels/{topic}"}}
            for topic in messages
        },
    }


def files() -> dict[str, str]:
    documents = {
        "event.schema.json": _DIALECT | event_schema(),
        "flip.schema.json": _DIALECT | _struct_schema(Flip),
        "ruling.schema.json": _DIALECT | _struct_schema(RulingChange),
        "document.schema.json": _DIALECT | _struct_schema(Frame, _DOCUMENT),
        "asyncapi.json": asyncapi(),
    }
    return {name: json.dumps(document, indent=2) + "\n" for name, document in documents.items()}


if __name__ == "__main__":
    for name, content in files().items():
        Path(sys.argv[1], name).write_text(content)
