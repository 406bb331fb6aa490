"""The manifest holds the stored settings. It opens the log, and Redis has a copy for readers."""

import json
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from pydantic import Field

from normfusion.errors import Halted
from normfusion.settings import Settings
from normfusion.theory.rules import Rules

FORMAT = 2
"""This is the version of everything stored: the log's blocks and the private keys in Redis."""

KEY = b"charter"
"""The manifest is stored under this key in the log, and under this field in Redis."""

CATALOG = b"catalog"
"""This is the field of Redis that has the catalog, beside the manifest."""

_IMPLIED_BY_FORMAT_1 = {"doubt_rule": "paper"}


class Manifest(Rules, frozen=True):
    """A manifest has whatever shaped a pipeline's results at its start. Redis's copy has the settings as configured."""

    format: int = FORMAT
    partitions: int
    pipeline: str = Field(default_factory=lambda: uuid4().hex)
    """Tells this pipeline's state from that of an earlier one with the same name."""

    @classmethod
    def read(cls, stored: bytes, where: str) -> "Manifest":
        """Read any format up to ours."""
        given = cls.check_format(stored, where)
        try:
            return cls.model_validate(given | (_IMPLIED_BY_FORMAT_1 if given["format"] == 1 else {}))
        except ValueError:
            raise _not_ours(where) from None

    @staticmethod
    def check_format(stored: bytes, where: str) -> dict[str, Any]:
        """Return a manifest's or a seal's JSON, unless it is of a later format."""
        try:
            if (found := (given := json.loads(stored))["format"]) > FORMAT:
                raise Halted(f"{where} is in format {found}, and this normfusion reads format {FORMAT}: upgrade it")
        except (ValueError, LookupError, TypeError):
            raise _not_ours(where) from None
        return dict(given)

    def stored(self) -> bytes:
        """It is written in our format, whatever it was read from, so that older workers stop."""
        return self.model_copy(update={"format": FORMAT}).model_dump_json().encode()

    def differing(self, settings: Settings, configured: Sequence[dict[str, Any]] = ()) -> dict[str, Any]:
        """Return the given settings whose values this manifest has never had, at first or after these changes."""
        given = settings.model_dump(include={*Rules.model_fields, "partitions"}, exclude_unset=True, exclude_none=True)
        history = [vars(self), *configured]
        return {name: value for name, value in given.items() if all(each.get(name) != value for each in history)}

    def check(self, settings: Settings, configured: Sequence[dict[str, Any]] = ()) -> None:
        """Refuse settings that would give other results. One that was not given means "as stored"."""
        if differing := self.differing(settings, configured):
            now = vars(self) | {name: value for changes in configured for name, value in changes.items()}
            ours = ", ".join(f"{name}={value}" for name, value in differing.items())
            stored = " ".join(f"NORMFUSION_{name.upper()}={now[name]}" for name in differing)
            remedy = "export into a new namespace" if "partitions" in differing else "run `normfusion configure`"
            raise Halted(
                f"this worker's settings ({ours}) differ from those stored: "
                f"set {stored} or leave them unset, or {remedy} to change them"
            )


def _not_ours(where: str) -> Halted:
    return Halted(f"{where} holds data that is not normfusion's: use another NORMFUSION_NAMESPACE")
