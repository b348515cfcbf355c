"""Figures of the held-out predictions."""

from collections.abc import Callable, Iterator

import numpy as np
from matplotlib.figure import Figure

from dfu_ray.report.cells import NAMES
from dfu_ray.report.figures.canvas import COLOURS, GREY, legend, panels
from dfu_ray.report.view import MAIN_METRIC, View
from dfu_ray.stats.metrics import confusion

_GRID = np.linspace(0, 1, 201)
_BINS = 8
_MOST_LABELLED_CLASSES = 12


def _comparison(view: View) -> Figure:
    rows = view.rows("model", "covariates", "leaky", "floor")
    figure, axes = panels(2, size=(4.2, 0.9 + 0.24 * len(rows)), sharey=True)
    for axis, metric in zip(axes, (MAIN_METRIC, "balanced_accuracy"), strict=True):
        scores = view.scores.xs(metric, level="metric").loc[rows]
        colours = [
            COLOURS[1] if row == view.best else COLOURS[0] if row in view.rows("model") else GREY for row in rows
        ]
        axis.hlines(range(len(rows)), scores["ci_low"], scores["ci_high"], colors=colours)
        axis.scatter(scores["mean"], range(len(rows)), c=colours, s=22)
        axis.set_xlabel(NAMES[metric])
        axis.grid(axis="x", alpha=0.3)
    axes[0].set_yticks(range(len(rows)), rows)
    axes[0].set_ylim(len(rows) - 0.5, -0.5)
    return figure


def _counts(is_positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The true and the false positives at each distinct threshold, from the highest down."""
    order = np.argsort(-scores)
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
    true = np.cumsum(is_positive[order])[ends]
    return true, ends + 1 - true


def _roc(true: np.ndarray, false: np.ndarray) -> np.ndarray:
    return np.interp(_GRID, np.append(0, false / false[-1]), np.append(0, true / true[-1]))


def _precision(true: np.ndarray, false: np.ndarray) -> np.ndarray:
    return (true / (true + false))[np.searchsorted(true / true[-1], _GRID.clip(1e-9))]


def _mean_curve(view: View, row: str, curve: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
    """Averaged over folds, and over the classes if there are more than two."""
    positive = view.results.positive
    targets = range(len(view.results.classes)) if positive is None else [positive]
    folds = [view.scorer.arrays(part) for _, part in view.held_out(row).groupby("fold")]
    return np.mean([curve(*_counts(y == target, p[:, target])) for y, _, p in folds for target in targets], axis=0)


def _curves(
    view: View, points: Callable[[str], tuple[np.ndarray, np.ndarray]], x: str, y: str, diagonal: bool, marker: str = ""
) -> Figure:
    figure, (axis,) = panels(size=(5.0, 4.0 + 0.17 * len(view.family_bests)))
    lines = [
        axis.plot(*points(row), label=row, linewidth=1.4, marker=marker, markersize=4)[0] for row in view.family_bests
    ]
    if diagonal:
        axis.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    axis.set(xlabel=x, ylabel=y, xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    legend(figure, lines)
    return figure


def _reliability(view: View, row: str) -> tuple[np.ndarray, np.ndarray]:
    y, _, p = view.scorer.arrays(view.held_out(row))
    positive = view.results.positive
    stated, happened = (p.max(axis=1), p.argmax(axis=1) == y) if positive is None else (p[:, positive], y == positive)
    bins = np.array_split(np.argsort(stated), min(_BINS, len(y)))
    return np.array([stated[rows].mean() for rows in bins]), np.array([happened[rows].mean() for rows in bins])


def _confusions(view: View) -> Figure:
    classes = view.results.classes
    rows = list(dict.fromkeys([view.best, view.summary.baseline]))
    figure, axes = panels(len(rows), size=(4.2, 3.6))
    for axis, row in zip(axes, rows, strict=True):
        counts = confusion(*view.scorer.arrays(view.held_out(row))[:2], len(classes))
        shares = counts / counts.sum(axis=1, keepdims=True)
        axis.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axis.set(title=row, xlabel="Predicted", ylabel="True")
        if len(classes) <= _MOST_LABELLED_CLASSES:
            axis.set_xticks(range(len(classes)), classes, rotation=30 * (len("".join(classes)) > 30))
            axis.set_yticks(range(len(classes)), classes)
            for (true, called), count in np.ndenumerate(counts):
                axis.text(
                    called,
                    true,
                    count,
                    ha="center",
                    va="center",
                    color="white" if shares[true, called] > 0.55 else "black",
                )
    return figure


def comparison_figure(view: View) -> tuple[str, str, Figure]:
    return "comparison", "Each row's mean over the folds, with its 95% interval.", _comparison(view)


def performance_figures(view: View) -> Iterator[tuple[str, str, Figure]]:
    binary = view.results.positive is not None
    mean = "the best row of each family, averaged over the folds" + ("." if binary else " and the classes.")

    def roc(row: str) -> tuple[np.ndarray, np.ndarray]:
        return np.append(0, _GRID), np.append(0, _mean_curve(view, row, _roc))

    yield "roc", f"ROC curves: {mean}", _curves(view, roc, "1 - specificity", "Sensitivity", True)
    precision = _curves(
        view, lambda row: (_GRID, _mean_curve(view, row, _precision)), "Sensitivity (recall)", "Precision", False
    )
    yield "precision_recall", f"Precision against recall: {mean}", precision
    stated = f"Stated probability of {view.data.positive if binary else 'the most probable class'}"
    calibration = _curves(view, lambda row: _reliability(view, row), stated, "Observed share", True, "o")
    yield (
        "calibration",
        "Calibration, in bins of equal size. On the diagonal, probabilities mean what they say.",
        calibration,
    )
    yield (
        "confusion",
        "Held-out samples by true and predicted class: the best row, and the baseline.",
        _confusions(view),
    )
