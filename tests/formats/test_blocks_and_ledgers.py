"""Stored bytes give back the rows that were written."""

import json
import random

import numpy as np
import pytest

from normfusion.columns.rows import concatenate
from normfusion.columns.to_events import as_events
from normfusion.formats import blocks, ledger
from normfusion.names.keys import partitions_of
from tests.support.events import T0, random_events, retraction, said
from tests.support.rows import rows_of


def test_blocks_keep_every_row_in_order_and_fit_a_record():
    rng = random.Random(1)
    rows = rows_of(random_events(rng, 300) + [said(rng.randbytes(1000).hex(), time=T0) for _ in range(1000)])
    written = list(blocks.blocks_by_partition(rows, 3))
    assert len(written) > 3 and max(len(block) for _, block in written) <= 900_000
    partition = np.array(partitions_of(rows.frames, 3))[rows.frame]
    for number in range(3):
        read = concatenate([blocks.read_block(block) for each, block in written if each == number])
        assert list(as_events(read)) == list(as_events(rows.take(np.flatnonzero(partition == number))))


@pytest.mark.parametrize("record", [b"", b"\x03abc", b"\x01abc", b"\x01\x03\0\0\0\x30abc", json.dumps({}).encode()])
def test_anything_else_is_not_a_block(record):
    with pytest.raises(ValueError):
        blocks.read_block(record)


def test_a_ledger_gives_back_what_was_heard():
    rows = rows_of(
        [said(1, time=T0, discourse="Work"), said(2, None, mass={"optional": 0.5}, time=T0), retraction(1, time=T0)]
    )
    chunks = [b""]
    for runs in range(1, 6):  # the later ones are compressed
        chunks = ledger.write_chunks(rows, chunks)
        assert list(as_events(ledger.read_chunks(rows.frames, chunks)[0])) == runs * list(as_events(rows))
