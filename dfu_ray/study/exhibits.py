"""What the report and TensorBoard show of the samples themselves: galleries, feet, and the banks' space."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dfu_ray.data.content import picture_of
from dfu_ray.data.duplicates import likenesses
from dfu_ray.data.feet import render
from dfu_ray.data.images import preview
from dfu_ray.fitting.lab import Outcome
from dfu_ray.fitting.predictor import Predictor, prepare
from dfu_ray.spec import Recipe
from dfu_ray.store.records import Record
from dfu_ray.study.plan import Plan
from dfu_ray.study.scoring import best_fixed, describe
from dfu_ray.study.work import Work

_PER_GALLERY = 6
_MOST_GALLERIES = 24
_MOST_PAIRS = 12
_MOST_POINTS = 3000


def _exhibit(work: Work, section: str, title: str, samples: Sequence[str], captions: Sequence[str]) -> None:
    if work.data.kind != "table" and len(samples):
        items = work.data.samples.drop_duplicates("sample").set_index("sample")["item"]
        pictures = [preview(picture_of(items[sample])) for sample in samples]
        lines = {
            "section": section,
            "title": title,
            "sample": list(samples),
            "caption": list(captions),
            "jpeg": pictures,
        }
        work.add("pictures", pd.DataFrame(lines))


def add_galleries(work: Work, row: str) -> None:
    """Figs 7 and 8 of the CKB paper: the surest cases of each true and predicted class."""
    predictions, positive = work.table("predictions").query("row == @row"), work.data.positive
    cells = sorted(
        predictions.groupby(["label", "predicted"]), key=lambda cell: (cell[0][0] != cell[0][1], -len(cell[1]))
    )
    for (label, predicted), cases in cells[:_MOST_GALLERIES]:
        title = f"{label}, called {predicted}"
        if positive:
            title = f"{label == predicted} {'positives' if predicted == positive else 'negatives'}: {title}"
        surest = cases.nlargest(_PER_GALLERY, f"p_{predicted}")
        captions = [f"p = {p:.2f}" for p in surest[f"p_{predicted}"]]
        _exhibit(work, "cases", f"{title} ({len(cases)})", surest["sample"].tolist(), captions)


def add_likenesses(work: Work, embeddings: np.ndarray) -> None:
    """Looser likenesses than copies. Only a person can tell whether they are one wound, so they join no groups."""
    for number, (*rows, cosine) in enumerate(likenesses(embeddings, work.data.groups, _MOST_PAIRS), 1):
        pair = work.samples.iloc[rows]
        captions = [f"{label}, fold {fold}" for label, fold in zip(pair["label"], pair["fold"], strict=True)]
        _exhibit(work, "pairs", f"Pair {number}: cosine {cosine:.2f}", pair["sample"].tolist(), captions)


def add_feet(work: Work) -> None:
    """Every subject's feet with the borders of their angiosomes, so that a wrong split is seen."""
    if work.data.kind == "thermograms":
        samples = work.data.samples
        pictures = [preview(render(feet, borders=True), 224) for feet in samples["item"]]
        lines = {
            "section": "feet",
            "title": samples["label"],
            "sample": samples["sample"],
            "caption": "",
            "jpeg": pictures,
        }
        work.add("pictures", pd.DataFrame(lines))
        for side, foot in max(samples["item"], key=len).items():
            for region, matrix in foot.angiosomes.items():
                rows, columns = np.nonzero(~np.isnan(matrix))
                work.add("example_feet", pd.DataFrame({"side": side, "angiosome": region, "y": rows, "x": columns}))


def _with_banks(work: Work, plan: Plan, final: Outcome) -> tuple[Recipe, Record]:
    """The exported CKB if there is one, else the best fixed CKB row, else whatever is exported."""
    exported = list(zip(final.recipes, final.fits, strict=True))
    rows = {name: recipe for name, recipe in plan.rows.items() if recipe.head == "ckb"}
    if (own := next((pair for pair in exported if pair[0].head == "ckb"), None)) or not rows:
        return own or exported[0]
    recipe = rows[best_fixed(work, rows)]
    return recipe, work.runner.map(lambda nest: work.lab.fit(recipe, nest.outer), work.nests[-1:])[0]


def add_space(work: Work, plan: Plan, final: Outcome) -> str:
    """The points for TensorBoard's projector, and the samples nearest to each bank. Returns whose space it is."""
    recipe, fit = _with_banks(work, plan, final)
    predictor, samples = Predictor.restore(fit), work.samples
    whole = work.nests[-1].outer
    x = work.lab.inputs(recipe, whole).values[:, work.lab.columns(recipe, whole)]
    points, units = prepare(x, predictor.preparation), []
    if recipe.head == "ckb":
        points, units = predictor.head.embed(points)
    shown = np.sort(np.random.default_rng(0).permutation(len(points))[:_MOST_POINTS])
    lines = samples.iloc[shown][["sample", "label"]].assign(
        kind="sample", vector=list(points[shown].astype(np.float32))
    )
    work.add("space", lines)
    for label, bank in zip(work.data.classes, units, strict=False):
        names = [f"unit {number}" for number in range(1, len(bank) + 1)]
        work.add(
            "space",
            pd.DataFrame({"sample": names, "label": label, "kind": "unit", "vector": list(bank.astype(np.float32))}),
        )
        cosines = points @ bank.T
        votes = np.bincount(cosines.argmax(axis=0), minlength=len(points))
        nearest = np.lexsort((-cosines.max(axis=1), -votes))[:_PER_GALLERY]
        captions = [f"{samples['label'][at]}, cosine {cosines[at].max():.2f}" for at in nearest]
        _exhibit(work, "banks", f"The bank of {label}", samples["sample"][nearest].tolist(), captions)
    return describe([recipe])
