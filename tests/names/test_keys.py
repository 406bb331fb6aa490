"""The contract's test vectors."""

import pytest

from normfusion import frame_key
from normfusion.names.keys import split_key
from tests.support.events import Folded, said


@pytest.mark.parametrize(
    ("names", "key"),
    [
        (("Flarps", "  Wearing\tShoes ", ()), "flarps|wearing shoes|"),
        (("Straße", "ﬁshing", "Ｘ"), "strasse|fishing|x"),  # noqa: RUF001
        (("a|b", "50% & more", ["b", "a&", "B"]), "a%7Cb|50%25 %26 more|a%26&b"),
        (("p", "b", ["\U0001f600", "\ufffd", "|", "z"]), "p|b|z&%7C&\ufffd&\U0001f600"),
        (("p", "Read( ?x ,book )", "in(library,?x)"), "p|read(?x, book)|in(library, ?x)"),
        (("%7C", "e\u0301", ()), "%257c|é|"),
    ],
)
def test_frame_keys(names, key):
    assert frame_key(*names) == key
    assert frame_key(*split_key(key)) == key
    population, behavior, context = names
    assert list(Folded([said(population=population, behavior=behavior, context=context)]).documents) == [key]
