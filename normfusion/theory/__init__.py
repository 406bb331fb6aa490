"""This package holds the two papers, with no I/O.

A *frame* is a population, a behavior and a context. A *norm* is a frame and one of six statuses.
A *claim* is what one testimony says about a frame. *Evidence* is the sum of a frame's claims, in integers.
From evidence follow the *verdict* (Olson and Forbus) and the *consensus* (Sarathy et al.).

Arrays have one row for each status, in the order of `statuses.STATUSES`, and one column for each case.
"""
