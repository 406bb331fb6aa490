"""The TOML that says how a table becomes events."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, field_validator, model_validator

from normfusion import fields
from normfusion.errors import InvalidFile
from normfusion.parsing import KINDS

FIELDS = sorted({name for model in KINDS.values() for name in model.model_fields} - {"meta", "sequence", "digest"})
LISTS = ("population", "context")
SKIP = "skip"

Several = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


def spelled(text: str) -> str:
    """Headers and answers match whatever their case and spacing."""
    return " ".join(text.replace("_", " ").replace("\u2019", "'").casefold().split())


class _Section(BaseModel, extra="forbid"):
    pass


class Answer(_Section):
    status: str
    reliability: Annotated[float, Field(ge=0, le=1)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _just_a_status(cls, given: object) -> object:
        return {"status": given} if isinstance(given, str) else given

    @field_validator("status")
    @classmethod
    def _known(cls, status: str) -> str:
        if not status:
            raise ValueError(f'is not filled in: give a status, or "{SKIP}"')
        return status if status == SKIP else fields.status("status", status)


class Question(_Section):
    behavior: str
    context: Several = []
    answers: dict[str, Answer] = {}


class Mapping(_Section):
    columns: dict[str, Several] = {}
    """By field: the header of its column. Populations and conditions may come from several."""
    constants: dict[str, Any] = {}
    """By field: for every event. Populations and conditions add to those of the columns; the rest fill blank cells."""
    values: dict[str, dict[str, str]] = {}
    """By field: cells to rename. One that is not listed stays as it is."""
    answers: dict[str, Answer] = {}
    """What each answer, or each cell of the status column, means."""
    questions: dict[str, Question] = {}
    """By header. With any, the table is a survey: a row for each respondent."""
    separator: str | None = None
    """Between several populations or conditions in one cell."""
    dates: Literal["day-first", "month-first"] | None = None
    timezone: ZoneInfo = ZoneInfo("UTC")
    """Of times that name none."""
    sheet: str | None = None
    encoding: str = "utf-8-sig"
    skip_rows: Annotated[int, Field(ge=0)] = 0
    """Just below the header, where some survey tools put a second one."""

    @model_validator(mode="after")
    def _names_fields(self) -> Self:
        for section in "columns", "constants", "values":
            for name in sorted(getattr(self, section).keys() - FIELDS):
                raise ValueError(f"{section}.{name}: is not one of {', '.join(FIELDS)}")
        for name, headers in self.columns.items():
            if len(headers) != 1 and name not in LISTS:
                raise ValueError(f"columns.{name}: must be one column")
        return self

    @classmethod
    def load(cls, path: str | Path | None, **overrides: object) -> Self:
        try:
            given = tomllib.loads(Path(path).read_text(encoding="utf-8-sig")) if path else {}
            return cls.model_validate(given | {name: value for name, value in overrides.items() if value is not None})
        except ValidationError as error:
            causes = [" ".join([".".join(map(str, each["loc"])), each["msg"]]).strip() for each in error.errors()[:5]]
            raise InvalidFile(f"{path or 'options'}: " + "; ".join(causes).replace("Value error, ", "")) from None
        except (OSError, ValueError) as error:
            raise InvalidFile(f"cannot read {path}: {error}") from None
