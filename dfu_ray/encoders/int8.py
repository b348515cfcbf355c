"""Running a transformer that has been converted to 8-bit integers, with ONNX Runtime."""

import os
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from dfu_ray.encoders.weights import Readout

# Without this, ONNX Runtime reports to its makers from the moment that it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

INPUT = "pixels"


def output_of(readout: Readout) -> str:
    return ("deep" if "deep" in readout.options else "pooled") + " by patch" * readout.by_patch


def session_of(graph: bytes) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class Int8Network:
    """Each picture runs by itself, since a layer's inputs are rounded on a scale that they all share."""

    def __init__(self, graph: bytes, threads: int) -> None:
        self._session, self._threads, self.batch = session_of(graph), threads, 8 * threads

    def read(self, pixels: np.ndarray, wanted: Collection[Readout], exact: bool = True) -> dict[Readout, np.ndarray]:
        names = list(dict.fromkeys(map(output_of, wanted)))
        with ThreadPoolExecutor(self._threads) as pool:
            each = list(pool.map(lambda one: self._session.run(names, {INPUT: np.array([one])}), pixels))
        return {one: np.concatenate([found[names.index(output_of(one))] for found in each]) for one in wanted}
