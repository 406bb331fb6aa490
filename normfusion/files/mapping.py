"""This module holds the TOML that says how a table becomes events."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, field_validator, model_validator

from normfusion.errors import InvalidFile
from normfusion.events import fields
from normfusion.events.parsing import KINDS

FIELDS = sorted({name for model in KINDS.values() for name in model.model_fields} - {"meta", "sequence", "digest"})
LISTS = ("population", "context")
SKIP = "skip"

Several = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


def spelled(text: str) -> str:
    """Return the form in which headers and answers are matched, whatever their case and spacing."""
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
    """This gives each field the header of its column. Populations and conditions may come from several."""
    constants: dict[str, Any] = {}
    """These hold for every event. Populations and conditions add to the columns', and the rest fill blank cells."""
    values: dict[str, dict[str, str]] = {}
    """These are the cells to rename, by field. One that is not listed stays as it is."""
    answers: dict[str, Answer] = {}
    """These say what each answer, or each cell of the status column, means."""
    questions: dict[str, Question] = {}
    """The questions go by header. With any, the table is a survey, with a row for each respondent."""
    separator: str | None = None
    """This stands between several populations or conditions in one cell."""
    dates: Literal["day-first", "month-first"] | None = None
    timezone: ZoneInfo = ZoneInfo("UTC")
    """This is the zone of times that name none."""
    sheet: str | None = None
    encoding: str = "utf-8-sig"
    skip_rows: Annotated[int, Field(ge=0)] = 0
    """This many rows just below the header are skipped. Some survey tools put a second header there."""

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
