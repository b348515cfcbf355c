import numpy as np
import pytest
import torch
from sklearn.datasets import make_blobs
from torch.nn.functional import normalize

from dfu_ray import CKBClassifier
from dfu_ray.heads.contrast import TEMPERATURE, among_samples, among_units

SHARP = {"pooling": "logmeanexp", "temperature": 0.05, "projection": False, "random_state": 0}


def planted(seed, rows=600):
    """Three classes of six separate modes each. The modes are opposite in pairs, so every class's mean is zero."""
    half = np.random.default_rng(0).normal(size=(9, 16))
    mode = np.arange(rows) % 18
    return np.vstack([half, -half])[mode] + np.random.default_rng(seed).normal(0, 0.3, (rows, 16)), mode % 3


@pytest.mark.parametrize("settings", [{"start": "clusters"}, {"lr": 0.01}])
def test_a_larger_bank_wins_where_classes_have_several_modes(settings):
    one, two, many = (
        CKBClassifier(size, **SHARP | settings).fit(*planted(1)).score(*planted(2)) for size in (1, 2, 16)
    )
    assert one < 0.6 and one < two <= many and many > 0.97


def test_under_the_papers_mean_it_does_not():
    fitted = CKBClassifier(16, **SHARP | {"pooling": "mean", "start": "clusters", "lr": 0.01}).fit(*planted(1))
    assert fitted.score(*planted(2)) < 0.6


@pytest.mark.parametrize("projection", [False, True])
def test_a_bank_may_start_from_fewer_rows_than_it_has_units(projection):
    X, y = np.repeat(np.eye(3), [4, 4, 1], axis=0), np.repeat([0, 1, 2], [4, 4, 1])
    fitted = CKBClassifier(8, start="clusters", width=16, epochs=80, **SHARP | {"projection": projection}).fit(X, y)
    assert fitted.score(X, y) == 1
    assert len(np.unique(fitted.embed(X)[1][0], axis=0)) == 8


def test_the_contrasts_follow_their_definitions():
    torch.manual_seed(0)
    r, y = normalize(torch.randn(6, 5, dtype=torch.float64)), torch.tensor([0, 0, 0, 1, 1, 2])
    e = (r @ r.T / TEMPERATURE).exp()
    others = e.sum(1) - e.diag()
    partners = [[j for j in range(6) if j != i and y[j] == y[i]] for i in range(5)]
    expected = sum(-(e[i, own] / others[i]).log().mean() for i, own in enumerate(partners)) / 6
    torch.testing.assert_close(among_samples(r, y), TEMPERATURE * expected)
    torch.testing.assert_close(among_units(3 * r.view(2, 3, 5)), TEMPERATURE * others.log().mean())


def test_the_contrasts_part_units_and_gather_rows():
    X, y = make_blobs(120, 8, centers=3, cluster_std=5, random_state=0)

    def cosines(**settings):
        rows, units = CKBClassifier(4, width=16, lr=0.01, random_state=0, **settings).fit(X, y).embed(X)
        return (units @ units.mT).mean(), (rows @ rows.T)[y[:, None] == y].mean()

    assert cosines(unit_contrast=2)[0] < cosines()[0] - 0.1
    assert cosines(sample_contrast=5)[1] > cosines()[1]


@pytest.mark.parametrize("new", ["a", "b", "longer name"])
@pytest.mark.parametrize(
    "settings", [{}, SHARP | {"start": "clusters", "unit_contrast": 0.1}, {"tokens": [0, 1] * 5, "projection": False}]
)
def test_add_class_learns_a_bank_and_leaves_the_others(new, settings):
    X, index = make_blobs(300, 10, centers=3, random_state=0)
    y = np.array(["a", "b", "longer name"])[index]
    fitted = CKBClassifier(4, width=64, lr=0.005, **{"random_state": 0} | settings)
    before = fitted.fit(X[y != new], y[y != new].tolist()).logits(X)
    after = fitted.add_class(X, y).logits(X)
    assert fitted.classes_.tolist() == ["a", "b", "longer name"]
    np.testing.assert_allclose(after[:, fitted.classes_ != new], before, atol=1e-12)
    assert fitted.score(X, y) > 0.9


def test_add_class_refuses_other_labels_and_loses_nothing():
    X, y = make_blobs(80, 4, centers=4, random_state=0)
    fitted = CKBClassifier(2, width=8, epochs=1).fit(X[y < 2], y[y < 2])
    before = fitted.logits(X)
    for rows, message in ((y < 2, "holds 0"), (y < 4, "holds 2"), (y == 2, "samples of the known")):
        with pytest.raises(ValueError, match=message):
            fitted.add_class(X[rows], y[rows])
    assert np.array_equal(fitted.logits(X), before)
