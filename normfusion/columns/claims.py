"""A column of claims also holds the events that are not testimony. These are their codes, and the column's bytes."""

import numpy as np

from normfusion.theory.evidence import CLAIM, MASS_FUNCTION, Claims

RETRACTION, ERASURE, TOMBSTONE = 0, 9, 10
FREED = 11
"""Only the id index has this code. It marks the entry of an id that has been forgotten."""


def claims_to_bytes(claims: Claims) -> bytes:
    """Return the claims' bytes, without the masses unless some claim has them."""
    width = CLAIM.itemsize if (claims["status"] == MASS_FUNCTION).any() else CLAIM.itemsize - CLAIM["mass"].itemsize
    return claims.view(np.uint8).reshape(-1, CLAIM.itemsize)[:, :width].tobytes()


def claims_from(stored: bytes, count: int) -> Claims:
    return np.frombuffer(stored, f"S{len(stored) // count}").astype(f"S{CLAIM.itemsize}").view(CLAIM)
