"""Users' text, made safe for a terminal or a log."""

import re

# Control characters, line and paragraph separators, and the marks that reorder text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text on one line, with whatever could move the cursor spelled out."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)
