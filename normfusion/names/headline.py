"""A headline puts a frame's ruling, or the lack of one, in a few plain words."""

from collections.abc import Mapping

from normfusion.theory.statuses import MASKS, Ruling, complement

_FEW = 10  # by default, fewer than this make no ruling even if they all agree
_ATOMS = "impermissible", "obligatory", "optional"


def headline(ruling: Ruling | None, share: float, voices: int, tally: Mapping[str, int]) -> str:
    if ruling:
        return f"{ruling}: {min(round(100 * share), 100 if share > 0.99995 else 99)}% of {voices:,}"
    if not voices:
        return "no ruling: no one has taken a side" if tally else "no ruling: no evidence"
    if voices < _FEW:
        return f"no ruling: only {voices} voice{'s' * (voices > 1)}"
    fewer, more = max(sorted((_said(tally, MASKS[atom]), _said(tally, complement(MASKS[atom])))) for atom in _ATOMS)
    return f"no ruling: split {more:,} to {fewer:,}" if fewer else f"no ruling: {voices:,} voices, too unsure or vague"


def _said(tally: Mapping[str, int], mask: int) -> int:
    """Count those who named this status or a narrower one."""
    return sum(count for name, count in tally.items() if MASKS[name] | mask == mask)
