"""The fold turns rows into changes, on whole batches and with no I/O. Workers and `normfusion fold` share it.

Begin at `entries.py`, which gives the order of the steps. `dedup.py` finds the rows that are new, `latest.py` and
`erasure.py` find what stops counting, and `sums.py` gives each frame's new state and every flip on the way.
The result does not depend on how the rows are divided into batches.
"""
