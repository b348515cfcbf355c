"""Embeddings in int8 and in bfloat16."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

from dfu_ray import Model, Recipe
from dfu_ray.data.images import decode, square
from dfu_ray.encoders import reducing
from dfu_ray.encoders.embedding import load, views
from dfu_ray.encoders.weights import SIDE, Readout, WeightsUnavailable
from dfu_ray.search.defaults import ON_CPU
from tests.samples import checkpoint, network_of, photo_set, picture, resolve, small_study

WITHOUT_BFLOAT16, WITH_BFLOAT16 = "cpu, float32", "cpu, bfloat16"


def cosines(first, second):
    return torch.cosine_similarity(*(torch.tensor(one).flatten(1) for one in (first, second)))


@pytest.fixture(scope="module")
def vit(tmp_path_factory):
    return checkpoint("test_vit", tmp_path_factory.mktemp("vit"))


@pytest.mark.parametrize(
    ("name", "precision", "expected"),
    [
        (ON_CPU[0], WITHOUT_BFLOAT16, "int8"),
        (ON_CPU[0], WITH_BFLOAT16, "int8"),
        ("resnet18.a1_in1k", WITH_BFLOAT16, "bfloat16"),
        ("efficientnet_b0.ra_in1k", WITH_BFLOAT16, "float32"),
    ],
)
def test_real_wounds_keep_a_cosine_of_099_or_the_encoder_stays_in_float(name, precision, expected, azh):
    pixels = np.stack([square(decode(file.read_bytes(), SIDE), SIDE) for file in sorted(azh.glob("*/*.jpg"))[::78]])
    try:
        fast = reducing.reduced(encoder := resolve(name), precision)
    except WeightsUnavailable as error:
        pytest.skip(str(error))
    assert fast.number_format == expected
    if expected != "float32":
        network = load(fast, fast.weights()) if expected == "int8" else network_of(encoder, bfloat16=True)
        full, found = network_of(encoder)(pixels), network.read(pixels, [Readout()])[Readout()]
        assert cosines(full, found).min() > 0.99 and not np.array_equal(full, found)


@pytest.mark.parametrize("options", [(), ("deep",), ("deep", "turned")])
def test_int8_gives_patch_tokens_too_and_never_depends_on_companions(vit, options):
    fast = reducing.reduced(encoder := resolve(vit), WITHOUT_BFLOAT16)
    pixels = np.stack([square(picture(seed, tint=(60 * seed, 0, 0)), SIDE) for seed in range(3)])
    wanted, network = [Readout(options), Readout(options, by_patch=True)], load(fast, fast.weights())
    full, found = (views(one, pixels, wanted, True) for one in (network_of(encoder), network))
    assert fast.number_format == "int8" and found[wanted[1]].shape[:2] == (3, 14 * 14)
    for readout in wanted:
        assert cosines(full[readout], found[readout]).min() > 0.99
        assert np.array_equal(views(network, pixels[1:2], wanted, True)[readout], found[readout][1:2])
    if options:
        np.testing.assert_allclose(found[wanted[1]].mean(axis=1), found[wanted[0]][:, 0], atol=1e-4)


def test_an_encoder_stays_in_float_if_asked_to_or_if_rounding_harms_it(vit, tiny_encoder, tmp_path, monkeypatch):
    assert reducing.reduced(resolve(vit.replace("=", ":float32=")), WITHOUT_BFLOAT16).number_format == "float32"
    assert reducing.reduced(resolve(tiny_encoder), WITHOUT_BFLOAT16).number_format == "float32"
    monkeypatch.setenv("DFU_RAY_CACHE", str(tmp_path))
    monkeypatch.setattr("dfu_ray.encoders.quantising._rounded", lambda w: (np.sign(w).astype(np.int8), w.max(axis=0)))
    assert reducing.reduced(resolve(vit), WITHOUT_BFLOAT16).number_format == "float32"
    assert reducing.reduced(resolve(vit), WITH_BFLOAT16).number_format == "bfloat16"


def test_a_damaged_conversion_is_made_again(vit):
    first = reducing.reduced(resolve(vit), WITHOUT_BFLOAT16)
    content = first.file.read_bytes()
    first.file.write_bytes(content[:-9])
    assert reducing.reduced(resolve(vit), WITHOUT_BFLOAT16) == first and first.file.read_bytes() == content


def test_a_model_keeps_the_format_that_it_was_fitted_in_and_predicts_without_torch(vit, in_process, tmp_path):
    photos = photo_set(tmp_path / "photos", patients=4)
    small_study(data=photos, encoders=[vit], rows={"svm": Recipe(head="svm")}).run()
    shutil.copytree("run/model", "copy")
    predictions = Model.load("copy").predict(photos)
    assert (tmp_path / "copy" / "encoder-1.onnx").is_file()
    assert (predictions["predicted"] == predictions["sample"].str.partition("/")[0]).mean() > 0.9
    program = "import sys, dfu_ray; dfu_ray.Model.load('copy').predict('photos'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
