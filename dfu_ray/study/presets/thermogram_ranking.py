"""The thermogram paper: four rankings, their consensus, and an SVM on each top ten, all fitted inside the folds."""

from dfu_ray.data.dataset import Dataset
from dfu_ray.errors import InputError
from dfu_ray.report import thermogram_paper as paper
from dfu_ray.spec import SEARCHED, Range, Space, StudySpec, Value
from dfu_ray.study.plan import Plan
from dfu_ray.study.presets.ckb_search import covariate_rows, known_settings, stronger_encoders
from dfu_ray.study.presets.paper_order import add_paper_order
from dfu_ray.study.presets.rankings import PREPARED, TOP_TEN_ROWS, TOP_TEN_SVM, add_control_means, add_rankings
from dfu_ray.study.space import SearchPlan
from dfu_ray.study.work import Work

_SVM: Space = {"svm.C": Range(0.1, 100.0, log=True), "svm.relative_gamma": Range(0.05, 5.0, log=True)}
_KERNELS: Space = {
    "svm.kernel": ["rbf", "linear", "poly"],
    "svm.degree": Range(2, 4, when={"svm.kernel": "poly"}),
    **_SVM,
}

SPACE: Space = {
    "prune": 0.95,
    "selector": ["none", "correlation", "lasso", "forest", "concrete", "variational", "consensus"],
    "top_k": Range(5, 100, log=True),
    "smote": [False, True],
    "head": ["svm", "logistic", "ckb", "mlp"],
    # The shares of cases and controls in such a study are those that its authors recruited.
    "calibration": "balanced",
    "logistic.C": Range(0.003, 3.0, log=True),
    "ckb.bank_size": Range(1, 128, log=True),
    **_SVM,
}


def _tuned(space: Space, **fixed: Value) -> SearchPlan:
    return SearchPlan(PREPARED.model_dump(exclude_unset=True, exclude={"settings"}) | fixed | space, sampler="random")


def _extend(work: Work) -> None:
    add_control_means(work)
    add_rankings(work)
    if work.spec.protocol == "paper":
        add_paper_order(work)


def plan(spec: StudySpec, data: Dataset, gpu: bool) -> Plan:
    if data.kind != "thermograms" or len(data.classes) != 2:
        raise InputError(
            f"The thermogram paper's tables need thermograms of two classes, not {data.kind} of {len(data.classes)}. "
            "Choose two with --classes, or use ckb_search.py."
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
        SEARCHED: SearchPlan(SPACE),
    }
    families = {name: recipe.selector for name, recipe in rows.items()}
    families |= {
        name: str(search.space.get("selector", "none")) for name, search in searches.items() if name != SEARCHED
    }
    return Plan(
        list(spec.encoders or ["angiosomes"]),
        rows | covariate_rows(data),
        searches,
        families,
        stronger_encoders(data, gpu),
        known_settings(data.kind),
        extend=_extend,
    )
