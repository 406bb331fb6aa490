"""This module holds pictures of intervals, as matplotlib figures. Save one with `figure.savefig("norms.png")`."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from normfusion.analysis.history import History
from normfusion.analysis.ranking import leading
from normfusion.names.display import printable
from normfusion.names.keys import split_key
from normfusion.results import Frame
from normfusion.theory.statuses import RULINGS, Status

_CONSENSUS, _VERDICT = "#0072b2", "#d55e00"  # told apart by any kind of color vision


def plot_histories(histories: Sequence[History]) -> Figure:
    """Return a panel for each, in the manner of Sarathy et al.'s Figure 2."""
    columns = min(len(histories), 2 if len(histories) == 4 else 3)
    rows = math.ceil(len(histories) / columns)
    figure = Figure((max(7.5, 4.2 * columns), 3 * rows + 1), layout="constrained")
    for number, history in enumerate(histories, 1):
        _panel(figure.add_subplot(rows, columns, number), history)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure


def _panel(axes: Axes, history: History) -> None:
    counts = history.counts
    alpha, beta = zip(*history.consensus, strict=True)
    axes.fill_between(counts, alpha, beta, color=_CONSENSUS, alpha=0.3, label="consensus")
    axes.plot(counts, [sum(each) / 2 for each in history.verdict], color=_VERDICT, label="verdict's score")
    axes.axhline(history.threshold, color="gray", linestyle=":", label="threshold")
    if history.share is not None:
        axes.plot(counts[-1], history.share, "o", color="black", clip_on=False, label="share who said yes")
    population, behavior, context = split_key(history.frame)
    axes.set_title(
        f"{_label(behavior, context)}\n{_label(population)}: {history.headline}", fontsize=10, parse_math=False
    )
    axes.set(xlabel="testimonies", ylabel=f"{history.status}?", xlim=(0, max(1, counts[-1])), ylim=(-0.02, 1.02))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def plot_frames(frames: Sequence[Frame], status: Status | None = None) -> Figure:
    """Return a row for each frame, with both intervals of one status: by default its ruling's, or its leading one."""
    figure = Figure((10, 0.75 * len(frames) + 1.5), layout="constrained")
    axes = figure.add_subplot()
    statuses = [status or (RULINGS[frame.ruling] if frame.ruling else leading(frame)) for frame in frames]
    for shift, name, color, marker in (-0.15, "intervals", _VERDICT, "D"), (0.15, "consensus", _CONSENSUS, "o"):
        bounds = [getattr(frame, name)[each] for frame, each in zip(frames, statuses, strict=True)]
        axes.errorbar(
            [sum(each) / 2 for each in bounds],
            [row + shift for row in range(len(frames))],
            xerr=[(high - low) / 2 for low, high in bounds],
            fmt=marker, color=color, capsize=3, markersize=4, label="verdict" if name == "intervals" else name,
        )  # fmt: skip
    title, names = _what_is_shared(frames)
    labels = [f"{name}\n{f.headline}\n{s}?" for name, f, s in zip(names, frames, statuses, strict=True)]
    axes.set_yticks(range(len(frames)), labels, fontsize=9, parse_math=False)
    axes.set(xlim=(-0.02, 1.02), ylim=(len(frames) - 0.5, -0.5), xlabel="belief to plausibility")
    axes.set_title(title, parse_math=False)
    axes.grid(axis="x", alpha=0.3)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def _what_is_shared(frames: Sequence[Frame]) -> tuple[str, list[str]]:
    """Return a title that holds for every frame, and for each frame the names that set it apart."""
    populations, norms = [_label(each.population) for each in frames], [_label(f.behavior, f.context) for f in frames]
    if len({each.population for each in frames}) == 1:
        return populations[0], norms
    if len({(each.behavior, *each.context) for each in frames}) == 1:
        return norms[0], populations
    return "", [f"{population}\n{norm}" for population, norm in zip(populations, norms, strict=True)]


def _label(name: str, context: Sequence[str] = ()) -> str:
    text = printable(f"{name} ({', '.join(context)})" if context else name)
    return text if len(text) <= 64 else text[:63] + "…"
