"""This module works frames out afresh from their ledgers: for a set of speakers, or under the recency schedule."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from normfusion.columns.claims import RETRACTION
from normfusion.columns.rows import Rows
from normfusion.fold.documents import documents, rounded
from normfusion.fold.latest import in_time_order, latest_of_each
from normfusion.fold.states import BELIEVED, EVIDENCE, HOLDING, RULING_VERSION, VERSION, unpack_states
from normfusion.fold.sums import believed_bits
from normfusion.results import Frame, Recency
from normfusion.theory.evidence import is_testimony, total, weigh
from normfusion.theory.recency import recency
from normfusion.theory.rules import Rules
from normfusion.theory.ruling import majorities
from normfusion.theory.statuses import STATUSES


def said_by(ledger: Rows, speakers: set[str]) -> Rows:
    """Return these speakers' testimony, and every row that is not testimony."""
    theirs = np.fromiter(map(speakers.__contains__, ledger.speakers()), bool)
    return ledger.take(np.flatnonzero(theirs | ~is_testimony(ledger.claim)))


def counted(ledger: Rows, rules: Rules) -> Rows:
    """Return the body of evidence: the testimonies that count, in order of time."""
    standing = is_testimony(ledger.claim)
    if retracted := set(ledger.take(np.flatnonzero(ledger.claim["status"] == RETRACTION)).places()):
        standing &= ~np.fromiter(map(retracted.__contains__, ledger.places()), bool)
    body = in_time_order(ledger if standing.all() else ledger.take(np.flatnonzero(standing)))
    return latest_of_each(body) if rules.policy == "latest" else body


def afresh(
    frames: list[Frame],
    body: Rows,
    rules: Rules,
    speakers: list[str] | None,
    require_all: bool,
    schedule: Recency | None,
) -> list[Frame]:
    """Return these frames as just these speakers have them, or under this schedule, or both."""
    bodies = by_frame(body, [frame.frame for frame in frames])
    if speakers is not None:
        frames = fused_again(frames, bodies, rules)
        mark_missing(frames, bodies, speakers, require_all)
    if schedule:
        for frame, own in zip(frames, bodies, strict=True):
            set_recency(frame, own, rules, schedule)
    return frames


def by_frame(body: Rows, keys: Sequence[str]) -> list[Rows]:
    order = np.argsort(body.frame, kind="stable")
    bounds = dict(
        zip(body.frames, pairwise(np.searchsorted(body.frame[order], range(len(body.frames) + 1))), strict=True)
    )
    return [body.take(order[slice(*bounds.get(key, (0, 0)))]) for key in keys]


def fused_again(frames: Sequence[Frame], bodies: Sequence[Rows], rules: Rules) -> list[Frame]:
    """Return these frames, fused again from just these bodies and judged once. The versions stay the whole frame's."""
    states = unpack_states([None] * len(frames))
    states[EVIDENCE] = evidence = np.hstack([total(body.claim, rules) for body in bodies])
    states[BELIEVED], states[HOLDING] = believed_bits(evidence, rules), majorities(evidence, rules.significance)[0]
    states[VERSION], states[RULING_VERSION] = [each.version for each in frames], [f.ruling_version for f in frames]
    written = documents(states)
    return [Frame.from_document(frame.frame, document) for frame, document in zip(frames, written, strict=True)]


def set_recency(frame: Frame, body: Rows, rules: Rules, schedule: Recency) -> None:
    bounds = recency(weigh(body.claim, rules), schedule.rate, schedule.shuffles, schedule.seed)
    alpha, beta = (rounded(each[:, 0]).tolist() for each in bounds)
    frame.consensus = dict(zip(STATUSES, zip(alpha, beta, strict=True), strict=True))


def mark_missing(frames: Sequence[Frame], bodies: Sequence[Rows], speakers: Sequence[str], require_all: bool) -> None:
    for frame, body in zip(frames, bodies, strict=True):
        testified = set(body.speakers())
        frame.missing = [speaker for speaker in speakers if speaker not in testified]
        if require_all:
            frame.enough_evidence = not frame.missing
            if frame.missing:
                frame.believed, frame.ruling, frame.share = [], None, frame.share_of("impermissible")
