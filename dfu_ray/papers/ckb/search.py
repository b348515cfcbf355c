"""For each encoder the paper's MLP, its CKB and logistic regression; then the nested search."""

from dfu_ray.data.dataset import Dataset
from dfu_ray.search.defaults import default_encoders, known_settings, shared_grids, stronger_encoders
from dfu_ray.search.space import SearchPlan
from dfu_ray.spec import SEARCHED, Recipe, Space
from dfu_ray.study.plan import Plan, Request


def default_space(data: Dataset) -> Space:
    return {
        "selector": ["none", "lasso", "forest", "concrete", "variational"],
        **shared_grids(data, ["svm", "ckb", "logistic"]),
        "forest.trees": 100,
        "concrete.max_steps": 400,
        "variational.max_steps": 400,
    }


def papers_row(encoder: str, head: str, request: Request) -> Recipe:
    """The CKB paper's way: no selector, no SMOTE, embeddings as they are, and the class with the largest logit."""
    embeddings_only = request.data.kind == "photographs" and not request.catalogue.encoders[encoder].uses_covariates
    return Recipe(encoder=encoder, head=head, scale=not embeddings_only, calibration="temperature")


def plan(request: Request) -> Plan:
    data, rows = request.data, {}
    for encoder in (encoders := request.encoders(default_encoders(data, request.gpu))):
        rows[f"{encoder} + MLP"] = papers_row(encoder, "mlp", request)
        rows[f"{encoder} + CKB"] = papers_row(encoder, "ckb", request)
        rows[f"{encoder} + logistic"] = Recipe(encoder=encoder, head="logistic")
        if data.kind == "table":
            rows[f"{encoder} + gradient boosting"] = Recipe(encoder=encoder, head="boosting")
    return Plan(
        encoders,
        rows | request.covariate_rows(),
        {SEARCHED: SearchPlan(default_space(data))},
        stronger=stronger_encoders(data, request.gpu),
        known=known_settings(data.kind),
    )
