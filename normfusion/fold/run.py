"""One run of rows, from what is stored to the changes to store. `entries.py` does the reading."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from normfusion.fields import shown
from normfusion.fold import heard
from normfusion.fold.commands import Erase
from normfusion.fold.documents import documents
from normfusion.fold.erasure import as_one_step
from normfusion.fold.flips import Flips
from normfusion.fold.latest import Contest
from normfusion.fold.rows import Rows, firsts_of, integers, stable_order
from normfusion.fold.sums import BELIEVED, EVIDENCE, TESTIFIED, VERSION, Steps, add_up, unpack_states
from normfusion.fold.tombstones import Tombstones
from normfusion.theory.evidence import COUNT, ERASURE, Claims, Integers, is_testimony, weigh
from normfusion.theory.rules import Rules


@dataclass(slots=True)
class FrameChanges:
    """What a run does to its frames."""

    news: Rows
    """The rows that were not repeats, sorted by frame, with just their frames."""
    frames: heard.Digests
    states: Integers
    stored: list[bytes | None]
    """Of each of those frames: the digest, the new state, and what was stored."""
    debuts: list[str]
    """The frames that have just become public."""
    counted: int
    """How many more testimonies count than before."""
    flips: Flips
    contest: Contest | None
    """Under `latest`, the voices' new winners and reserves."""


def public_documents(frames: Sequence[str], states: Integers) -> tuple[list[str], list[bytes]]:
    """Frame keys and their documents. A frame that has heard only retractions has none."""
    public = np.flatnonzero(states[TESTIFIED])
    states = states[:, public]
    return [frames[each] for each in public.tolist()], documents(states[EVIDENCE], states[BELIEVED], states[VERSION])


class Run:
    def __init__(self, rows: Rows, rules: Rules, tombstones: Tombstones, erasure: Erase | None = None) -> None:
        """`rows` is not empty, and lists each frame key once. With `erasure`, they are its retractions."""
        self.rows, self._rules, self._erasure = rows, rules, erasure
        self._frames = heard.frame_digests(rows.frames)
        self.keys = heard.keys_of(rows, self._frames)
        self._entries = heard.entries_of(rows)
        self._late = tombstones.late_copies(rows, self._entries["speaker"])
        self._late_speakers = self._entries["speaker"][self._late]
        self._entries[self._late] = heard.erased_entries(len(self._late))
        self._contest: Contest | None = None

    def sift(self, stored: dict[bytes, bytes]) -> Contest | None:
        """Tell news from repeats. Under `latest`, return the contest, which says what else `fold` needs."""
        self._news = heard.sift(self.keys, self._entries, stored)
        self._newly_heard = fresh = self._news.fresh
        self._news.fresh = fresh[self._entries["claim"]["status"][fresh] != ERASURE]  # the id is spent, and no more
        if self._rules.policy == "latest":
            self._contest = Contest(self.rows, self._frames, self._entries, self._news)
        return self._contest

    def conflicts(self) -> list[tuple[int, str]]:
        """The rows that reuse an id for another claim, each with its error."""
        rows = self._news.conflicts
        return [
            (
                row,
                f"id: {shown(id)} was already used in the frame {shown(frame)} with another speaker, status, mass or "
                "reliability; the first stands, so give a changed opinion a new id",
            )
            for row, (frame, id) in zip(rows.tolist(), self.rows.take(rows).places() if len(rows) else [], strict=True)
        ]

    def fold(
        self, stored: Sequence[bytes | None], winners: Sequence[bytes | None], reserves: list[bytes]
    ) -> FrameChanges | None:
        """None if the run holds no news."""
        if not len(fresh := self._news.fresh):
            return None
        by_frame = stable_order(self.rows.frame[fresh], len(self.rows.frames))
        order = fresh[by_frame]
        news = self.rows.take(order)
        touched = news.frame[firsts_of(news.frame)]
        stored = [stored[frame] for frame in touched.tolist()]
        states = unpack_states(stored)
        news.compact()

        if self._contest:
            change = self._replace(*(each.take(by_frame) for each in self._contest.decide(winners, reserves)))
        else:
            change = self._add_or_subtract(news, order)
        if self._erasure:
            news, order, change = as_one_step(self._erasure, news, order, change)
        counted = int(change[COUNT].sum())
        flips = add_up(Steps(news, order, change), states, self._rules)

        was_public = states[TESTIFIED].copy()
        states[TESTIFIED, news.frame[is_testimony(news.claim)]] = 1
        debuts = news.keys(np.flatnonzero(states[TESTIFIED] > was_public))
        return FrameChanges(news, self._frames[touched], states, stored, debuts, counted, flips, self._contest)

    def newly_seen(self) -> heard.NewlySeen:
        withdrawing = integers(self._news.withdrawn)
        first = np.delete(self._newly_heard, np.searchsorted(self._newly_heard, withdrawing))
        withdrawn = dict(zip(heard.as_keys(self.keys[withdrawing]), self._news.withdrawn.values(), strict=True))
        return heard.NewlySeen(self.keys.take(first, axis=0), self._entries.take(first), withdrawn)

    def erased_on_arrival(self) -> Counter[bytes]:
        """Count, by the digest of the speaker, the new testimonies that a tombstone has covered."""
        if not len(self._late):
            return Counter()
        return Counter(heard.as_keys(self._late_speakers[np.isin(self._late, self._newly_heard)]))

    def _add_or_subtract(self, news: Rows, order: Integers) -> Integers:
        """Under `every`: testimony adds, and a retraction subtracts what it withdraws."""
        change = weigh(news.claim, self._rules)
        if withdrawn := self._news.withdrawn:
            step_of_row = np.empty(len(self.rows), np.int64)
            step_of_row[order] = np.arange(len(order))
            claims = heard.unpack(list(withdrawn.values()))["claim"]
            change[:, step_of_row[integers(withdrawn)]] -= weigh(claims, self._rules)
        return change

    def _replace(self, begins: Claims, stops: Claims) -> Integers:
        """Under `latest`: one step adds the speaker's new latest claim and subtracts the old."""
        change, replacing = weigh(begins, self._rules), np.flatnonzero(is_testimony(stops))
        change[:, replacing] -= weigh(stops.take(replacing), self._rules)
        return change
