"""Documents that are written in columns, against the plain way of writing each."""

import json

import numpy as np

from normfusion.fold.documents import documents
from normfusion.fold.states import EVIDENCE, VERSION, unpack_states
from normfusion.theory.consensus import consensus
from normfusion.theory.evidence import COUNT, HEIGHT, LOGS, SCALE, TALLY, WEIGHTS
from normfusion.theory.statuses import MASKS, STATUSES


def test_documents_spell_numbers_of_every_length():
    rng, frames = np.random.default_rng(1), 2500
    evidence = rng.integers(10 ** rng.integers(0, 18, (HEIGHT, frames)))
    evidence[LOGS] = 0
    evidence[WEIGHTS] = SCALE * (rng.integers(0, 3, (7, frames)) ** rng.integers(1, 22, (7, frames)) >> 8)
    version = rng.integers(10 ** rng.integers(0, 19, frames))
    states = unpack_states([None] * frames)
    states[EVIDENCE], states[VERSION] = evidence, version
    written = list(map(json.loads, documents(states)))
    low, high = (np.round(each, 6).T.tolist() for each in consensus(evidence))
    for frame, document in enumerate(written):
        assert (document["count"], document["version"]) == (evidence[COUNT, frame], version[frame])
        assert document["tally"] == {name: n for name, n in zip(MASKS, evidence[TALLY, frame], strict=True) if n}
        assert document["consensus"] == {name: [low[frame][n], high[frame][n]] for n, name in enumerate(STATUSES)}
    assert len(written) == frames
