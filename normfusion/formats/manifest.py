"""The manifest holds the stored settings. It opens the log, and Redis has a copy for readers."""

import json
from uuid import uuid4

from pydantic import Field

from normfusion.errors import Halted
from normfusion.settings import Settings
from normfusion.theory.rules import Rules

FORMAT = 2
"""This is the version of everything stored: the log's blocks and the private keys in Redis."""

KEY = b"charter"
"""The manifest is stored under this key in the log, and under this field in Redis."""

_IMPLIED_BY_FORMAT_1 = {"doubt_rule": "paper"}


class Manifest(Rules, frozen=True):
    """A manifest has whatever shapes a pipeline's results. It never changes."""

    format: int = FORMAT
    partitions: int
    pipeline: str = Field(default_factory=lambda: uuid4().hex)
    """Tells this pipeline's state from that of an earlier one with the same name."""

    @classmethod
    def read(cls, stored: bytes, where: str) -> "Manifest":
        """Read any format up to ours."""
        try:
            if (found := (given := json.loads(stored))["format"]) > FORMAT:
                raise Halted(f"{where} is in format {found}, and this normfusion reads format {FORMAT}: upgrade it")
            return cls.model_validate(given | (_IMPLIED_BY_FORMAT_1 if found == 1 else {}))
        except (ValueError, LookupError, TypeError):
            raise Halted(f"{where} holds data that is not normfusion's: use another NORMFUSION_NAMESPACE") from None

    def stored(self) -> bytes:
        """It is written in our format, whatever it was read from, so that older workers stop."""
        return self.model_copy(update={"format": FORMAT}).model_dump_json().encode()

    def check(self, settings: Settings) -> None:
        """Refuse settings that would give other results. One that was not given means "as stored"."""
        given = settings.model_dump(include={*Rules.model_fields, "partitions"}, exclude_unset=True, exclude_none=True)
        if differing := [name for name, value in given.items() if value != getattr(self, name)]:
            ours = ", ".join(f"{name}={given[name]}" for name in differing)
            stored = " ".join(f"NORMFUSION_{name.upper()}={getattr(self, name)}" for name in differing)
            raise Halted(
                f"this worker's settings ({ours}) differ from those stored: "
                f"set {stored} or leave them unset, or export into a new namespace to change them"
            )
