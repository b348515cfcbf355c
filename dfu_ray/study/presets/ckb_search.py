"""For each encoder the paper's MLP, its CKB and logistic regression; then the nested search."""

from dfu_ray.data.dataset import Dataset, Kind
from dfu_ray.encoders.features import parts_of, short_name
from dfu_ray.encoders.table import USUAL
from dfu_ray.spec import SEARCHED, Range, Recipe, Space, StudySpec, Value
from dfu_ray.study.plan import Plan
from dfu_ray.study.space import SearchPlan

ON_CPU = ["vit_small_patch14_dinov2.lvd142m", "efficientnet_b0.ra_in1k", "resnet18.a1_in1k"]
ON_GPU = [
    "deit_small_distilled_patch16_224.fb_in1k",
    "deit_base_distilled_patch16_224.fb_in1k",
    "vit_small_patch14_dinov2.lvd142m",
    "vit_base_patch14_dinov2.lvd142m",
    "resnet50.a1_in1k",
]
_BASE, _SMALL = "vit_base_patch14_dinov2.lvd142m", "vit_small_patch14_dinov2.lvd142m"
STRONG_ON_CPU = f"{_BASE}:deep+{_SMALL}:deep:turned"
STRONG_ON_GPU = f"{_BASE}:deep:turned+{_SMALL}:deep:turned"

SPACE: Space = {
    "selector": ["none", "lasso", "forest", "concrete", "variational"],
    "threshold": Range(0.5, 0.99),
    "smote": [False, True],
    "head": ["svm", "ckb", "logistic"],
    "ckb.bank_size": Range(1, 128, log=True),
    "ckb.pooling": ["mean", "logmeanexp"],
    "ckb.temperature": Range(0.02, 0.5, log=True, when={"ckb.pooling": "logmeanexp"}),
    "svm.C": Range(0.3, 30.0, log=True),
    "svm.relative_gamma": Range(0.1, 2.0, log=True),
    "svm.max_rows": 4000,
    "logistic.C": Range(0.001, 1.0, log=True),
    "concrete.max_steps": 400,
    "variational.max_steps": 400,
}


def default_encoders(data: Dataset, gpu: bool) -> list[str]:
    return (ON_GPU if gpu else ON_CPU) if data.kind == "photographs" else [USUAL[data.kind]]


def stronger_encoders(data: Dataset, gpu: bool) -> list[str]:
    if data.kind == "thermograms":
        return ["patterns", "angiosomes+patterns"]
    if data.kind == "table" or data.synthetic:
        return []
    return [STRONG_ON_GPU if gpu else STRONG_ON_CPU]


def known_settings(kind: Kind) -> dict[str, Value]:
    """Embeddings have thousands of columns, and so need a stronger penalty and a wider kernel."""
    wide = kind == "photographs"
    return {
        "selector": "none",
        "smote": False,
        "ckb.bank_size": 64,
        "ckb.pooling": "mean",
        "logistic.C": 0.003 if wide else 0.1,
        "svm.C": 4.0 if wide else 1.0,
        "svm.relative_gamma": 0.5 if wide else 1.0,
    }


def papers_row(encoder: str, head: str, data: Dataset) -> Recipe:
    """The CKB paper's way: no selector, no SMOTE, embeddings as they are, and the class with the largest logit."""
    embeddings_only = data.kind == "photographs" and "covariates" not in parts_of(encoder)
    return Recipe(encoder=encoder, head=head, scale=not embeddings_only, calibration="temperature")


def covariate_rows(data: Dataset) -> dict[str, Recipe]:
    """What age, sex or the wound's location predict without any picture."""
    if data.covariates.columns.empty:
        return {}
    return {f"covariates only ({', '.join(data.covariates)})": Recipe(encoder="covariates", head="logistic")}


def plan(spec: StudySpec, data: Dataset, gpu: bool) -> Plan:
    encoders = list(spec.encoders or default_encoders(data, gpu))
    rows = {}
    for encoder in encoders:
        rows[f"{short_name(encoder)} + MLP"] = papers_row(encoder, "mlp", data)
        rows[f"{short_name(encoder)} + CKB"] = papers_row(encoder, "ckb", data)
        rows[f"{short_name(encoder)} + logistic"] = Recipe(encoder=encoder, head="logistic")
    return Plan(
        encoders,
        rows | covariate_rows(data),
        {SEARCHED: SearchPlan(SPACE)},
        stronger=stronger_encoders(data, gpu),
        known=known_settings(data.kind),
    )
