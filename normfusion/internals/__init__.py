"""Every use of a library's private names is in this folder. `tests/internals/` checks that each name still exists."""
