import numpy as np
import pytest
import torch
from sklearn.datasets import make_blobs
from torch import nn

from dfu_ray import CKBClassifier, MLPClassifier
from dfu_ray.heads.banks import BankNetwork, Banks


def cos(u, r):
    return (u @ r) / (u.norm() * r.norm())  # Eq. 4


def naive_logits(banks, x):
    """Eq. 3, one row, class and unit at a time."""
    cosines = [[torch.stack([cos(u, r) for u in bank]) for bank in banks.units] for r in banks.projection(x)]
    t = banks.temperature
    pool = (lambda c: c.sum() / len(c)) if t is None else (lambda c: t * (c / t).exp().mean().log())
    return torch.stack([torch.stack([pool(bank) for bank in row]) for row in cosines])


def naive_loss(logits, y):
    total = 0
    for s, label in zip(logits, y, strict=True):
        p = s.exp() / s.exp().sum()  # Eq. 5
        contrastive = -s[label] + sum(s[i] for i in range(len(s)) if i != label) / (len(s) - 1)  # Eq. 6
        total += contrastive - p[label].log()  # Eq. 7
    return total / len(y)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("temperature", [None, 0.1])
@pytest.mark.parametrize("tokens", [[0] * 6, [0, 0, 1, 1, 0, 1]])
def test_logits_loss_and_gradients_follow_the_equations(classes, temperature, tokens):
    torch.manual_seed(0)
    tokens = np.array(tokens)
    network = BankNetwork(tokens, lambda columns: Banks(columns, 7, classes, 3, temperature)).double()
    x, y = torch.randn(9, 6, dtype=torch.float64), torch.arange(9) % classes
    loss, logits = network.loss(x, y, 0.0)
    expected = sum(naive_logits(banks, x[:, tokens == token]) for token, banks in enumerate(network.branches))
    torch.testing.assert_close(logits, expected)
    torch.testing.assert_close(loss, naive_loss(expected, y))
    parameters = list(network.parameters())
    torch.testing.assert_close(
        torch.autograd.grad(loss, parameters), torch.autograd.grad(naive_loss(expected, y), parameters)
    )


def test_the_defaults_are_the_papers_architectures():
    X, y = make_blobs(20, 5, centers=3, random_state=0)
    (banks,) = CKBClassifier(epochs=1).fit(X, y).network().branches
    assert [type(layer) for layer in banks.projection] == [nn.Linear, nn.BatchNorm1d, nn.ReLU] * 2 + [
        nn.Linear,
        nn.BatchNorm1d,
    ]
    assert banks.units.shape == (3, 64, 512)
    (layers,) = MLPClassifier(epochs=1).fit(X, y).network().branches
    assert [getattr(layer, "out_features", "relu") for layer in layers] == [512, "relu", 512, "relu", 3]


@pytest.mark.parametrize("head", [CKBClassifier, MLPClassifier])
def test_each_token_has_its_own_branch(head):
    X, y = make_blobs(80, 6, centers=3, random_state=0)
    fitted = head(width=64, lr=5e-3, tokens=[0, 1, 1, 0, 1, 1], random_state=0).fit(X, y)
    assert [x[0].tolist() for _, x in fitted.network().inputs(torch.arange(6)[None])] == [[0, 3], [1, 2, 4, 5]]
    assert fitted.score(X, y) > 0.95
    with pytest.raises(ValueError, match="one entry for each"):
        head(tokens=[0, 1]).fit(X, y)


def test_a_last_batch_of_one_row_trains():
    X, y = make_blobs(65, centers=[(-5, 0), (5, 0)], random_state=0)
    assert CKBClassifier(width=32, lr=5e-3, random_state=0).fit(X, y).score(X, y) == 1


def test_fitting_is_seeded_and_leaves_torchs_generator_alone():
    X, y = make_blobs(40, centers=2, random_state=0)
    before = torch.get_rng_state()
    first, again, other = (CKBClassifier(width=16, random_state=seed).fit(X, y).logits(X) for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("settings", [{}, {"pooling": "logmeanexp"}, {"projection": False}, {"sample_contrast": 1}])
def test_bfloat16_changes_a_fit_little(settings, monkeypatch):
    X, y = make_blobs(80, 6, centers=3, random_state=0)
    logits = []
    for reduced in (False, True):
        for module in ("training", "hardware"):
            monkeypatch.setattr(f"dfu_ray.{module}.has_bfloat16", lambda device, reduced=reduced: reduced)
        logits.append(CKBClassifier(4, width=32, random_state=0, **settings).fit(X, y).logits(X))
    np.testing.assert_allclose(*logits, atol=0.03)
