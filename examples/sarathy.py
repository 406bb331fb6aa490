"""The examples, tables and figure of Sarathy et al. (2017), as far as the paper prints their data. No servers.

    python examples/sarathy.py [figure-2.png]

The authors' data files are not public. Each part says what it rebuilds its input from.
"""

import sys
from math import isclose

from normfusion import Recency
from normfusion.plot import plot_histories
from normfusion.testing import BlockingMemoryClient

EXAMPLE_1 = [
    ("obligatory", "state(?x, quiet)", 0.9, 1),
    ("permissible", "action(?x, reading)", 0.8, 0.95),
    ("impermissible", "action(?x, yelling)", 0.9, 1),
    ("obligatory", "action(?x, talking)", 0, 0.3),
    ("impermissible", "action(?x, talking)", 0.3, 0.6),
]
TABLE_3 = {  # action: consensus in percent, mean position
    "library": {
        "reading": (84, 2.1),
        "studying": (68, 1.8),
        "sitting": (47, 3.1),
        "checking out books": (47, 4.4),
        "using computers": (32, 5.3),
        "learning": (32, 6.0),
        "being quiet": (32, 7.5),
    },
    "jogging": {
        "walking": (87, 1.4),
        "running": (87, 1.9),
        "jogging": (53, 4.8),
        "talking": (53, 5.1),
        "listening to music": (33, 4.3),
        "biking": (27, 4.7),
        "looking at birds": (27, 6.2),
    },
}
PEOPLE = {"library": 19, "jogging": 15}  # the smallest groups that give those percentages
FIGURE_2 = {  # answers decoded from the published figure, and the interval at which it ends
    "sitting": ("111111111111111111111111111111", (0.637, 0.997)),
    "walking": ("011111111111111011001111111111", (0.557, 0.920)),
    "running": ("000101000000000000000100000000", (0.055, 0.419)),
    "washing hands": ("000001101000000001000000000101", (0.128, 0.491)),
}


def answers(population, context, status, behavior, said):
    where = {"type": "endorsement", "population": population, "context": context, "status": status}
    return [where | {"speaker": f"p{n}", "answers": {behavior: answer}} for n, answer in enumerate(said)]


def example_1(client):
    print("Example 1. The paper gives no data, so 19 made-up sources answer in its proportions:")
    for number, (status, behavior, alpha, beta) in enumerate(EXAMPLE_1, 1):
        yes, no = round(20 * alpha), round(20 * (1 - beta))
        said = [True] * yes + [False] * no + [None] * (19 - yes - no)
        client.send(answers(f"N{number}", "in(library, ?x)", status, behavior, said))
        (frame,) = client.norms(f"N{number}", status=status)
        print(f"  N{number} := {frame}")
        assert frame.norms[behavior] == (alpha, beta)
    (active,) = client.applicable("N1", "in(library, ann)")
    print(f"  The fact in(library, ann) activates N1: {active.behavior} is {active.believed[0]}")


def table_3(client):
    print("\nTable 3, from lists rebuilt to its percentages. Positions need the authors' lists, so they are left out:")
    for scene, actions in TABLE_3.items():
        for action, (percent, _) in actions.items():
            named = round(PEOPLE[scene] * percent / 100)
            said = [True] * named + [None] * (PEOPLE[scene] - named)
            client.send(answers("generation", scene, "permissible", action, said))
    # Across all scenes, people accepted 97.2% of local actions and 66.1% of imported ones.
    for action, accepted in ("reading", 972), ("running", 661):
        client.send(answers("detection", "library", "permissible", action, [n < accepted for n in range(1000)]))
    found = client.stats("generation", detection="detection")
    for scene in found.scenes:
        for action in scene.actions:
            printed = TABLE_3[scene.context[0]][action.behavior][0]
            print(f"  {scene.context[0]:8} {action.behavior:20} {action.consensus:.0%}   the paper: {printed}%")
            assert round(100 * action.consensus) == printed
    print(f"  Distinctiveness {found.distinctiveness:.0%}: the two scenes share none of their top seven")
    print(f"  d' = {found.detection.d_prime:.3f}   the paper: 1.49")
    assert found.distinctiveness == 1 and isclose(found.detection.d_prime, 1.49, abs_tol=0.01)


def figure_2(client, path):
    print("\nFigure 2, Library: Algorithm 1 at a rate of 1/30, in one order and as the mean over 200:")
    histories = []
    for action, (said, read_off) in FIGURE_2.items():
        client.send(answers("figure", "library", "permissible", action, [each == "1" for each in said]))
        histories.append(client.history("figure", action, "library", status="permissible", schedule=Recency()))
        (iterated,) = client.query("figure", action, schedule=Recency(shuffles=200))
        single = histories[-1].consensus[-1]
        print(
            "  {:14} [{:.3f}, {:.3f}]  [{:.3f}, {:.3f}]".format(action, *single, *iterated.consensus["permissible"]),
            end="",
        )
        print(f"   the figure: {list(read_off)}")
        assert all(isclose(ours, theirs, abs_tol=0.006) for ours, theirs in zip(single, read_off, strict=True))
    plot_histories(histories).savefig(path)
    print("  Wrote", path)


with BlockingMemoryClient() as memory:
    example_1(memory)
    table_3(memory)
    figure_2(memory, sys.argv[1] if sys.argv[1:] else "figure-2.png")
