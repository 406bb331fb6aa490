"""A column of text, against a plain list."""

import random

import pytest

from normfusion.columns import texts


@pytest.mark.parametrize("seed", range(5))
def test_a_column_gives_back_its_texts(seed):
    rng = random.Random(seed)
    for _ in range(200):
        letters, longest = rng.choice(["ab", "aé😀", "a\0"]), rng.choice([0, 3, 16, 64, 65])
        given = ["".join(rng.choices(letters, k=rng.randint(0, longest))) for _ in range(rng.randrange(5))]
        assert texts.decoded(texts.column(given)) == given
