"""The GPU against the CPU. Needs neither Ray nor the network: `pytest tests/test_gpu.py`."""

import numpy as np
import pytest
import torch
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score

from dfu_ray import CKBClassifier, MLPClassifier
from dfu_ray.encoders.weights import SIDE
from dfu_ray.hardware import has_bfloat16
from tests.samples import checkpoint, network_of, picture, resolve

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
PIXELS = np.stack([np.asarray(picture(seed, (SIDE, SIDE))) for seed in range(10)])


@needs_gpu
@pytest.mark.parametrize("model", ["resnet18", "deit_small_distilled_patch16_224"])
def test_embeddings_agree_with_the_cpus_in_full_precision(model, tmp_path):
    encoder = resolve(checkpoint(model, tmp_path))
    cpu = network_of(encoder)(PIXELS)
    gpu = network_of(encoder, None, "cuda", has_bfloat16(torch.device("cuda")))(PIXELS)
    assert torch.cosine_similarity(torch.tensor(cpu), torch.tensor(gpu), dim=2).min() > 0.999


@needs_gpu
@pytest.mark.parametrize(
    "head",
    [
        CKBClassifier(),
        CKBClassifier(pooling="logmeanexp", tokens=[0, 1] * 32),
        CKBClassifier(start="clusters", unit_contrast=1, sample_contrast=1),
        MLPClassifier(),
    ],
)
def test_held_out_scores_agree_with_the_cpus(head):
    X, y = make_classification(2000, 64, n_informative=20, random_state=0)
    cpu, gpu = (
        roc_auc_score(
            y[600:], head.set_params(device=device, random_state=0).fit(X[:600], y[:600]).decision_function(X[600:])
        )
        for device in ("cpu", "cuda")
    )
    assert gpu == pytest.approx(cpu, abs=0.01)


def test_running_out_of_memory_goes_on_with_smaller_batches(tiny_encoder):
    encoder = resolve(tiny_encoder)
    embedder = network_of(encoder)
    expected = embedder(PIXELS)

    def small_memory(model, inputs):
        if len(inputs[0]) > 2:
            raise torch.OutOfMemoryError

    embedder.model.conv1.register_forward_pre_hook(small_memory)
    np.testing.assert_allclose(embedder(PIXELS), expected, atol=1e-5)
    assert embedder.batch == 2
