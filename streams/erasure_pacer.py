"""A command is a commit in every partition, so a router that meets many erasures sends them on together."""

import time

from normfusion.columns.claims import ERASURE
from normfusion.columns.rows import Rows
from normfusion.fold.commands import Erasures, Restore, split_commands

_BURST, _PER_SECOND = 8, 1


class ErasurePacer:
    """This is a token bucket. While it has tokens, each erasure keeps its place among the testimony."""

    def __init__(self) -> None:
        self._tokens, self._filled = float(_BURST), time.monotonic()

    def entries(self, rows: Rows) -> list[Rows | Erasures | Restore]:
        if not (count := int((is_erasure := rows.claim["status"] == ERASURE).sum())):
            return split_commands(rows)
        now = time.monotonic()
        self._tokens, self._filled = min(_BURST, self._tokens + _PER_SECOND * (now - self._filled)), now
        if count <= self._tokens:
            self._tokens -= count
            return split_commands(rows)
        commands = [each for each in split_commands(rows.where(is_erasure)) if isinstance(each, Erasures)]
        together = Erasures([erase for command in commands for erase in command.each], may_wait=True)
        return [together, *split_commands(rows.where(~is_erasure))]
