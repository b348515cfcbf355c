"""For each encoder the paper's MLP, its CKB and logistic regression; then the nested search."""

from dfu_ray.search.defaults import default_encoders, known_settings, stronger_encoders
from dfu_ray.search.space import SearchPlan
from dfu_ray.spec import SEARCHED, Range, Recipe, Space
from dfu_ray.study.plan import Plan, Request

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
        {SEARCHED: SearchPlan(SPACE)},
        stronger=stronger_encoders(data, request.gpu),
        known=known_settings(data.kind),
    )
