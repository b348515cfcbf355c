"""Work of known length, in a module of its own so that workers can import it."""

import time

import numpy as np

from dfu_ray.store.records import Record


def stand_in_fit(seconds: float, rows: int, x: np.ndarray) -> Record:
    start = time.time()
    time.sleep(seconds)
    return Record({"logits": np.random.default_rng().normal(size=(rows, 2))}, {"began": start, "ended": time.time()})
