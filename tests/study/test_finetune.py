import numpy as np
import pytest

from dfu_ray import InputError, Model, Recipe, Study
from dfu_ray.data.folds import Split
from dfu_ray.data.images import decode, square
from dfu_ray.encoders.weights import Readout
from dfu_ray.fitting.finetune import Finetune
from tests.samples import checkpoint, network_of, photo_set, picture, resolve, table_file

pytestmark = pytest.mark.usefixtures("without_ray", "without_figures")


def embedder(encoder, weights=None):
    return network_of(encoder, weights)


@pytest.mark.parametrize(
    ("model", "tuned"),
    [
        ("test_resnet", ("layer4.",)),
        ("test_efficientnet", ("blocks.4.", "conv_head.", "bn2.")),
        ("test_vit", ("blocks.5.", "norm.")),
    ],
)
def test_only_the_last_blocks_learn_and_only_from_training_rows(model, tuned, tmp_path, monkeypatch):
    for module in ("training", "hardware", "fitting.finetune"):
        monkeypatch.setattr(f"dfu_ray.{module}.has_bfloat16", lambda device: False)
    name = checkpoint(model, tmp_path)
    encoder, options = resolve(name), Readout(left_out=1)
    pixels = np.stack([square(picture(seed), encoder.side) for seed in range(10)])
    x, y = embedder(encoder).read(pixels, [options])[options][:, 0], np.arange(8) % 2

    def tune(rows, test):
        return Finetune(encoder, 1, 2, 1e-3, Split(np.arange(8), test), y, 0)(rows, encoder.weights())

    whole, before = tune(x, np.arange(0)), embedder(encoder).model.state_dict()
    changed = [name for name, values in whole.section("weights").items() if not np.array_equal(values, before[name])]
    assert changed and all(name.startswith(tuned) and "running" not in name for name in changed)
    exported = embedder(encoder, whole.section("weights"))(pixels)
    np.testing.assert_allclose(whole.arrays["embeddings"], exported, atol=1e-4)
    other = tune(np.vstack([x[:8], -x[8:]]), np.arange(8, 10))
    assert list(other.arrays) == ["embeddings"]
    np.testing.assert_array_equal(other.arrays["embeddings"][:8], whole.arrays["embeddings"][:8])


def test_a_tuned_recipe_is_scored_searched_exported_and_replayed(tmp_path, tiny_encoder):
    photos, tuned = photo_set(tmp_path / "photos", patients=6), {"finetune": 1, "finetune_epochs": 1}
    study = Study(
        data=photos,
        out=tmp_path / "run",
        encoders=[tiny_encoder],
        rows={"frozen": Recipe(head="logistic"), "tuned": Recipe(head="logistic", **tuned)},
        space=tuned | {"head": "logistic", "selector": ["none", "lasso"]},
        trials=2,
        folds=3,
        inner_folds=2,
    )
    result = study.run()
    frozen, tuned = (result.predictions.query("row == @row")["p_ulcer"] for row in ("frozen", "tuned"))
    assert result.ran["finetune"] == 4 * 3 and not np.allclose(frozen, tuned)
    model = Model.load(tmp_path / "run")
    predicted = model.predict(photos)
    assert (predicted["predicted"] == predicted["sample"].str.partition("/")[0]).mean() > 0.9
    pixels = square(decode(next(photos.glob("*/*")).read_bytes(), 224), 224)[None]
    (encoder,) = model.encoders.values()
    assert not np.allclose(embedder(encoder)(pixels), embedder(resolve(tiny_encoder))(pixels))
    (tmp_path / "run" / "store" / "seal.json").unlink()
    assert not study.run().ran


def test_what_cannot_be_tuned_is_refused(tmp_path, tiny_encoder, monkeypatch):
    photos = photo_set(tmp_path / "photos", patients=6)

    def run(data=photos, **recipe):
        Study(data=data, out=tmp_path / "run", rows={"tuned": Recipe(**recipe)}, trials=0).run()

    with pytest.raises(InputError, match="needs a timm model"):
        run(table_file(tmp_path / "t.csv"), finetune=1)
    with pytest.raises(InputError, match="without options"):
        run(encoder=tiny_encoder.replace("=", ":turned="), finetune=1)
    with pytest.raises(InputError, match="at most 4"):
        run(encoder=tiny_encoder, finetune=9)
    monkeypatch.setattr("dfu_ray.data.limits.TUNED_PICTURES", 20)
    with pytest.raises(InputError, match="the limit is 20"):
        run(encoder=tiny_encoder, finetune=1)
