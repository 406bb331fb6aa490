"""Times for events that have none, such that the order in which they were given decides."""

import time

import numpy as np

from normfusion.fold.rows import NO_TIME, Rows

LEAD_MS = 100
"""How far times sent to Kafka may run ahead. With more, another program's correction or erasure would seem older."""


class Clock:
    """The time is now, or a millisecond after the speaker's last word if that is later.

    Once a speaker is `lead` ahead of now, their words tie, except that the last on each frame still comes after.
    """

    def __init__(self, lead: float) -> None:
        self._lead = lead
        self._latest: dict[bytes, int] = {}  # by speaker, while not yet in the past

    def stamp(self, rows: Rows) -> dict[int, int]:
        """Fill in the missing times, and return them by the rows' `offset`."""
        times: dict[int, int] = {}
        timeless = np.flatnonzero(rows.time == NO_TIME)
        for part in rows.take(timeless).around_erasures():
            times |= self._times(part)
        rows.time[timeless] = [times[index] for index in rows.offset[timeless].tolist()]
        return times

    def _times(self, rows: Rows) -> dict[int, int]:
        now = time.time_ns() // 1_000_000
        latest = self._latest = {speaker: stamp for speaker, stamp in self._latest.items() if stamp >= now}
        indexes, speakers = rows.offset.tolist(), rows.speaker.tolist()
        times, tied = {}, set()
        fresh = set(speakers)  # a speaker's first word here comes after all earlier ones, whatever the lead
        for index, speaker in dict(zip(indexes, speakers, strict=True)).items():
            stamp = latest.get(speaker, now - 1)
            if stamp < now + self._lead or speaker in fresh:
                stamp += 1
                fresh.discard(speaker)
            else:
                tied.add(index)
            times[index] = latest[speaker] = stamp
        if tied:
            keys = rows.keys()
            last_words = dict(zip(zip(speakers, keys, strict=True), indexes, strict=True))
            tied_last = {index: speaker for (speaker, _), index in last_words.items() if index in tied}
            for index, speaker in tied_last.items():
                times[index] = latest[speaker] = times[index] + 1
        return times
