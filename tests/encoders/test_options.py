import io

import numpy as np
import pytest
import torch

from dfu_ray import InputError
from dfu_ray.data.images import square
from dfu_ray.encoders.embedding import embed, views
from dfu_ray.encoders.weights import Readout
from dfu_ray.memory import free_memory, resident
from tests.samples import checkpoint, network_of, picture, resolve

PIXELS = np.stack([square(picture(seed), 224) for seed in range(3)])


@pytest.fixture(scope="module")
def vit(tmp_path_factory):
    return checkpoint("test_vit", tmp_path_factory.mktemp("vit"))


def test_deep_and_turned_are_what_the_docs_say(vit):
    encoder = resolve(vit)
    one = network_of(encoder)
    wanted = map(Readout, [(), ("deep",), ("turned",), ("deep", "turned")])
    found = {readout.options: values for readout, values in views(one, PIXELS, list(wanted), True).items()}

    def deep(pixels):
        x = (torch.tensor(pixels.copy()).permute(0, 3, 1, 2) - one.mean) / one.std
        blocks = one.model.get_intermediate_layers(x, 4, return_prefix_tokens=True, norm=True)
        return np.mean([torch.hstack([prefix[:, 0], patches.mean(1)]).detach() for patches, prefix in blocks], axis=0)

    turned = np.rot90(PIXELS, 2, (1, 2))
    np.testing.assert_array_equal(found[()], one(PIXELS))
    np.testing.assert_allclose(found["turned",], (one(PIXELS) + one(turned)) / 2, atol=1e-5)
    np.testing.assert_allclose(found["deep",][:, 0], deep(PIXELS), atol=1e-4)
    np.testing.assert_allclose(found["deep", "turned"][:, 0], (deep(PIXELS) + deep(turned)) / 2, atol=1e-4)


def test_options_share_a_network_but_not_their_embeddings(vit):
    names = [vit.replace("=", f"{options}=") for options in ("", ":deep", ":turned:deep", ":deep:turned")]
    encoders = [resolve(name) for name in names]
    assert encoders[2] == encoders[3] and len({one.key for one in encoders}) == 3
    picture(0).save(file := io.BytesIO(), "PNG")
    free_memory()
    together = embed(encoders[:3], [file.getvalue()], *(one.weights() for one in encoders[:3])).arrays
    assert len(resident) == 1
    for one in encoders:
        np.testing.assert_array_equal(embed([one], [file.getvalue()], one.weights()).arrays[one.key], together[one.key])


@pytest.mark.parametrize(("name", "message"), [("resnet18:deep", "ViT"), ("resnet18:turnd", "turned")])
def test_a_wrong_option_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        resolve(name)
