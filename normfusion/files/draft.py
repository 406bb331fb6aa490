"""This module drafts a mapping for a table. It guesses only from the words, and leaves blank what it cannot tell."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress

from normfusion.errors import InvalidEvent
from normfusion.events import fields
from normfusion.files.mapping import FIELDS, SKIP, spelled
from normfusion.files.tables import Table

_MOST_ANSWERS = 12
_HINTS = {
    "speaker": r"(respondent|participant|voter|speaker|user)( ?(id|name|number|code|no\.?|#))?|response ?id|id|name",
    "time": r"time ?stamp|time|date|submitted at|start ?date|created at",
    "behavior": r"behaviou?r|action|item|comment.id|statement|question",
    "status": r"status|vote|answer|response|judgment",
    "population": r"(\w+ )?(region|country|population|group|location|team|department|community)( name| \(.*\))?",
    "context": r"context|situation|place",
}
"""Each must be a column's whole title. A word within a sentence says nothing of what the column holds."""

_AGAINST = r"rude|wrong|forbidden|prohibited|unacceptable|inappropriate"
_FOR = r"ok|okay|fine|acceptable|appropriate|allowed"
_DEGREE = r"(?:very|somewhat|slightly|quite|rather|fairly|mostly|extremely|completely|totally|perfectly|a bit|at all)"
_JUDGMENT = re.compile(
    rf"(?:(?:it's|it is) )?(?:always )?(not |never )?(?:{_DEGREE} )*(?:({_AGAINST})|{_FOR})(?: at all)?"
)
_ASKS = re.compile(rf"\b(?:({_AGAINST})|{_FOR})\b")
_NEGATION = re.compile(r"\b(not|never|no|cannot)\b|n't")
_UNDECIDED = re.compile(
    r"(i am |i'm |i )?(not sure|don't know|do not know|unsure|no opinion|no preference|neutral)|neither .* nor .*"
)
_SILENT = re.compile(r"no answer|no response|no comment|n/a|not applicable|prefer not to (say|answer)")
_LEAD_IN = re.compile(rf".*?\bis it ?(?:{_AGAINST}|{_FOR}) (?:to )?(.*?)\??")


def widest_text(row: list[str]) -> int:
    """Score a row as a header. With no mapping to go by, that is the first row with the most cells filled."""
    return sum(map(bool, row))


def draft(table: Table, name: str, population: str) -> str:
    answers: dict[str, dict[str, None]] = {title: {} for title in table.header if title}
    for _, row in table.rows:
        for title, cell in zip(table.header, map(str.strip, row), strict=False):
            if title and cell and len(answers[title]) <= 10 * _MOST_ANSWERS:
                answers[title][cell] = None

    columns = {spelled(title): title for title in answers if spelled(title) in FIELDS}
    for field, hint in _HINTS.items():
        for title in answers:
            if field not in columns and re.fullmatch(hint, spelled(title).replace("-", " ")):
                columns[field] = title
    long = "behavior" in columns and "status" in columns
    if not long:
        columns = {field: title for field, title in columns.items() if field in ("speaker", "time", "population")}

    lines = [f'# A draft for {quoted(name)}. Check every guess, and fill in each "" with a status or "skip".', ""]
    lines += ["[columns]", *(f"{field} = {quoted(title)}" for field, title in columns.items())]
    if not (long and "population" in columns):
        lines += ["", "[constants]", f"population = {quoted(population)}"]
    if long:
        return "\n".join([*lines, "", "[answers]", *_answer_lines("", answers[columns["status"]]), ""])

    closed = {
        title: found
        for title, found in answers.items()
        if title not in columns.values() and 0 < len(found) <= _MOST_ANSWERS
    }
    wording = {title: title for title in closed} | dict(filter(all, zip(table.header, table.wording, strict=False)))
    understood = [
        title for title, found in closed.items() if {_guess(wording[title], each) for each in found} - {"", SKIP}
    ]
    for title, found in closed.items():
        behavior = about[1] if (about := _LEAD_IN.fullmatch(spelled(wording[title]))) else wording[title].rstrip("?")
        key = f"questions.{quoted(title)}"
        section = [
            f"[{key}]",
            f"behavior = {quoted(behavior)}",
            "context = []",
            f"[{key}.answers]",
            *_answer_lines(wording[title], found),
        ]
        lines += ["", *(section if title in understood or not understood else (f"# {line}" for line in section))]
    others = [title for title in answers if title not in closed and title not in columns.values()]
    return "\n".join([*lines, "", *(f"# Not taken for a question: {quoted(title)}" for title in others), ""])


def _answer_lines(question: str, answers: Iterable[str]) -> list[str]:
    return [f"{quoted(answer)} = {quoted(_guess(question, answer))}" for answer in sorted(answers)]


def _guess(question: str, answer: str) -> str:
    """Return the status that an answer means, or "" unless it is understood whole."""
    with suppress(InvalidEvent):
        return fields.status("status", answer)
    said = spelled(answer).rstrip(".!")
    if _UNDECIDED.fullmatch(said):
        return "unknown"
    if _SILENT.fullmatch(said):
        return SKIP
    opening = re.fullmatch(r"(yes|no)(?: ?[,:-] (.*))?", said)
    if judgment := _JUDGMENT.fullmatch(opening[2] or "" if opening else said):
        is_against = bool(judgment[2]) != bool(judgment[1])
    elif opening and not opening[2] and (asks_if_wrong := _asks_if_wrong(spelled(question))) is not None:
        is_against = asks_if_wrong == (opening[1] == "yes")
    else:
        return ""
    return "impermissible" if is_against else "permissible"


def _asks_if_wrong(question: str) -> bool | None:
    """Tell "is it rude?" from "is it OK?". Return None for a question that has neither, both or a negation."""
    senses = {bool(found[1]) for found in _ASKS.finditer(question)}
    return senses.pop() if len(senses) == 1 and not _NEGATION.search(question) else None


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
