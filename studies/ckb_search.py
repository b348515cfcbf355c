"""Compare the CKB paper's heads on each encoder, and search for a better recipe inside every fold."""

from dfu_ray.cli import run_script
from dfu_ray.spec import Range
from dfu_ray.study import Study

study = Study(
    trials=24,  # in each of six searches: one inside each outer fold, and one for the final model
    # The encoder is searched too, among --encoders; by default, those that suit the data and the hardware.
    space={
        "selector": ["none", "lasso", "forest", "concrete", "variational"],
        "threshold": Range(0.5, 0.99),  # τ for the dropout selectors; for the others, the share of score to keep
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
    },
)

if __name__ == "__main__":
    run_script(study, __doc__)
