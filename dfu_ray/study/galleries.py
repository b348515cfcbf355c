"""What the report and TensorBoard show of the samples themselves: galleries, feet, and the banks' space."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dfu_ray.data.duplicates import likenesses
from dfu_ray.data.feet import render
from dfu_ray.data.images import preview
from dfu_ray.encoders.features import Features
from dfu_ray.fitting.cross_validation import Outcome
from dfu_ray.fitting.predictor import Predictor
from dfu_ray.report.cases import case_galleries, gallery
from dfu_ray.spec import Recipe
from dfu_ray.store.records import Record
from dfu_ray.study.plan import Plan
from dfu_ray.study.run import Run
from dfu_ray.study.scoring import by_inner_score

_PER_GALLERY = 6
_MOST_PAIRS = 12
_MOST_POINTS = 3000


def _gallery(run: Run, section: str, title: str, samples: Sequence[str], captions: Sequence[str]) -> None:
    if run.data.kind != "table" and len(samples):
        run.add("pictures", gallery(run.data, section, title, samples, captions))


def _add_likenesses(run: Run, embeddings: np.ndarray) -> None:
    """Looser likenesses than copies. Only a person can tell whether they are one wound, so they join no groups."""
    for number, (*rows, cosine) in enumerate(likenesses(embeddings, run.data.groups, _MOST_PAIRS), 1):
        pair = run.samples.iloc[rows]
        captions = [f"{label}, fold {fold}" for label, fold in zip(pair["label"], pair["fold"], strict=True)]
        _gallery(run, "pairs", f"Pair {number}: cosine {cosine:.2f}", pair["sample"].tolist(), captions)


def _add_feet(run: Run) -> None:
    """Every subject's feet with the borders of their angiosomes, so that a wrong split is seen."""
    if run.data.kind == "thermograms":
        samples = run.data.samples
        pictures = [preview(render(feet, borders=True), 224) for feet in samples["item"]]
        lines = {
            "section": "feet",
            "title": samples["label"],
            "sample": samples["sample"],
            "caption": "",
            "jpeg": pictures,
        }
        run.add("pictures", pd.DataFrame(lines))
        for side, foot in max(samples["item"], key=len).items():
            for region, matrix in foot.angiosomes.items():
                rows, columns = np.nonzero(~np.isnan(matrix))
                run.add("example_feet", pd.DataFrame({"side": side, "angiosome": region, "y": rows, "x": columns}))


def _with_banks(run: Run, plan: Plan, final: Outcome | None) -> tuple[Recipe, Record] | None:
    """The exported CKB if there is one, else the best fixed CKB row, else whatever is exported."""
    exported = list(zip(final.recipes, final.fits, strict=True)) if final else []
    rows = {
        name: one
        for name, one in plan.rows.items()
        if one.head == "ckb" and not run.cv.catalogue.transforms(one.selector)
    }
    if (own := next((pair for pair in exported if pair[0].head == "ckb"), None)) or not rows:
        return own or next(iter(exported), None)
    recipe = rows[by_inner_score(run, rows)[0]]
    return recipe, run.runner.map(lambda fold: run.cv.fit(recipe, fold.split), [run.whole])[0]


def _add_space(run: Run, recipe: Recipe, fit: Record) -> None:
    """The points for TensorBoard's projector, and the samples nearest to each bank."""
    predictor, samples, whole = Predictor.restore(fit), run.samples, run.whole.split
    points, units = predictor.inputs(run.cv.inputs(recipe, whole).values[:, run.cv.columns(recipe, whole)]), []
    if hasattr(predictor.head, "embed"):
        points, units = predictor.head.embed(points)
    shown = np.sort(np.random.default_rng(0).permutation(len(points))[:_MOST_POINTS])
    lines = samples.iloc[shown][["sample", "label"]].assign(
        kind="sample", vector=list(points[shown].astype(np.float32))
    )
    run.add("space", lines)
    for label, bank in zip(run.data.classes, units, strict=False):
        names = [f"unit {number}" for number in range(1, len(bank) + 1)]
        run.add(
            "space",
            pd.DataFrame({"sample": names, "label": label, "kind": "unit", "vector": list(bank.astype(np.float32))}),
        )
        cosines = points @ bank.T
        votes = np.bincount(cosines.argmax(axis=0), minlength=len(points))
        nearest = np.lexsort((-cosines.max(axis=1), -votes))[:_PER_GALLERY]
        captions = [f"{samples['label'][at]}, cosine {cosines[at].max():.2f}" for at in nearest]
        _gallery(run, "banks", f"The bank of {label}", samples["sample"][nearest].tolist(), captions)


def add_all(run: Run, plan: Plan, row: str, final: Outcome | None, embedded: dict[str, Features]) -> str:
    """With the cases of `row`. Returns the recipe whose space the projector shows."""
    for pictures in case_galleries(run.data, run.held_out(row)):
        run.add("pictures", pictures)
    _add_feet(run)
    if run.data.kind == "photographs" and embedded:
        _add_likenesses(run, np.nan_to_num(next(iter(embedded.values())).values))
    if (found := _with_banks(run, plan, final)) is None:
        return ""
    _add_space(run, *found)
    return run.cv.catalogue.describe(found[0])
