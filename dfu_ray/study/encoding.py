"""Getting each encoder's features: from the run, from the cache, or else from the workers."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dfu_ray.data.content import picture_of
from dfu_ray.data.dataset import Dataset
from dfu_ray.encoders.features import Features
from dfu_ray.errors import InputError
from dfu_ray.jobs import Cargo, Job
from dfu_ray.store.files import cache_folder, digest
from dfu_ray.store.records import Record, read_record, write_record
from dfu_ray.study.progress import Progress
from dfu_ray.study.runner import Runner

if TYPE_CHECKING:
    from dfu_ray.encoders.weights import ImageEncoder

# Encoders share one decoding of each picture as long as their weights fit in this much of a worker's memory.
_BUNDLE_BYTES = 600_000_000


class EmbeddingCache:
    """One encoder's embeddings by the content of the picture, kept between runs."""

    def __init__(self, encoder: "ImageEncoder") -> None:
        self.encoder, self.folder = encoder, cache_folder() / "embeddings" / encoder.key
        self.known: dict[str, np.ndarray] = {}
        for record in filter(None, map(read_record, sorted(self.folder.glob("*.safetensors")))):
            self.known.update(zip(record.facts["pictures"], record.arrays["embeddings"], strict=True))

    def add(self, pictures: list[str], embeddings: np.ndarray) -> None:
        record = Record({"embeddings": embeddings}, {"pictures": pictures})
        write_record(self.folder / f"{digest(pictures)}.safetensors", record)
        self.known.update(zip(pictures, embeddings, strict=True))


def _bundles(caches: list[EmbeddingCache]) -> Iterator[list[EmbeddingCache]]:
    """Encoders that fit in memory together."""
    bundle: list[EmbeddingCache] = []
    for one in sorted(caches, key=lambda one: one.encoder.network_key):
        files = {other.encoder.file for other in bundle}
        size = sum(file.stat().st_size for file in {*files, one.encoder.file})
        if bundle and one.encoder.file not in files and size > _BUNDLE_BYTES:
            yield bundle
            bundle = []
        bundle.append(one)
    if bundle:
        yield bundle


def _fill(bundle: list[EmbeddingCache], items: dict[str, Any], runner: Runner, progress: Progress) -> None:
    from dfu_ray.encoders.network import embed

    missing = [picture for picture in items if any(picture not in one.known for one in bundle)]
    advance = progress.bar(f"Encoding with {len(bundle)} encoder(s)", len(missing))

    async def shard(pictures: list[str]) -> None:
        lacking = [one for one in bundle if not all(picture in one.known for picture in pictures)]
        encoders = [one.encoder for one in lacking]
        files = Cargo(lambda: [picture_of(items[picture]) for picture in pictures])
        cargo = (files, *(encoder.cargo() for encoder in encoders))
        record, _ = await runner.engine.run(Job("", partial(embed, encoders), cargo, holds=bundle[0].encoder.key))
        if "error" in record.facts:
            raise InputError(f"Encoding failed: {record.facts['error']}. Try other --encoders, or fewer --workers.")
        for one in lacking:
            one.add(pictures, record.arrays[one.encoder.key])
        runner.ran["picture"] += len(pictures)
        advance(len(pictures))

    size = 256 if runner.engine.team.gpu else 16
    for future in [runner.engine.spawn(shard(missing[at : at + size])) for at in range(0, len(missing), size)]:
        runner.engine.wait(future)
    runner.engine.unload(one.encoder.network_key for one in bundle)


def image_features(
    data: Dataset, encoders: dict[str, "ImageEncoder"], runner: Runner, progress: Progress
) -> dict[str, Features]:
    """The run keeps its own copy, so that it replays the same after the cache is cleared."""
    if not encoders:
        return {}
    pictures = data.samples["digest"].tolist()
    keys = {encoder.key: f"features/{digest(encoder.key, pictures)}" for encoder in encoders.values()}
    stored = {key: record for key, name in keys.items() if (record := runner.records.get(name))}
    caches = [EmbeddingCache(one) for key, one in {e.key: e for e in encoders.values()}.items() if key not in stored]
    items = dict(zip(pictures, data.samples["item"], strict=True))
    for bundle in _bundles([one for one in caches if not items.keys() <= one.known.keys()]):
        _fill(bundle, items, runner, progress)
    for one in caches:
        stored[one.encoder.key] = Record({"embeddings": np.stack([one.known[picture] for picture in pictures])})
        runner.records.put(keys[one.encoder.key], stored[one.encoder.key])
    return {name: Features.of_tokens(name, stored[one.key].arrays["embeddings"]) for name, one in encoders.items()}
