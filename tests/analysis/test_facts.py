import random
from itertools import product

import pytest

from normfusion.analysis.facts import Facts
from normfusion.names.predicates import bound


@pytest.mark.parametrize("seed", range(40))
def test_the_join_finds_what_trying_every_value_finds(seed):
    rng, values, variables = random.Random(seed), ["a", "b", "c"], ["?x", "?y", "?z"]

    def some(count, arguments):
        shapes = ["p({})", "q({}, {})", "r(f({}), {})"]
        return sorted({rng.choice(shapes).format(*rng.choices(arguments, k=2)) for _ in range(count)})

    facts, conditions = some(25, values), some(rng.randint(1, 4), variables + values[:1])
    used = [each for each in variables if each in "".join(conditions)]
    tried = [dict(zip(used, each, strict=True)) for each in product(values, repeat=len(used))]
    expected = [way for way in tried if all(bound(each, way) in facts for each in conditions)]
    assert sorted(Facts(facts).ways(conditions, {}, 1000), key=lambda way: sorted(way.items())) == expected
