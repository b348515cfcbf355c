"""What would run on a GPU, held to CUDA's rules on a CPU."""

import numpy as np
import pytest
import torch

from dfu_ray import CKBClassifier, MLPClassifier, hardware
from dfu_ray.data.folds import Split
from dfu_ray.encoders.embedding import views
from dfu_ray.encoders.network import Embedder
from dfu_ray.encoders.weights import Readout
from dfu_ray.fitting.finetune import Finetune
from dfu_ray.registry import HEADS, estimator_class
from dfu_ray.training import Network
from tests.pretend_gpu import pretend_gpu
from tests.samples import checkpoint, picture, resolve, small_study, table_file

Y = np.arange(96) % 3
X = np.random.default_rng(0).normal(size=(96, 8)) + 4 * np.eye(8)[Y]
CPU, GPU = torch.device("cpu"), torch.device("cuda")


@pytest.fixture(autouse=True)
def probe_afresh():
    hardware._gpu_works.cache_clear()
    yield
    hardware._gpu_works.cache_clear()


def transfers(work, bfloat16=True):
    with pretend_gpu(bfloat16) as counts:
        hardware.pick_device()
        counts.clear()
        result = work()
    return result, counts


@pytest.mark.parametrize("bfloat16", [True, False])
@pytest.mark.parametrize(
    "head",
    [
        CKBClassifier(4, width=32),
        CKBClassifier(4, width=32, pooling="logmeanexp", tokens=[0, 1] * 4),
        CKBClassifier(4, width=32, start="clusters", unit_contrast=1, sample_contrast=1),
        CKBClassifier(4, projection=False, start="clusters"),
        MLPClassifier(32, tokens=[0, 1] * 4),
    ],
    ids=repr,
)
def test_a_neural_heads_steps_move_nothing_to_or_from_the_gpu(head, bfloat16):
    head.set_params(epochs=2, lr=0.01, random_state=0)
    (_, few), (_, many) = (transfers(lambda n=n: head.set_params(batch_size=n).fit(X, Y), bfloat16) for n in (48, 8))
    assert many["ops"] > 3 * few["ops"] and head.score(X, Y) > 0.9
    assert (many["uploads"], many["downloads"]) == (few["uploads"], few["downloads"])


def test_a_class_is_added_on_the_gpu():
    head = CKBClassifier(4, projection=False, start="clusters", tokens=[0, 1] * 4, epochs=2, random_state=0)
    _, counts = transfers(lambda: head.fit(X[Y < 2], Y[Y < 2]).add_class(X, Y))
    assert counts["ops"] and head.score(X, Y) > 0.9


@pytest.mark.parametrize("name", sorted(set(HEADS) - {"ckb", "mlp"}))
def test_the_other_heads_leave_the_gpu_alone(name):
    _, counts = transfers(lambda: estimator_class(name)().fit(X, Y).forget_samples(X))
    assert not +counts


@pytest.fixture(scope="module", params=["test_resnet", "test_vit"])
def encoder(request, tmp_path_factory):
    return resolve(checkpoint(request.param, tmp_path_factory.mktemp("weights")))


def pixels_for(encoder, count):
    return np.stack([np.asarray(picture(seed, (encoder.side, encoder.side))) for seed in range(count)])


def test_encoding_moves_each_batch_up_once_and_the_embeddings_down_once(encoder):
    wanted = [Readout(("turned",)), Readout(by_patch=True), *[Readout(("deep",))] * (encoder.model == "test_vit")]
    expected = views(Embedder(encoder, encoder.weights(), CPU, False), pixels := pixels_for(encoder, 8), wanted, True)
    with pretend_gpu() as counts:
        embedder = Embedder(encoder, encoder.weights(), GPU, False)
        embedder.batch = 4
        counts.clear()
        found = views(embedder, pixels, wanted, True)
    assert (counts["uploads"], counts["downloads"]) == (2 * 2, len(wanted) + 1)
    for readout in wanted:
        np.testing.assert_allclose(found[readout], expected[readout], atol=1e-4)


def tuning(encoder, samples, epochs=1):
    trunk = Embedder(encoder, encoder.weights(), CPU, False).read(pixels_for(encoder, 4), [Readout(left_out=1)])
    x = np.resize(values := trunk[Readout(left_out=1)][:, 0], (64, values.shape[1]))
    stage = Finetune(encoder, 1, epochs, 1e-4, Split(np.arange(samples), np.arange(1)), np.arange(samples) % 2, 0)
    return lambda: stage(x, encoder.weights())


def test_fine_tuning_steps_move_nothing_and_skip_the_frozen_trunk(encoder, monkeypatch):
    works, first_layers, convolve = [tuning(encoder, 32), tuning(encoder, 64)], [], torch.nn.Conv2d.forward

    def forward(self, x):
        first_layers.extend([self] * (x.shape[1] == 3))
        return convolve(self, x)

    monkeypatch.setattr(torch.nn.Conv2d, "forward", forward)
    (_, few), (_, many) = map(transfers, works)
    assert many["ops"] > few["ops"] and (many["uploads"], many["downloads"]) == (few["uploads"], few["downloads"])
    assert len(first_layers) == 2 * 2


def test_a_fit_that_runs_out_of_gpu_memory_finishes_on_the_cpu(encoder, monkeypatch):
    head, step, work = CKBClassifier(4, width=32, bfloat16=False, random_state=0), Network.step, tuning(encoder, 32)
    expected = head.fit(X, Y).logits(X), work().arrays["embeddings"]

    def short_of_memory(self, x, *rest):
        if x.device.type == "cuda":
            raise torch.OutOfMemoryError("CUDA out of memory")
        return step(self, x, *rest)

    monkeypatch.setattr(Network, "step", short_of_memory)
    found, counts = transfers(lambda: (head.fit(X, Y).logits(X), work().arrays["embeddings"]), bfloat16=False)
    assert counts["uploads"]
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, atol=0.05)


@pytest.mark.parametrize(
    ("error", "remedy"),
    [
        ("The NVIDIA driver on your system is too old (found version 12020).", "Update the driver"),
        ("CUDA error: no kernel image is available for execution on the device", "a newer driver will not help"),
        ("CUDA error: out of memory", "Another program holds it"),
    ],
)
def test_a_gpu_that_runs_no_kernel_is_named_with_its_remedy_and_every_core_works(
    error, remedy, in_process, tmp_path, monkeypatch, capsys
):
    from dfu_ray.engine.engine import Engine

    def fail():
        raise RuntimeError(error)

    cores = Engine("local", None, 0, False).pool.workers
    monkeypatch.setattr(hardware, "_run_a_kernel", fail)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    result = small_study(data=table_file(tmp_path / "t.csv")).run()
    assert remedy in capsys.readouterr().err and result.views[""].summary.precision.startswith("cpu")
    assert {name: one.workers for name, one in Engine("local", None, 1, False).pool.groups.items()} == {"cpu": cores}
