"""For each encoder the paper's MLP, its CKB and logistic regression; then the nested search."""

from dfu_ray.data.dataset import Dataset
from dfu_ray.encoders.features import parts_of, short_name
from dfu_ray.encoders.table import USUAL
from dfu_ray.spec import SEARCHED, Range, Recipe, Space, StudySpec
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

SPACE: Space = {
    "selector": ["none", "lasso", "forest", "concrete", "variational"],
    "threshold": Range(0.5, 0.99),
    "smote": [False, True],
    "head": "ckb",
    "ckb.bank_size": Range(1, 128, log=True),
    "ckb.pooling": ["mean", "logmeanexp"],
    "ckb.temperature": Range(0.02, 0.5, log=True, when={"ckb.pooling": "logmeanexp"}),
    "concrete.max_steps": 400,
    "variational.max_steps": 400,
}


def default_encoders(data: Dataset, gpu: bool) -> list[str]:
    return (ON_GPU if gpu else ON_CPU) if data.kind == "photographs" else [USUAL[data.kind]]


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
    return Plan(encoders, rows | covariate_rows(data), {SEARCHED: SearchPlan(SPACE)})
