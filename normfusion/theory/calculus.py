"""This module holds Olson and Forbus's deontic calculus: what follows from a true norm, with no arithmetic.

Theorem 1 says that two statuses with nothing in common are never both true. Theorems 2 and 3 are its cases for
contraries and for contradictories. Theorem 5 says that a true status makes its supersets true, and 4 lists the cases.
"""

from typing import NamedTuple

from normfusion.theory.statuses import MASKS, STATUSES, Status, complement


class Derivation(NamedTuple):
    premise: Status
    conclusion: Status
    truth: bool
    theorem: int

    def __str__(self) -> str:
        sign, basis = ("", 5) if self.truth else ("¬", 1)
        return f"B({self.premise}) ⊢ {sign}B({self.conclusion})  (Theorem {self.theorem}, from {basis})"


def derive(premise: Status) -> list[Derivation]:
    found, given = [], MASKS[premise]
    for conclusion in STATUSES:
        other = MASKS[conclusion]
        if not given & other:
            found.append(Derivation(premise, conclusion, False, 3 if other == complement(given) else 2))
        elif given & other == given != other:
            found.append(Derivation(premise, conclusion, True, 4))
    return found


def contrary(one: str, other: str) -> bool:
    return not MASKS[one] & MASKS[other]
