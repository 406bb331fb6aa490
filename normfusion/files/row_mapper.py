"""This module maps a table's rows to records. A row is an event or, in a survey, a respondent."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from itertools import islice
from typing import Any

import msgspec
from xxhash import xxh3_64_hexdigest

from normfusion.errors import InvalidEvent, InvalidFile
from normfusion.files.cells import Times, share
from normfusion.files.lines import Lines
from normfusion.files.mapping import FIELDS, LISTS, SKIP, Answer, Mapping, Question, spelled
from normfusion.files.tables import Row, Score, Table
from normfusion.names.display import shown
from normfusion.names.nearest import unknown

_PAGES, _PAGE_CELLS = 10, 8000  # in a batch, and in a page, which stays in the processor's cache
_NUMBERED = re.compile(rf"({'|'.join(LISTS)})[ .]?\d+")


def header_score(mapping: Mapping) -> Score:
    expected = {
        *map(spelled, mapping.questions),
        *(spelled(each) for some in mapping.columns.values() for each in some),
    }
    return lambda row: len(expected.union(() if mapping.questions else FIELDS).intersection(row))


class RowMapper:
    def __init__(self, table: Table, mapping: Mapping) -> None:
        self._table, self._mapping = table, mapping
        self._columns = _columns(table.header, mapping)
        self._questions = [(_place(table.header, name), each) for name, each in mapping.questions.items()]
        zone = mapping.timezone if "timezone" in mapping.model_fields_set else table.zone or mapping.timezone
        self._times = Times(mapping.dates, zone)
        self._used = {place for places in self._columns.values() for place in places} | dict(self._questions).keys()
        self._anonymous: Counter[str] = Counter()
        self._meanings: dict[str, Callable[..., Any]] = {}
        self._fields = list({**self._columns, **mapping.constants})
        is_plain = not (mapping.questions or mapping.answers or {"type", "answers"}.intersection(self._fields))
        self._plain = msgspec.defstruct("Plain", self._fields, gc=False) if is_plain else None
        """This serves a table whose rows are testimony as they stand, which need no dictionary each."""

    def __iter__(self) -> Iterator[Lines]:
        """The first batch is worked on as one page, since a date far down may tell how to read those above it."""
        height = max(1, _PAGE_CELLS // len(self._table.header))
        if first := list(islice(self._table.rows, _PAGES * height)):
            yield self._page(first)
        pages = map(self._page, iter(lambda: list(islice(self._table.rows, height)), []))
        while some := list(islice(pages, _PAGES)):
            yield Lines.joined(some)
            self._meanings.clear()

    def _page(self, rows: list[Row]) -> Lines:
        """Map rows column by column, so that each distinct cell is worked out once."""
        width, errors = len(self._table.header), dict[int, str]()
        numbers, table = map(list, zip(*rows, strict=True))
        for number, row in rows if set(map(len, table)) != {width} else ():
            if "".join(row[width:]).strip():
                errors[number] = (
                    f"row: has {len(row)} cells, and the header {width}; quote any cell with a separator in it"
                )
            row += [""] * (width - len(row))
        for number in numbers if self._table.faults else ():
            if faulty := self._used & self._table.faults.get(number, {}).keys():
                errors[number] = self._table.faults[number][min(faulty)]
        cells = list(zip(*table, strict=False))
        columns = [self._column(name, cells, numbers, errors) for name in self._fields]
        encode = msgspec.json.Encoder().encode
        if self._plain and not errors:
            return Lines(list(map(encode, map(self._plain, *columns))), numbers)

        events = [dict(zip(self._fields, values, strict=True)) for values in zip(*columns, strict=True)]
        faults = list(errors.items())
        found = [each for each in zip(numbers, events, table, strict=True) if each[0] not in errors]
        said = self._survey(found, faults) if self._questions else self._long(found, faults)
        return Lines([encode(event) for _, event in said], [number for number, _ in said], faults)

    def _column(self, name: str, cells: list[tuple[str, ...]], numbers: list[int], errors: dict[int, str]) -> list[Any]:
        if not (columns := [cells[place] for place in self._columns.get(name, [])]):  # only a constant
            return [self._meaning(name)()] * len(numbers)
        if name not in self._mapping.values | self._mapping.constants:  # cells that seldom repeat are not worth caching
            if name in ("id", "speaker"):
                return [cell.strip() or None for cell in columns[0]]
            if name == "time" and set(map(len, columns[0])) == {13} and "".join(columns[0]).isdecimal():
                return list(map(int, columns[0]))
        if name == "time":
            self._times.learn(map(str.strip, columns[0]))
        meaning = self._meanings[name] = self._meanings.get(name) or cache(self._meaning(name))
        with suppress(InvalidEvent):
            return list(map(meaning, *columns))
        values: list[Any] = [None] * len(numbers)
        for place, given in enumerate(zip(*columns, strict=True)):  # to learn which are at fault
            try:
                values[place] = meaning(*given)
            except InvalidEvent as error:
                errors.setdefault(numbers[place], str(error))
        return values

    def _meaning(self, name: str) -> Callable[..., Any]:
        """Return a function from the field's cells in one row to its value."""
        renamed = {spelled(old): new for old, new in self._mapping.values.get(name, {}).items()}
        constant = self._mapping.constants.get(name)
        readers: dict[str, Callable[[str], Any]] = {"reliability": share, "time": self._times, "type": str.casefold}
        readers |= dict.fromkeys(("mass", "answers"), lambda cell: _json(name, cell))

        def meaning(*given: str) -> Any:
            cells = [each.strip() for each in given]
            if name in LISTS:
                names = [renamed.get(spelled(each), each) for cell in cells if cell for each in self._split(name, cell)]
                return [*filter(None, names), *([constant] if isinstance(constant, str) else constant or [])] or None
            cell = renamed.get(spelled(cells[0]), cells[0]) if renamed and cells else "".join(cells)
            return readers.get(name, str)(cell) if cell else constant

        return meaning

    def _split(self, name: str, cell: str) -> list[str]:
        if cell.startswith('["') or cell == "[]":
            return list(map(str, _json(name, cell)))
        return [each.strip() for each in cell.split(self._mapping.separator)] if self._mapping.separator else [cell]

    def _long(
        self, found: list[tuple[int, dict[str, Any], list[str]]], faults: list[tuple[int, str]]
    ) -> list[tuple[int, Any]]:
        meaning, said = _answers(self._mapping.answers, "status"), []
        for number, event, _ in found:
            try:
                if self._mapping.answers and event.get("status"):
                    if not (answer := meaning(event["status"])):
                        continue
                    event |= answer
                if event.get("type"):  # the other kinds have no use for a blank testimony field
                    event = {name: value for name, value in event.items() if value is not None}
                elif "answers" in event and event["answers"] is None:
                    del event["answers"]
                said.append((number, event))
            except InvalidEvent as error:
                faults.append((number, str(error)))
        return said

    def _survey(
        self, found: list[tuple[int, dict[str, Any], list[str]]], faults: list[tuple[int, str]]
    ) -> list[tuple[int, Any]]:
        header, said = self._table.header, []
        questions = [
            (at, each, _answers(self._mapping.answers | each.answers, shown(header[at])))
            for at, each in self._questions
        ]
        for number, respondent, row in found:
            if "speaker" not in respondent:
                respondent["speaker"] = self._name_of(row)
            for place, question, meaning in questions:
                try:
                    if (cell := row[place].strip()) and (answer := meaning(cell)):
                        said.append((number, _testimony(respondent, question, answer, header[place])))
                except InvalidEvent as error:
                    faults.append((number, str(error)))
        return said

    def _name_of(self, row: list[str]) -> str:
        """Name a respondent: alike when the file is sent again or has grown, and otherwise in another survey."""
        first = next(iter(self._anonymous), "")
        digest = xxh3_64_hexdigest("\0".join([first, *filter(None, map(spelled, row))]).encode())
        self._anonymous[digest] += 1
        return f"{digest}-{self._anonymous[digest]}"


