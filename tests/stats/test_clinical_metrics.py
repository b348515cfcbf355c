"""Each against a library, or a worked example."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression

from dfu_ray.stats import risk
from dfu_ray.stats.comparison import Scorer, paired_tests
from dfu_ray.stats.participants import participants


def predictions(y, p, **columns):
    p = np.column_stack([1 - p, p]) if p.ndim == 1 else p
    table = (
        pd.DataFrame(p).add_prefix("p_").assign(label=y.astype(int).astype(str), predicted=p.argmax(axis=1).astype(str))
    )
    return table.assign(**{"group": np.arange(len(y))} | columns)


def risks(seed, samples=400, slope=0.6, intercept=-0.4):
    z = (rng := np.random.default_rng(seed)).normal(0, 2, samples)
    return rng.random(samples) < expit(slope * z + intercept), expit(z)


def grades(seed, samples=300):
    y = (rng := np.random.default_rng(seed)).integers(0, 4, samples)
    p = np.exp(-np.square(np.arange(4) - (y + rng.normal(0.3, 0.9, samples))[:, None]))
    return y, p / p.sum(axis=1, keepdims=True)


BINARY, GRADED = Scorer(["0", "1"], 1), Scorer(list("0123"), None, ordered=True)


def test_kappa_the_absolute_error_and_the_brier_score_are_scikit_learns():
    (y, p), (sick, stated) = grades(0), risks(0)
    found = GRADED.score(predictions(y, p)).summary["mean"]
    assert found["kappa"] == pytest.approx(metrics.cohen_kappa_score(y, p.argmax(axis=1), weights="quadratic"))
    assert found["mae"] == pytest.approx(metrics.mean_absolute_error(y, p.argmax(axis=1)))
    assert found["brier"] == pytest.approx(metrics.brier_score_loss(y, p))
    assert BINARY.score(predictions(sick, stated)).summary["mean"]["brier"] == pytest.approx(
        metrics.brier_score_loss(sick, stated)
    )


def test_the_calibration_slope_is_logistic_regressions_and_the_intercept_makes_the_mean_risk_right():
    y, p = risks(0)
    found = BINARY.score(predictions(y, p)).summary["mean"]
    fitted = LogisticRegression(C=np.inf, tol=1e-10).fit(logit(p)[:, None], y)
    assert found["calibration_slope"] == pytest.approx(fitted.coef_.item(), abs=1e-5)
    assert expit(logit(p) + found["calibration_intercept"]).mean() == pytest.approx(y.mean())


def test_no_slope_is_given_where_none_fits():
    y = np.arange(20) % 2
    for p in (np.full(20, 0.4), 0.1 + 0.8 * y):
        assert BINARY.score(predictions(y, p)).summary.loc["calibration_slope"].isna().all()


@pytest.mark.parametrize(
    ("scorer", "draw", "names"),
    [(GRADED, grades, ["kappa", "mae", "brier"]), (BINARY, risks, ["calibration_slope", "calibration_intercept"])],
)
def test_their_intervals_cover(scorer, draw, names):
    truth = scorer.score(predictions(*draw(999, 100_000))).summary["mean"][names]
    found = [scorer.score(predictions(*draw(seed, 200))).summary.loc[names] for seed in range(100)]
    covered = np.mean([truth.between(one["ci_low"], one["ci_high"]) for one in found], axis=0)
    widths = np.mean([one["ci_high"] - one["ci_low"] for one in found], axis=0)
    assert covered.min() >= 0.9 and (widths < 5.5 * np.std([one["mean"] for one in found], axis=0)).all()


def test_thresholds_and_calibration_bins_are_scikit_learns():
    y, p = risks(1)
    for line in risk.over_thresholds(y, p, np.arange(400), 1).itertuples():
        (npv, ppv), (specificity, sensitivity), *_ = metrics.precision_recall_fscore_support(y, p >= line.threshold)
        assert (line.sensitivity, line.specificity, line.ppv, line.npv) == pytest.approx(
            (sensitivity, specificity, ppv, npv)
        )
        assert line.ppv_ci_low <= ppv <= line.ppv_ci_high
    bins = risk.reliability(y, p, np.arange(400), 8, 1)
    np.testing.assert_allclose(bins[["observed", "stated"]].T, calibration_curve(y, p, n_bins=8, strategy="quantile"))


def test_net_benefit_is_vickers_and_elkins_formula():
    """Of 902 patients, 87 are ill. From a risk of 10%, 65 of them are called, and 225 of the others."""
    y, p = (
        np.repeat([True, True, False, False], [65, 22, 225, 590]),
        np.repeat([0.12, 0.01, 0.12, 0.01], [65, 22, 225, 590]),
    )
    assert risk.net_benefit(y, p)[1] == pytest.approx(0.0443, abs=1e-4)
    assert risk.net_benefit(y, np.ones(902))[1] == pytest.approx(87 / 902 - 815 / 902 / 9)


def test_probabilities_for_equal_classes_are_converted_to_the_prevalence():
    np.testing.assert_allclose(
        risk.at_prevalence(np.array([[0.5, 0.5], [0.1, 0.9]]), np.arange(10) // 9), [[0.9, 0.1], [0.5, 0.5]]
    )


def test_repeating_the_same_predictions_narrows_no_interval():
    y, p = risks(2)
    rows = {
        "one": predictions(y, p, fold=np.arange(400) % 5),
        "other": predictions(y, risks(3)[1] * p, fold=np.arange(400) % 5),
    }
    once = {name: BINARY.score(table) for name, table in rows.items()}
    thrice = {
        name: BINARY.score(pd.concat([table.assign(repeat=n) for n in (1, 2, 3)])) for name, table in rows.items()
    }
    columns = ["mean", "ci_low", "ci_high"]
    pd.testing.assert_frame_equal(once["one"].summary[columns], thrice["one"].summary[columns])
    first, second = (paired_tests(scores, ["one"], "other", "auc").iloc[0] for scores in (once, thrice))
    assert second["ci_high"] - second["ci_low"] > 0.75 * (first["ci_high"] - first["ci_low"])


def test_participants_are_counted_by_class_with_what_is_missing():
    variables = pd.DataFrame({"age": [30, 40, np.nan, 60, 70], "sex": ["f", "m", "f", None, "f"]})
    table = participants(variables, pd.Series(list("aabbb")), pd.Series([1, 1, 2, 3, 4]), ["a", "b"])
    table = table.set_index(["variable", "level", "class"])
    assert table.loc[("age", "", "b"), ["median", "q1", "missing"]].tolist() == [65, 62.5, 1]
    assert table.loc[("sex", "f", "(all)"), ["count", "share", "missing"]].tolist() == [3, 0.75, 1]
    assert table.query("variable == 'groups'")["count"].tolist() == [1, 3, 4]
