"""Figures of the held-out predictions."""

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dfu_ray.report.cells import number
from dfu_ray.report.figures.canvas import COLOURS, EXPORTED, GREY, Drawn, labelled_lines, legend, panel
from dfu_ray.report.held_out import HeldOut
from dfu_ray.report.model_tables import decision_curves
from dfu_ray.report.names import and_list
from dfu_ray.report.view import MAIN_METRIC, View
from dfu_ray.stats.comparison import fold_keys
from dfu_ray.stats.metrics import confusion
from dfu_ray.stats.risk import reliability

_GRID = np.linspace(0, 1, 201)
_MOST_BINS, _IN_A_BIN = 8, 20
_MOST_LABELLED_CLASSES = 8


def row_colours(view: View) -> dict[str, str]:
    """The rows that get curves, each in the one colour that it has in every figure. The featured one is first."""
    joint = view.summary.joint
    marked = [
        (view.summary.baseline if view.summary.rows[view.summary.baseline].role != "floor" else None, COLOURS[0]),
        (joint.covariates if joint else next(iter(view.rows("covariates")), None), COLOURS[2]),
        (view.best, COLOURS[3]),
        (view.featured, EXPORTED),
    ]
    colours = {row: colour for row, colour in marked if row}
    return {row: colours[row] for row, _ in reversed(marked) if row}


def comparison_figure(view: View) -> Drawn:
    rows, colours = view.rows("model", "covariates", "leaky", "floor"), row_colours(view)
    figure, axis = labelled_lines([view.marked(row) for row in rows])
    scores, own = view.scores.xs(MAIN_METRIC, level="metric").loc[rows], [colours.get(row, GREY) for row in rows]
    axis.hlines(range(len(rows)), scores["ci_low"], scores["ci_high"], colors=own)
    axis.scatter(scores["mean"], range(len(rows)), c=own, s=22)
    axis.set_xlabel("AUC")
    axis.grid(axis="x", alpha=0.3)
    meanings = {
        EXPORTED: "orange for the exported model" if view.summary.model else "orange for the model described",
        COLOURS[0]: "blue for the baseline",
        COLOURS[2]: "green for the covariates",
        COLOURS[3]: "pink for the best row",
    }
    key = and_list([words for colour, words in meanings.items() if colour in colours.values()])
    caption = f"Each row's held-out AUC, with its 95% interval. Every figure uses {key}."
    return "comparison", caption, figure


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