def _testimony(respondent: dict[str, Any], question: Question, answer: dict[str, Any], header: str) -> dict[str, Any]:
    event = respondent | answer | {"behavior": question.behavior}
    event["context"] = [*(respondent.get("context") or []), *question.context]
    if event.get("id"):  # two questions may be about one frame
        event["id"] += "-" + xxh3_64_hexdigest(spelled(header).encode())[:8]
    return event


def _answers(answers: dict[str, Answer], where: str) -> Callable[[str], dict[str, Any] | None]:
    """Return a function from a cell to the fields that it sets, or to None if it is skipped."""
    known = {spelled(text): answer for text, answer in answers.items()}

    @cache
    def meaning(cell: str) -> dict[str, Any] | None:
        # A spreadsheet may have turned the code 1 into 1.0, or -1 into a typographic minus.
        if not (
            answer := known.get(spelled(cell)) or known.get(re.sub(r"[.,]0+$|^\+", "", cell).replace("\u2212", "-"))
        ):
            raise InvalidEvent(f'{where}: the answer {shown(cell)} is not mapped; give it a status, or "{SKIP}"')
        return None if answer.status == SKIP else answer.model_dump(exclude_none=True)

    return meaning


def _json(name: str, cell: str) -> Any:
    try:
        return msgspec.json.decode(cell)
    except (ValueError, RecursionError):
        raise InvalidEvent(f"{name}: {shown(cell)} is not valid JSON") from None


def _columns(header: Sequence[str], mapping: Mapping) -> dict[str, list[int]]:
    """Return the places of each field's columns. Outside a survey, a header that is a field's name needs no mapping."""
    columns = defaultdict(
        list, {name: [_place(header, each) for each in some] for name, some in mapping.columns.items()}
    )
    taken = {place for places in columns.values() for place in places}
    for place, title in enumerate([] if mapping.questions else header):
        name = numbered[1] if (numbered := _NUMBERED.fullmatch(spelled(title))) else spelled(title)
        if name in FIELDS and name not in mapping.columns and place not in taken:
            columns[name].append(place if name in LISTS else _place(header, title))
        elif title and not mapping.columns and not name.startswith("meta"):
            near = get_close_matches(name, FIELDS, 1)
            hint = (
                f"did you mean `{near[0]}`?"
                if near
                else "begin its name with `meta` to have it ignored, or give a --mapping"
            )
            raise InvalidFile(
                f"has a column {shown(title)}, which is not a field: {hint} (`normfusion init` drafts a mapping)"
            )
    if not columns.keys() | mapping.constants.keys() and not mapping.questions:
        raise InvalidFile("has no header: its columns need names, such as speaker, population, behavior and status")
    if mapping.questions and "population" not in columns.keys() | mapping.constants.keys():
        raise InvalidFile("needs a population: give one under [constants] or [columns] in its mapping")
    return dict(sorted(columns.items()))


def _place(header: Sequence[str], title: str) -> int:
    places = [place for place, each in enumerate(header) if spelled(each) == spelled(title)]
    if len(places) != 1:
        raise InvalidFile(
            f"has {len(places)} columns named {shown(title)}" if places else "has " + unknown("column", title, header)
        )
    return places[0]
