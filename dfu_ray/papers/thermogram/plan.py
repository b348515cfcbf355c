"""The thermogram paper: four rankings, their consensus, and an SVM on each top ten, all fitted inside the folds."""

from dfu_ray.errors import InputError
from dfu_ray.papers.thermogram import printed as paper
from dfu_ray.papers.thermogram.paper_order import add_paper_order
from dfu_ray.papers.thermogram.rankings import PREPARED, TOP_TEN_ROWS, TOP_TEN_SVM, add_control_means, add_rankings
from dfu_ray.search.defaults import known_settings, shared_grids, stronger_encoders
from dfu_ray.search.space import SearchPlan
from dfu_ray.spec import SEARCHED, Range, Space, Value
from dfu_ray.study.plan import Plan, Request
from dfu_ray.study.run import Run

_SVM: Space = {"svm.C": Range(0.1, 100.0, log=True), "svm.relative_gamma": Range(0.05, 5.0, log=True)}
_KERNELS: Space = {
    "svm.kernel": ["rbf", "linear", "poly"],
    "svm.degree": Range(2, 4, when={"svm.kernel": "poly"}),
    **_SVM,
}

_SPACE: Space = {
    "prune": 0.95,
    "selector": ["none", "correlation", "lasso", "forest", "concrete", "variational", "consensus"],
    # The shares of cases and controls in such a study are those that its authors recruited.
    "calibration": "balanced",
}


def _tuned(space: Space, **fixed: Value) -> SearchPlan:
    return SearchPlan(PREPARED.model_dump(exclude_unset=True, exclude={"settings"}) | fixed | space, sampler="random")


def _extend(run: Run) -> None:
    add_control_means(run)
    add_rankings(run)
    if run.spec.protocol == "paper":
        add_paper_order(run)


def plan(request: Request) -> Plan:
    data = request.data
    if data.kind != "thermograms" or len(data.classes) != 2:
        raise InputError(
            f"The thermogram paper's tables need thermograms of two classes, not {data.kind} of {len(data.classes)}. "
            "Choose two with --classes, or use the preset ckb_search."
        )
    rows = {
        paper.ALL_FEATURES: PREPARED,
        "all features + logistic": PREPARED.but(head="logistic"),
        **TOP_TEN_ROWS,
        paper.REFERENCE_TEN: TOP_TEN_SVM.but(encoder="reference-ten", prune=None),
    }
    searches = {
        paper.TUNED_ALL: _tuned(_SVM),
        **{paper.tuned_row(one, k): _tuned(_KERNELS, selector=one, top_k=k) for one, k in paper.TUNED_KERNELS},
        SEARCHED: SearchPlan(_SPACE | shared_grids(data, ["logistic", "svm", "ckb", "mlp"])),
    }
    return Plan(
        request.encoders(["angiosomes"]),
        rows | request.covariate_rows(),
        searches,
        stronger_encoders(data, request.gpu),
        known_settings(data.kind),
        extend=_extend,
    )
