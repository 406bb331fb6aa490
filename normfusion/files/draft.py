"""A first mapping for a table. It guesses only from the words, and leaves blank what it cannot tell."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress

from normfusion import fields
from normfusion.errors import InvalidEvent
from normfusion.files.mapping import FIELDS, spelled
from normfusion.files.tables import Table

_MOST_ANSWERS = 12
_HINTS = {
    "speaker": r"respondent|participant|voter|speaker|\buser|response ?id|^id$|^name$",
    "time": r"^(time ?stamp|time|date|submitted at|start ?date|created at)$",
    "behavior": r"^(behaviou?r|action|item|comment.id|statement|question)$",
    "status": r"^(status|vote|answer|response|judgment)$",
    "population": r"region|country|population|group|location|team|department|community",
    "context": r"^(context|situation|place)$",
}
_AGAINST, _FOR = (
    r"rude|wrong|forbidden|prohibited|unacceptable|inappropriate",
    r"ok|okay|fine|acceptable|appropriate|allowed",
)
_LEAD_IN = re.compile(rf".*?\bis it ?(?:{_AGAINST}|{_FOR}) (?:to )?(.*?)\??")


def widest_text(row: list[str]) -> int:
    """With no mapping to go by, the header is the first row with the most cells filled."""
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
            if field not in columns and re.search(hint, spelled(title)) and "?" not in title:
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
    understood = [title for title, found in closed.items() if any(_guess(title, answer) for answer in found)]
    for title, found in closed.items():
        behavior = about[1] if (about := _LEAD_IN.fullmatch(spelled(title))) else title.rstrip("?")
        key = f"questions.{quoted(title)}"
        section = [
            f"[{key}]",
            f"behavior = {quoted(behavior)}",
            "context = []",
            f"[{key}.answers]",
            *_answer_lines(title, found),
        ]
        lines += ["", *(section if title in understood or not understood else (f"# {line}" for line in section))]
    others = [title for title in answers if title not in closed and title not in columns.values()]
    return "\n".join([*lines, "", *(f"# Not taken for a question: {quoted(title)}" for title in others), ""])


def _answer_lines(question: str, answers: Iterable[str]) -> list[str]:
    return [f"{quoted(answer)} = {quoted(_guess(question, answer))}" for answer in sorted(answers)]


def _guess(question: str, answer: str) -> str:
    with suppress(InvalidEvent):
        return fields.status("status", answer)
    said = spelled(answer)
    if re.search(r"not sure|don't know|unsure|no opinion", said):
        return "unknown"
    opening = re.match(r"(yes|no)\b", said)
    about = spelled(question) if opening else said
    against = re.search(rf"({_AGAINST})\b", about)
    if not (against or re.search(rf"\b({_FOR})\b", about)) or (opening and re.search(r"\bnot\b|n't", about)):
        return ""
    denied = opening[1] == "no" if opening else bool(re.search(r"\b(not|never)\b|n't", said))
    return "impermissible" if bool(against) != denied else "permissible"


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
