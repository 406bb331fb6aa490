"""This module holds the deontic statuses: three atoms and their unions, as bit masks."""

from typing import Literal, get_args

Status = Literal["obligatory", "optional", "impermissible", "permissible", "nonoptional", "omissible"]

STATUSES: tuple[Status, ...] = get_args(Status)
"""The atoms come first, and then the pairs. Read backwards, it lists the complements."""

UNKNOWN = 0b111
"""This is the whole frame of discernment: testimony that rules nothing out."""

MASKS: dict[str, int] = {
    "obligatory": 0b001,
    "optional": 0b010,
    "impermissible": 0b100,
    "permissible": 0b011,
    "nonoptional": 0b101,
    "omissible": 0b110,
    "unknown": UNKNOWN,
}
NAMES = {mask: name for name, mask in MASKS.items()}

Ruling = Literal["forbidden", "required", "optional", "allowed", "not required"]

RULINGS: dict[Ruling, Status] = {
    "forbidden": "impermissible",
    "required": "obligatory",
    "optional": "optional",
    "allowed": "permissible",
    "not required": "omissible",
}
"""These are the statuses that a ruling can announce, in plain words. The first that a majority holds is the ruling."""


def complement(mask: int) -> int:
    return UNKNOWN ^ mask
