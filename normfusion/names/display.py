"""This module makes users' text safe for a terminal or a log."""

import re

# Control characters, line and paragraph separators, and the marks that reorder text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Return the text on one line, with whatever could move the cursor spelled out."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def shown(value: object) -> str:
    """Return a user's value for a message: quoted, on one line, and short."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."
