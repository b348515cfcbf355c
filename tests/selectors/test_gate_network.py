import copy

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, softplus

from dfu_ray.selectors.concrete import ConcreteGate
from dfu_ray.selectors.gate_network import GatedNetwork
from dfu_ray.selectors.variational import VariationalGate

ROWS = 200


def concrete(values, rng, x):
    rho, u = values.sigmoid(), torch.tensor(rng.random(x.shape, np.float32))
    z = torch.sigmoid((rho.log() - (1 - rho).log() + u.log() - (1 - u).log()) / 0.5)  # Eq. 3
    return x * (1 - z), 1, (1 - rho).mean()  # Eq. 8


def variational(values, rng, x):
    theta, log_sigma = values
    log_alpha = (log_sigma.exp().square().log() - theta.square().log()).clamp(-10, 10)
    kl = 0.63576 - 0.63576 * torch.sigmoid(1.8732 + 1.48695 * log_alpha) + 0.5 * softplus(-log_alpha)
    return (
        x * (theta + log_sigma.exp() * torch.tensor(rng.standard_normal(x.shape, np.float32))),
        ROWS,
        kl.sum(),
    )  # Eqs. 2, 5


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("progress", "weight"), [(0, 0), (100 / 500, 0.25), (450 / 500, 1)])
@pytest.mark.parametrize("equations", [concrete, variational])
def test_the_written_out_gradients_are_autograds(equations, progress, weight, classes):
    torch.manual_seed(0)
    gate = ConcreteGate(9) if equations is concrete else VariationalGate(ROWS, 9)
    gate.values += torch.randn(gate.values.shape).numpy()
    gate.values.flat[0] = 1e-4  # For the variational gate, log α is then clamped.
    network, x, y = GatedNetwork(gate, classes), torch.randn(11, 9), torch.arange(11) % classes
    rng = copy.deepcopy(network.rng)
    loss, logits, (for_gate, for_layers) = network.step(x, y, progress)

    values = torch.tensor(gate.values, requires_grad=True)
    layers = [[torch.tensor(part, requires_grad=True) for part in layer] for layer in network.layers]
    assert [weights.shape[1] for weights, _ in layers] == [256, 128, 64, classes]
    h, fit_weight, penalty = equations(values, rng, x)
    for number, (weights, bias) in enumerate(layers):
        h = h @ weights + bias if number == 3 else (h @ weights + bias).relu()
        if number in (1, 2):
            h = h * torch.tensor(rng.random(h.shape, np.float32) >= 0.2) / 0.8
    expected = fit_weight * cross_entropy(h, y) + weight * penalty
    expected.backward()
    flat = torch.cat([part.grad.flatten() for layer in layers for part in layer])
    torch.testing.assert_close(
        (loss, logits, for_gate, for_layers), (expected, h, values.grad, flat), rtol=1e-3, atol=1e-5
    )
