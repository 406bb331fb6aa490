"""A catalog is what the operator's commands have left in a partition: settings, old names and dropped names."""

from typing import Any

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_128_digest

from normfusion.fold.commands import Configure, Drop, Rename
from normfusion.fold.tombstones import Tombstone
from normfusion.names.keys import prefixes_of

_IDS_KEPT = 16


class Alias(msgspec.Struct, frozen=True, array_like=True):
    to: str
    is_merged: bool


class Dropped(msgspec.Struct, frozen=True, array_like=True):
    generation: int
    tombstone: Tombstone


class Catalog(msgspec.Struct, frozen=True):
    configured: list[dict[str, Any]] = []
    """These are the changes to the manifest's settings, oldest first."""
    aliases: dict[str, Alias] = {}
    """By a behavior's old prefix, this has the one that it has now."""
    drops: dict[bytes, Dropped] = {}
    """These go by the digest of the prefix."""
    recent: list[str] = []
    """These are the ids of the last operations, by which an operator learns that theirs was taken."""

    @classmethod
    def unpack(cls, stored: bytes | None) -> "Catalog":
        return msgspec.msgpack.decode(stored, type=cls) if stored else cls()

    def pack(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @property
    def settings(self) -> dict[str, Any]:
        return {name: value for changes in self.configured for name, value in changes.items()}

    def renamed(self, key: str) -> str:
        """Return the key that a frame, or the prefix that a behavior, has now."""
        _, behavior = prefixes_of(key)
        return self.aliases[behavior].to + key[len(behavior) :] if behavior in self.aliases else key

    def dropped(self, key: str) -> list[Dropped]:
        """Return the drops of a frame's population and behavior."""
        return [self.drops[digest] for digest in map(_digest, prefixes_of(key)) if digest in self.drops]

    def after(self, operation: Configure | Drop | Rename) -> "Catalog":
        noted = replace(self, recent=[*self.recent, operation.id][-_IDS_KEPT:])
        if isinstance(operation, Configure):
            return replace(noted, configured=[*self.configured, operation.changes])
        if isinstance(operation, Rename):
            old, new = operation.old, operation.new
            aliases = {name: each for name, each in self.aliases.items() if name != new} | {old: Alias(old, False)}
            for name, each in aliases.items():
                if each.to == old:
                    aliases[name] = Alias(new, each.is_merged or operation.is_merge)
            return replace(noted, aliases=aliases)
        old_names = {name for name, each in self.aliases.items() if each.to.startswith(operation.prefix)}
        dropped = Dropped(operation.generation, Tombstone.before(operation.time, operation.boundary))
        return replace(
            noted,
            aliases={name: each for name, each in self.aliases.items() if name not in old_names},
            drops=self.drops | dict.fromkeys(map(_digest, [operation.prefix, *sorted(old_names)]), dropped),
        )


def _digest(prefix: str) -> bytes:
    return xxh3_128_digest(prefix.encode())
