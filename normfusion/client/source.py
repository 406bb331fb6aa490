"""A source is what questions are answered from: Redis, or a state in memory."""

from collections.abc import AsyncIterator, Collection, Sequence
from typing import TYPE_CHECKING, Protocol

from normfusion.fold.progress import Progress
from normfusion.results import Frame
from normfusion.theory.rules import Rules

if TYPE_CHECKING:
    from normfusion.columns.rows import Rows
    from normfusion.fold.catalog import Catalog
    from normfusion.fold.tombstones import Tombstones


class Source(Protocol):
    async def rules(self, key: str | None = None) -> Rules:
        """Return the stored settings. While they are being changed, a frame's own partition may have others."""

    async def populations(self) -> list[str]:
        """Return the populations, sorted."""

    async def keys(self, population: str) -> list[str]:
        """Return the keys of a canonical population's frames, sorted."""

    async def first_keys(self, population: str, order: str, count: int) -> list[str] | None:
        """Return the keys of the first frames of a ranking, or None if that would take reading them all."""

    async def fitting_keys(self, population: str, facts: Collection[str]) -> list[str] | None:
        """Return the sorted keys of the frames that a situation activates, and perhaps more, or None likewise."""

    async def behavior_keys(self, tokens: set[str], facts: Collection[str]) -> list[str]:
        """Return the sorted keys of the frames with these tokens that fit the facts or nearly, and a few more."""

    async def frame(self, key: str) -> Frame | None: ...

    async def frames(self, keys: Sequence[str]) -> list[Frame]:
        """Return the frames that exist, in the order given."""

    def ledgers(self, keys: Sequence[str] | None) -> AsyncIterator["Rows"]:
        """Yield the ledgers of these frames, or of all, in pages. Each frame's rows come in the order of the log."""

    async def states(self, keys: Sequence[str]) -> Sequence[bytes | None]:
        """Return the stored states of these frames."""

    async def has_ledgers(self, prefix: str) -> bool:
        """Tell whether any frame with this prefix holds anything, even if it is all retracted."""

    async def catalog(self) -> "Catalog": ...

    async def progress(self) -> list[Progress]:
        """Return that of each partition."""

    async def whole_at(self) -> int:
        """Return the generation, once the ledgers hold all that they should. If that is slow, raise `Unavailable`."""

    async def erased_count(self, speaker: bytes) -> int:
        """Return how many testimonies have been erased of the speaker with this digest."""

    async def tombstones(self) -> "Tombstones": ...

    async def unswept(self) -> "Tombstones":
        """Return the tombstones of the erasures whose testimony may still be in the ledgers."""

    async def spent_keys(self) -> list[bytes]:
        """Return the keys of the ids whose testimony was erased, and perhaps of some that were retracted."""