def _mean_curve(model: HeldOut, curve: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
    """Averaged over folds, and over the classes if there are more than two."""
    (y, _, p), folds, positive = model.arrays, fold_keys(model.predictions), model.scorer.positive
    targets = range(len(model.classes)) if positive is None else [positive]
    cases = [(y[folds == fold] == one, p[folds == fold, one]) for fold in np.unique(folds) for one in targets]
    return np.mean([curve(*_counts(*case)) for case in cases if 0 < case[0].mean() < 1], axis=0)


def _square(x: str, y: str, labels: int, diagonal: bool = True) -> tuple[Figure, Any]:
    figure, axis = panel(3.6 + 0.32 * labels)
    if diagonal:
        axis.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    axis.set(xlabel=x, ylabel=y, xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    return figure, axis


def ranking_figures(models: Sequence[HeldOut], colours: Mapping[str, str]) -> Iterator[Drawn]:
    if len(np.unique(models[0].arrays[0])) < 2:
        return
    over = [*["folds"] * ("fold" in models[0].predictions), *["classes"] * (models[0].scorer.positive is None)]
    mean = f", averaged over the {' and the '.join(over)}." if over else "."
    figure, axis = _square("1 - specificity", "Sensitivity", len(models))
    lines = []
    for one in models:
        label = f"{one.name}: AUC {number(one.scores.summary.loc['auc', 'mean'])}"
        lines += axis.plot(
            np.append(0, _GRID), np.append(0, _mean_curve(one, _roc)), "-", color=colours[one.row], label=label
        )
    legend(figure, lines)
    yield "roc", f"ROC curves{mean}", figure
    figure, axis = _square("Sensitivity (recall)", "Precision", len(models), diagonal=False)
    legend(
        figure,
        [
            axis.plot(_GRID, _mean_curve(one, _precision), "-", color=colours[one.row], label=one.name)[0]
            for one in models
        ],
    )
    yield "precision_recall", f"Precision against recall{mean}", figure


def _converted(model: HeldOut) -> str:
    return (
        " The model states its probabilities for equally common classes; here they are converted to this data's "
        "prevalence."
    ) * model.balanced


def calibration_figure(model: HeldOut) -> Drawn:
    y, p, positive = model.arrays[0], model.risks, model.scorer.positive
    stated, happened = (p.max(axis=1), p.argmax(axis=1) == y) if positive is None else (p[:, positive], y == positive)
    bins = reliability(
        happened, stated, model.groups, int(np.clip(len(model.once) // _IN_A_BIN, 2, _MOST_BINS)), model.inflation
    )
    of = "the likeliest class" if positive is None else textwrap.shorten(model.classes[positive], 24) or "the class"
    figure, axis = _square(f"Stated probability of {of}", "Observed share", 0)
    axis.fill_between(bins["stated"], bins["ci_low"], bins["ci_high"], color=EXPORTED, alpha=0.2, linewidth=0)
    axis.plot(bins["stated"], bins["observed"], "-o", color=EXPORTED, markersize=4)
    caption = (
        f"Calibration of {model.name}, in bins of equal size, with a 95% band. On the diagonal, probabilities mean "
        f"what they say.{_converted(model)}"
    )
    return "calibration", caption, figure


def decision_figures(model: HeldOut) -> Iterator[Drawn]:
    if not model.targets:
        return
    curves, several = decision_curves(model), len(model.targets) > 1
    (figure, axis), lines = panel(3.6 + 0.2 * len(model.targets)), []
    for style, (name, own) in zip(
        ("-", "--", "-.", ":", (0, (5, 5)), (0, (1, 4))), curves.groupby("class", sort=False), strict=False
    ):
        lines += axis.plot(
            own["threshold"], own["net_benefit"], linestyle=style, color=EXPORTED, label=name if several else model.name
        )
        everyone = axis.plot(
            own["threshold"], own["treat_all"], linestyle=style, color=GREY, linewidth=1, label="treating all"
        )
    top = max(curves["net_benefit"].max(), curves["treat_all"].max(), 0.05)
    axis.set(xlabel="Risk from which one would act", ylabel="Net benefit", xlim=(0, 1), ylim=(-0.1 * top, 1.05 * top))
    legend(figure, [*lines, *everyone, axis.axhline(0, color="black", linewidth=1, label="treating none")], 1 + several)
    caption = (
        f"Decision curve{'s, each class against the rest' * several}. Acting on {model.name} helps at the risks where "
        f"its curve lies above both others.{_converted(model)}"
    )
    yield "decision_curve", caption, figure


def confusion_figure(model: HeldOut) -> Drawn:
    classes, (figure, axis) = [textwrap.fill(name[:36], 12) for name in model.classes], panel(3.6)
    counts = confusion(*model.scorer.arrays(model.once)[:2], len(classes))
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axis.imshow(shares, cmap="Oranges", vmin=0, vmax=1)
    axis.set(xlabel="Predicted", ylabel="True")
    if len(classes) <= _MOST_LABELLED_CLASSES:
        axis.set_xticks(range(len(classes)), classes, rotation=90 * (len("".join(classes)) > 30))
        axis.set_yticks(range(len(classes)), classes)
        for (true, called), count in np.ndenumerate(counts):
            axis.text(
                called, true, count, ha="center", va="center", color="white" if shares[true, called] > 0.6 else "black"
            )
    return "confusion", f"Held-out samples by true and predicted class, for {model.name}.{model.counted_in}", figure
