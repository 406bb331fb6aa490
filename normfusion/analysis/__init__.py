"""This module holds answers that take more than a document: pure functions of frames and of ledgers."""
