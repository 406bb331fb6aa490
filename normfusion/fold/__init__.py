"""The fold turns entries of the log into changes, with no I/O. Workers and `normfusion fold` share it.

Begin at `entries.py`, and then read `testimony.py`, which is the usual path. `dedup.py` finds the rows that are new,
`latest.py` finds what they supersede, and `sums.py` gives each frame's new state and every flip on the way.
`forgetting.py` and `operations.py` fold the commands. The result does not depend on how rows are divided into batches.
"""
