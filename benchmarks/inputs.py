"""The data, folds and recipes that both sides of a benchmark get. They are made once, outside the timing."""

import json
import os
import pickle
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

ENCODERS = ["vit_small_patch14_dinov2.lvd142m", "efficientnet_b0.ra_in1k", "resnet18.a1_in1k"]
CLASSES = ("D", "P", "S", "V")
LARGE_PHOTOS = 48


def recipes(count: int) -> list[dict[str, Any]]:
    rng, drawn = np.random.default_rng(0), []
    for number in range(count):
        pooled = {"ckb.pooling": "logmeanexp", "ckb.temperature": round(rng.uniform(0.02, 0.5), 3)}
        size = {"ckb.bank_size": 1 + 2 * number}
        drawn.append({"encoder": ENCODERS[number % 3]} | size | (pooled if number % 2 else {"ckb.pooling": "mean"}))
    return drawn


def convert_weights(cache: Path) -> None:
    """Leave the cache cold, but for the default encoders' one-off conversion."""
    from dfu_ray.encoders.encoder import Encoders
    from dfu_ray.encoders.encoding import made_fast, picture_encoders
    from dfu_ray.search.defaults import STRONG_ON_CPU

    with patch.dict(os.environ, {"DFU_RAY_CACHE": str(cache)}):
        made_fast(picture_encoders(Encoders()["+".join([STRONG_ON_CPU, *ENCODERS])].parts))


def make(folder: Path, photos: Path, thermograms: Path) -> None:
    from PIL import Image
    from sklearn.preprocessing import scale

    from benchmarks.peers import frozen
    from dfu_ray.data.cohort import load_cohort
    from dfu_ray.data.folds import outer_folds, splits_of
    from dfu_ray.data.schema import Schema
    from dfu_ray.encoders.encoding import Encoding, encode, made_fast, picture_encoders
    from dfu_ray.fitting.catalogue import Catalogue
    from dfu_ray.fitting.pipeline import oversampler
    from dfu_ray.selectors.correlation import CorrelationSelector
    from dfu_ray.spec import StudySpec, values_of
    from dfu_ray.store.records import Records
    from dfu_ray.study.plan import Request, make_plan

    ready = load_cohort(StudySpec(data=(photos,), classes=CLASSES))
    data = ready.data
    catalogue, schema = Catalogue(StudySpec()), Schema(kind="thermograms")
    plan = make_plan(Request(StudySpec(), data, catalogue, gpu=False))
    search, cached = plan.searches["searched"], Encoding(records=Records(folder / "store"))
    convert_weights(folder / "cache")
    parts = [*plan.parts(catalogue), *catalogue.encoders[frozen.STRONG].parts]
    embedded = encode(data, made_fast(picture_encoders(parts)), cached)
    embeddings: dict[str, Any] = {
        str(name): catalogue.encoders[name].features(data, schema, embedded).values
        for name in (*values_of(search.space["encoder"]), frozen.STRONG)
    }
    (folder / "plan.pickle").write_bytes(pickle.dumps((search, plan.contrasts)))
    np.savez(folder / "embeddings.npz", y=data.y, groups=data.groups, folds=ready.folds, **embeddings)
    nests = outer_folds(data.y, data.groups, ready.folds, frozen.INNER_FOLDS, 0)
    splits = [[[one.train.tolist(), one.test.tolist()] for one in (nest.split, *nest.inner)] for nest in nests]
    files = [str(file) for file in data.samples["item"]]
    (folder / "large").mkdir()
    rng = np.random.default_rng(0)
    for number, file in enumerate(files[:LARGE_PHOTOS]):
        # Sensor noise gives the file the size, and the decoding cost, of a phone's.
        pixels = np.asarray(Image.open(file).resize((4000, 3000))) + rng.integers(-6, 7, (3000, 4000, 1), np.int16)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / "large" / f"{number:02}.jpg", quality=92)
    (folder / "inputs.json").write_text(json.dumps({"photos": str(photos), "files": files, "splits": splits}))

    feet = load_cohort(StudySpec(data=(thermograms,)))
    x, y = np.nan_to_num(scale(catalogue.encoders["angiosomes"].features(feet.data, schema, {}).values)), feet.data.y
    folds: dict[str, Any] = {}
    for number, split in enumerate(splits_of(feet.folds)):
        kept = x[:, CorrelationSelector().fit(x[split.train], y[split.train]).get_support()]
        rows, labels = oversampler(y[split.train], 0).fit_resample(kept[split.train], y[split.train])
        folds |= {
            f"x{number}": rows,
            f"y{number}": labels,
            f"test_x{number}": kept[split.test],
            f"test_y{number}": y[split.test],
        }
    np.savez(folder / "feet.npz", **folds)


class Inputs:
    def __init__(self, folder: Path) -> None:
        self.folder, facts = folder, json.loads((folder / "inputs.json").read_bytes())
        self.photos, self.data = Path(facts["photos"]), dict(np.load(folder / "embeddings.npz"))
        self.files = {"small": [Path(file) for file in facts["files"]], "large": sorted((folder / "large").iterdir())}
        splits = [[(np.array(train, int), np.array(test, int)) for train, test in nest] for nest in facts["splits"]]
        #: Each outer split with its inner ones; the last holds nothing out.
        self.nests = [(nest[0], nest[1:]) for nest in splits]
        self.outer = [outer for outer, _ in self.nests[:-1]]
        self.feet = dict(np.load(folder / "feet.npz"))

    def default_plan(self) -> Any:
        """The default search's space and first trials, and the recipes that show the settings' effects."""
        return pickle.loads((self.folder / "plan.pickle").read_bytes())
