"""Turning pictures into embeddings: the one way for studies, `dfu-ray features` and prediction."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dfu_ray.data.content import picture_of
from dfu_ray.data.dataset import Dataset
from dfu_ray.encoders import function
from dfu_ray.encoders.embedding import embed
from dfu_ray.encoders.encoder import Part
from dfu_ray.encoders.features import Features
from dfu_ray.encoders.function import FunctionEncoder
from dfu_ray.encoders.names import TimmName
from dfu_ray.encoders.weights import ImageEncoder
from dfu_ray.errors import InputError
from dfu_ray.jobs import Job, JobInput
from dfu_ray.memory import free_memory, reuse_memory
from dfu_ray.store.files import cache_folder, digest
from dfu_ray.store.provenance import encoding_context
from dfu_ray.store.records import Record, Records, read_record, write_record

PictureEncoder = ImageEncoder | FunctionEncoder
# Encoders share one decoding of each picture as long as their weights fit in this much of a worker's memory.
_BUNDLE_BYTES = 600_000_000
_LEAST_SHARD = 8


def picture_encoders(parts: Iterable[Part]) -> dict[str, PictureEncoder]:
    """Those of `parts` that see pictures, by label, with their weights at hand."""
    origins = {part.label: part.origin for part in parts}
    found: dict[str, PictureEncoder] = {
        label: FunctionEncoder(label, one) for label, one in origins.items() if callable(one)
    }
    if names := {label: one for label, one in origins.items() if isinstance(one, TimmName)}:
        from dfu_ray.encoders.resolving import configuration, resolve

        for name in names.values():  # Every spelling first: a download can take minutes.
            configuration(name)
        found |= {label: resolve(name) for label, name in names.items()}
    return found


def made_fast(encoders: Mapping[str, PictureEncoder], precision: str | None = None) -> dict[str, PictureEncoder]:
    """Each network in the number format that suits workers of this `hardware.precision`, or else this machine."""
    if not (networks := {label: one for label, one in encoders.items() if isinstance(one, ImageEncoder)}):
        return dict(encoders)
    from dfu_ray import hardware
    from dfu_ray.encoders.reducing import reduced

    return {**encoders, **{label: reduced(one, precision or hardware.precision()) for label, one in networks.items()}}


def _run_here(jobs: Sequence[Job], done: Callable[[int, Record], None]) -> None:
    reuse_memory()
    shared = [one.load() for one in jobs[0].inputs[1:]]
    for number, job in enumerate(jobs):
        done(number, job.call(job.inputs[0].load(), *shared))
    free_memory()


@dataclass(frozen=True)
class Encoding:
    """Where and how pictures are encoded. By default that is in this process, and nothing is kept."""

    #: The workers' device and number format, which kept embeddings are told apart by.
    precision: str = ""
    #: Runs jobs, and reports each one's position and result.
    run: Callable[[Sequence[Job], Callable[[int, Record], None]], None] = _run_here
    #: The most pictures in one job, and the workers that share the jobs.
    shard: int = 64
    workers: int = 1
    #: A run's store. With one, embeddings are kept there, and in the cache for other runs.
    records: Records | None = None
    #: Is told how many pictures and encoders there are, and gives the function that counts the pictures done.
    progress: Callable[[int, int], Callable[[int], None]] = field(default=lambda pictures, encoders: lambda done: None)


class _Embeddings:
    """One encoder's embeddings by the content of the picture."""

    def __init__(self, encoder: PictureEncoder, key: str, cached: bool) -> None:
        self.encoder, self.folder = encoder, cache_folder("embeddings") / key if cached else None
        self.known: dict[str, np.ndarray] = {}
        for record in filter(None, map(read_record, sorted(self.folder.glob("*.safetensors")) if self.folder else ())):
            self.known.update(zip(record.facts["pictures"], record.arrays["embeddings"], strict=True))

    def add(self, pictures: list[str], embeddings: np.ndarray) -> None:
        if self.known and embeddings.shape[1:] != next(iter(self.known.values())).shape:
            raise InputError("An encoder gave vectors of different lengths for different pictures.")
        if self.folder:
            record = Record({"embeddings": embeddings}, {"pictures": pictures})
            write_record(self.folder / f"{digest(pictures)}.safetensors", record)
        self.known.update(zip(pictures, embeddings, strict=True))


