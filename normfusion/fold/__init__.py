"""From records to documents and flips, on whole batches, with no I/O. Workers and `normfusion fold` share it.

decoding, route   records -> rows: one for each frame that a testimony or retraction reaches
blocks            rows <-> the bytes of `testimony-by-frame`
heard, latest     rows -> signed steps, given what was heard before
sums              steps -> each frame's new state, and every flip on the way
run               one run of rows through all that, into the changes to store

The result does not depend on how rows are divided into runs.
"""
