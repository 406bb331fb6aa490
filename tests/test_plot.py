from normfusion.plot import plot_frames, plot_histories
from normfusion.testing import BlockingMemoryClient
from tests.support.events import said

POPULATIONS = ["east", "north", "south", "west"]


def test_every_population_is_named():
    with BlockingMemoryClient() as client:
        client.send([said(population=POPULATIONS), said(population="east", behavior="singing")])
        frames = [client.get(name, "wearing shoes") for name in POPULATIONS]
        (one_norm,), (mixed,) = plot_frames(frames).axes, plot_frames([*frames, client.get("east", "singing")]).axes
        panels = plot_histories([client.history(name, "wearing shoes") for name in POPULATIONS]).axes
    assert (one_norm.get_title(), mixed.get_title()) == ("wearing shoes", "")
    assert [label.get_text().split("\n")[0] for label in one_norm.get_yticklabels()] == POPULATIONS
    assert mixed.get_yticklabels()[-1].get_text().startswith("east\nsinging")
    assert all(name in panel.get_title() for name, panel in zip(POPULATIONS, panels, strict=True))
    assert all("no ruling: only 1 voice" in each.get_text() for each in one_norm.get_yticklabels())
