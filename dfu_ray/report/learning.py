"""Whether there is enough data: the learning curve's table, figure and sentence."""

import pandas as pd

from dfu_ray.report.cells import NEGLIGIBLE, signed, with_interval
from dfu_ray.report.figures.canvas import EXPORTED, Drawn, panel
from dfu_ray.report.tables import Table


def learning_sentence(curve: pd.DataFrame) -> str:
    """From the half to the whole, which is fixed in advance."""
    earlier = curve[curve["share"] < 1]
    line = earlier.loc[(earlier["share"] - 0.5).abs().idxmin()]
    gain = signed({"difference": line["gain"], "ci_low": line["gain_ci_low"], "ci_high": line["gain_ci_high"]})
    if line["gain_ci_low"] > 0:
        verdict = "is still rising, so more patients would probably help"
    elif line["gain_ci_high"] <= NEGLIGIBLE:
        verdict = "has levelled off, so more patients of the same kind would add little"
    else:
        verdict = "may or may not still be rising, as far as the data can tell"
    return (
        f"Amount of data: the learning curve {verdict}; going from {line['share']:.0%} of the training groups to all "
        f"changes the AUC by {gain}."
    )


def learning_table(curve: pd.DataFrame) -> Table:
    shown = pd.DataFrame(
        {"Share": curve["share"].map("{:.0%}".format), "Training groups": curve["groups"].round().astype(int)}
    )
    shown["AUC"] = [with_interval(line) for _, line in curve.iterrows()]
    return Table("learning_curve", "The learning curve's figures, as means over the folds.", curve, shown)


def learning_figure(curve: pd.DataFrame, name: str) -> Drawn:
    figure, axis = panel(3.0)
    axis.fill_between(curve["groups"], curve["ci_low"], curve["ci_high"], color=EXPORTED, alpha=0.2, linewidth=0)
    axis.plot(curve["groups"], curve["mean"], "-o", color=EXPORTED, markersize=4)
    axis.set(xlabel="Training groups", ylabel="Held-out AUC", xlim=(0, None))
    caption = (
        f"The learning curve of {name}, with a 95% band: each fold's own model, on a share of its training groups."
    )
    return "learning_curve", caption, figure
