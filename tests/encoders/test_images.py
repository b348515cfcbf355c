import io

import numpy as np
import pytest
import safetensors.torch
import timm
import torch

from dfu_ray import InputError
from dfu_ray.encoders.embedding import embed
from dfu_ray.encoders.features import Features
from dfu_ray.encoders.names import TimmName
from dfu_ray.encoders.resolving import configuration
from dfu_ray.encoders.weights import SIDE, WeightsUnavailable
from dfu_ray.papers.ckb.plan import BASELINES
from dfu_ray.search.defaults import ON_CPU, ON_GPU
from tests.samples import checkpoint, network_of, picture, resolve

PIXELS = np.stack([np.asarray(picture(seed, (SIDE, SIDE))) for seed in range(3)])


def embedder(name):
    one = network_of(resolve(name))
    one.batch = 1
    return one


def as_timm_would(model, pixels):
    config = timm.data.resolve_model_data_config(model)
    mean, std = (torch.tensor(config[name])[:, None, None] for name in ("mean", "std"))
    return (torch.tensor(pixels).permute(0, 3, 1, 2) / 255 - mean) / std


@pytest.mark.parametrize("model", sorted(set(BASELINES.values())))
def test_each_of_the_papers_architectures_builds_and_encodes(model, tmp_path, monkeypatch):
    # Drawing millions of random weights twice is the slow part; any finite ones will do.
    monkeypatch.setattr(torch.Tensor, "normal_", lambda self, mean=0, std=1, **_: self.fill_(std / 100))
    name = checkpoint(model, tmp_path)
    embeddings = embedder(name)(PIXELS[:1])
    assert embeddings.shape[:2] == (1, 2 if "distilled" in model else 1) and embeddings.shape[2] >= 384
    assert np.isfinite(embeddings).all()
    (tmp_path / f"{model}.safetensors").unlink()


def test_the_default_encoders_have_published_weights():
    assert all(configuration(TimmName(name))[1].hf_hub_id for name in {*ON_CPU, *ON_GPU, *BASELINES.values()})


def test_distilled_deit_gives_its_class_and_distillation_tokens(tmp_path):
    one = embedder(checkpoint("deit_tiny_distilled_patch16_224", tmp_path))
    expected = one.model.forward_features(as_timm_would(one.model, PIXELS))[:, :2].detach()
    np.testing.assert_allclose(one(PIXELS), expected, atol=1e-4)
    assert Features.of_tokens("deit", one(PIXELS)).tokens.tolist() == [0] * 192 + [1] * 192


@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "vit_small_patch14_dinov2.lvd142m"])
def test_published_weights_give_timms_own_embeddings(name):
    try:
        ours = embedder(name)(PIXELS)[:, 0]
    except WeightsUnavailable as error:
        pytest.skip(str(error))
    overlay = {"pretrained_cfg_overlay": {"file": str(resolve(name).file)}} | (
        {"img_size": SIDE} if "vit" in name else {}
    )
    model = timm.create_model(name, pretrained=True, num_classes=0, **overlay).eval()
    np.testing.assert_allclose(ours, model(as_timm_would(model, PIXELS)).detach(), atol=2e-3)


def test_an_encoder_uses_its_own_normalisation(tmp_path):
    one = embedder(checkpoint("vit_tiny_patch16_224.augreg_in21k", tmp_path))
    assert one.model.pretrained_cfg["mean"] == (0.5, 0.5, 0.5)
    np.testing.assert_allclose(one(PIXELS)[:, 0], one.model(as_timm_would(one.model, PIXELS)).detach(), atol=1e-4)


def test_a_moco_checkpoint_gives_its_query_encoder(tmp_path):
    plain = checkpoint("resnet18", tmp_path)
    state = {
        key: value for key, value in safetensors.torch.load_file(plain.partition("=")[2]).items() if key[:3] != "fc."
    }
    state |= {f"fc.{layer}.weight": torch.ones(4, 4) for layer in (0, 2)}
    moco = {f"module.encoder_{side}.{key}": value * (side == "q") for side in "qk" for key, value in state.items()}
    torch.save({"epoch": 200, "state_dict": moco | {"module.queue": torch.ones(3)}}, tmp_path / "moco.pth.tar")
    assert np.array_equal(embedder(f"resnet18={tmp_path / 'moco.pth.tar'}")(PIXELS), embedder(plain)(PIXELS))


def test_an_embedding_does_not_depend_on_its_companions(tiny_encoder):
    encoder, files = resolve(tiny_encoder), []
    for seed in range(11):
        picture(seed).save(buffer := io.BytesIO(), "PNG")
        files.append(buffer.getvalue())
    together, alone = (embed([encoder], some, encoder.weights()).arrays[encoder.key] for some in (files, files[9:10]))
    assert np.array_equal(together[9:10], alone)
    quick = embed([encoder], files[9:10], encoder.weights(), exact=False).arrays[encoder.key]
    np.testing.assert_allclose(quick, alone, atol=1e-6)


def test_mistakes_are_named_and_never_give_random_weights(tmp_path, tiny_encoder, monkeypatch):
    def offline(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr("dfu_ray.encoders.hub.hf_hub_download", offline)
    (tmp_path / "notes.pth").write_text("not weights")
    for name, message in {
        "resnet18.a1_in1x": "Did you mean 'resnet18.a1_in1k'",
        "resnett50": "Did you mean 'resnet50'",
        "resnet200d.ra2_in1k": "cannot be downloaded.*resnet200d.ra2_in1k=PATH",
        f"resnet18={tmp_path / 'gone.pth'}": "no checkpoint",
        f"resnet18={tmp_path / 'notes.pth'}": "not a checkpoint",
        tiny_encoder.replace("test_resnet=", "resnet18="): "does not hold weights for resnet18",
        tiny_encoder.replace("test_resnet=", "dla34="): "does not hold weights for dla34",
    }.items():
        with pytest.raises(InputError, match=message):
            resolve(name)
