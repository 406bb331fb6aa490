"""From records to documents and flips, on whole batches, with no I/O. Workers and `normfusion fold` share it.

decoding, places, route   records -> rows: one for each frame that a testimony or retraction reaches
blocks                    rows <-> the bytes of `testimony-by-frame`
heard, latest, erasure    rows -> signed steps, given what was heard before
sums, flips, documents    steps -> each frame's new state, and every flip on the way
run                       one run of rows through all that, into the changes to store
packing, sieve, ledger    how a worker stores what was heard
memory, levels            the same in memory

The result does not depend on how rows are divided into runs.
"""