def _bundles(lacking: list[_Embeddings]) -> Iterator[list[_Embeddings]]:
    """Networks that fit in memory together; and each function by itself."""
    yield from ([one] for one in lacking if isinstance(one.encoder, FunctionEncoder))
    networks = [(one.encoder, one) for one in lacking if isinstance(one.encoder, ImageEncoder)]
    bundle, files = list[_Embeddings](), set[Path]()
    for encoder, one in sorted(networks, key=lambda pair: pair[0].network_key):
        if (
            bundle
            and encoder.file not in files
            and sum(f.stat().st_size for f in {*files, encoder.file}) > _BUNDLE_BYTES
        ):
            yield bundle
            bundle, files = [], set()
        bundle.append(one)
        files.add(encoder.file)
    if bundle:
        yield bundle


def _job(encoders: list[Any], items: list[Any], exact: bool) -> Job:
    call: Callable[..., Record] = partial(function.apply, encoders[0].key)
    if isinstance(encoders[0], ImageEncoder):
        call = partial(embed, encoders, exact=exact)
    inputs = JobInput(lambda: list(map(picture_of, items))), *(encoder.job_input() for encoder in encoders)
    return Job("", call, inputs, holds=encoders[0].key, device="gpu")


def shards_of(pictures: list[str], most: int, workers: int) -> list[list[str]]:
    """As many for each worker, of about one size, in whole batches."""
    count = workers * math.ceil(len(pictures) / (workers * most))
    batches = [pictures[at : at + _LEAST_SHARD] for at in range(0, len(pictures), _LEAST_SHARD)]
    shares = np.array_split(np.arange(len(batches)), min(count, len(batches)))
    return [[picture for at in share for picture in batches[at]] for share in shares]


def _fill(bundle: list[_Embeddings], items: dict[str, Any], how: Encoding) -> None:
    missing = [picture for picture in items if any(picture not in one.known for one in bundle)]
    shards = shards_of(missing, how.shard, how.workers)
    lacking = [[one for one in bundle if not one.known.keys() >= set(shard)] for shard in shards]
    advance = how.progress(len(missing), len(bundle))

    def done(number: int, record: Record) -> None:
        if "error" in record.facts:
            raise InputError(f"Encoding failed: {record.facts['error']}. Try other --encoders, or fewer --workers.")
        for one in lacking[number]:
            one.add(shards[number], record.arrays[one.encoder.key])
        advance(len(shards[number]))

    jobs = [
        _job([one.encoder for one in own], [items[picture] for picture in shard], exact=bool(how.records))
        for shard, own in zip(shards, lacking, strict=True)
    ]
    how.run(jobs, done)


def encode(data: Dataset, encoders: Mapping[str, PictureEncoder], how: Encoding | None = None) -> dict[str, Features]:
    """Each encoder's features, by label. A run keeps its own copy, so that it replays after the cache is cleared."""
    if not encoders:
        return {}
    how = how or Encoding()
    context = [how.precision, encoding_context()] if how.records else []
    pictures = data.samples.get("exact_digest", data.samples["digest"]).tolist()
    keys = {label: digest(encoder.key, context) for label, encoder in encoders.items()}
    names = {key: f"features/{digest(key, pictures)}" for key in keys.values()}
    stored = {key: record for key, name in names.items() if how.records and (record := how.records.get(name))}
    lacking = {
        key: _Embeddings(encoders[label], key, bool(how.records)) for label, key in keys.items() if key not in stored
    }
    items = dict(zip(pictures, data.samples["item"], strict=True))
    for bundle in _bundles([one for one in lacking.values() if not items.keys() <= one.known.keys()]):
        _fill(bundle, items, how)
    for key, one in lacking.items():
        stored[key] = Record({"embeddings": np.stack([one.known[picture] for picture in pictures])})
        if how.records:
            how.records.put(names[key], stored[key])
    return {label: Features.of_tokens(label, stored[key].arrays["embeddings"]) for label, key in keys.items()}
