import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from dfu_ray.training import Network, Schedule, batch_sizes, train


class Small(Network):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 3))

    def forward(self, x):
        return self.layers(x)


X = np.random.default_rng(0).normal(size=(40, 4)).astype(np.float32)
Y = np.arange(40) % 3


def test_the_loop_equals_a_plain_one_with_adamw_and_steplr():
    ours, history = train(Small, X, Y, Schedule(6, 16, 0.01, 0.1, 0.6, 2), 5, torch.device("cpu"))
    torch.manual_seed(np.random.RandomState(5).randint(2**31))
    plain = Small()
    optimiser = torch.optim.AdamW(plain.parameters(), 0.01, weight_decay=0.1)
    scheduler = torch.optim.lr_scheduler.StepLR(optimiser, 2, 0.6)
    for _ in range(6):
        for rows in torch.randperm(40).split(16):
            optimiser.zero_grad()
            nn.functional.cross_entropy(plain(torch.tensor(X)[rows]), torch.tensor(Y)[rows]).backward()
            optimiser.step()
        scheduler.step()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())
    assert len(history["loss"]) == len(history["accuracy"]) == 6


def test_a_loss_that_is_not_a_number_raises():
    with pytest.raises(FloatingPointError):
        train(Small, X * np.nan, Y, Schedule(1, 16, 0.01), 0, torch.device("cpu"))


@given(st.integers(2, 500), st.integers(2, 100))
def test_batches_cover_all_rows_and_none_has_one(rows, size):
    sizes = batch_sizes(rows, size)
    assert sum(sizes) == rows and min(sizes) >= 2 and max(sizes) <= size + 1
