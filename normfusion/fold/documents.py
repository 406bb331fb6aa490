"""The public JSON of frames."""

from itertools import starmap

import msgspec
import numpy as np

from normfusion.results import Interval
from normfusion.theory.consensus import consensus
from normfusion.theory.evidence import COUNT, TALLY, Floats, Integers
from normfusion.theory.statuses import MASKS, STATUSES
from normfusion.theory.verdict import fused_mass, intervals

# Structs, because building and encoding them is several times quicker than dictionaries.
_Tally = msgspec.defstruct("_Tally", [(name, int, 0) for name in MASKS], omit_defaults=True, gc=False)
_Mass = msgspec.defstruct("_Mass", [(name, float, None) for name in MASKS], omit_defaults=True, gc=False)
_Intervals = msgspec.defstruct("_Intervals", [(name, Interval) for name in STATUSES], gc=False)
_Document = msgspec.defstruct(
    "_Document", ["count", "version", "believed", "tally", "mass", "intervals", "consensus"], gc=False
)

_BELIEVED = [[status for bit, status in enumerate(STATUSES) if bits >> bit & 1] for bits in range(64)]


def rounded(figures: Floats) -> Floats:
    return np.round(figures, 6)


def documents(evidence: Integers, believed: Integers, version: Integers) -> list[bytes]:
    """One document for each column."""
    mass = fused_mass(evidence)
    shown = rounded(mass).astype(object)
    shown[mass <= 5e-7] = None
    built = map(
        _Document,
        evidence[COUNT].tolist(),
        version.tolist(),
        map(_BELIEVED.__getitem__, believed.tolist()),
        map(_Tally, *evidence[TALLY].tolist()),
        map(_Mass, *shown.tolist()),
        _intervals(*intervals(mass)),
        _intervals(*consensus(evidence)),
    )
    return list(map(msgspec.json.Encoder().encode, built))


def _intervals(low: Floats, high: Floats) -> "map[msgspec.Struct]":
    by_status = starmap(zip, zip(rounded(low).tolist(), rounded(high).tolist(), strict=True))
    return map(_Intervals, *by_status)
