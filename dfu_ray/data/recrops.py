"""Finding pictures that were cropped, zoomed, mirrored or turned from one photograph.

Each picture's SIFT keypoints vote for other pictures through one approximate nearest-neighbour index. A pair counts if
one affine map explains its matches, and the two pictures then agree all over their overlap. A shared watermark or ruler
passes the first test, but not the second.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from dfu_ray.data.images import SEEN, threads

# Each picture has a thread, and OpenCV's own would only get in their way.
cv2.setNumThreads(1)

_POINTS = 200
_COMPONENTS, _NEIGHBOURS, _CHECKS = 32, 4, 24
_LEAST_VOTES, _CANDIDATES, _LEAST_INLIERS = 3, 5, 6
_LEAST_OVERLAP, _LEAST_CORRELATION, _MOST_STRETCH = 0.25, 0.7, 2.2
# Mirroring a keypoint reverses its descriptor's rows of cells, and its directions.
_MIRRORED = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()


@dataclass(frozen=True)
class Keypoints:
    """`places` are in the pixels of `grey`."""

    places: np.ndarray
    descriptors: np.ndarray
    grey: np.ndarray


def keypoints_of(image: Image.Image) -> Keypoints:
    """They are found on about `SEEN` pixels squared, and overlaps are compared at half that size."""
    shrink = SEEN / np.sqrt(image.width * image.height)
    width, height = (2 * int(np.clip(side * shrink / 2, 8, 2 * SEEN)) for side in image.size)
    small = image.convert("L").resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2)
    # Skin has little contrast.
    found, descriptors = cv2.SIFT.create(_POINTS, contrastThreshold=0.004).detectAndCompute(np.asarray(small), None)
    places = (np.array([point.pt for point in found], np.float32).reshape(-1, 2) - 0.75) / 2
    descriptors = np.zeros((0, 128)) if descriptors is None else descriptors
    return Keypoints(places[:_POINTS], descriptors[:_POINTS].astype(np.uint8), np.asarray(small.reduce(2)))


def _rooted(descriptors: np.ndarray) -> np.ndarray:
    """RootSIFT, of unit length."""
    return np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True, dtype=np.float32).clip(1))


def _candidates(pictures: Sequence[Keypoints], pool: ThreadPoolExecutor) -> list[tuple[int, int, bool]]:
    """The pairs with the most votes, and whether one of the two is mirrored."""
    sample = np.vstack([_rooted(one.descriptors) for one in pictures[:: len(pictures) // 100 + 1]])
    if len(sample) <= _NEIGHBOURS:
        return []
    axes = np.linalg.eigh(np.cov(sample.T))[1][:, -_COMPONENTS:].astype(np.float32)
    points = np.vstack([_rooted(one.descriptors) @ axes for one in pictures])
    owners = np.repeat(np.arange(len(pictures)), [len(one.places) for one in pictures])
    cv2.setRNGSeed(0)
    index = cv2.flann.Index(points, {"algorithm": 1, "trees": 2})

    def vote(at: int) -> list[tuple[int, int, bool]]:
        pairs, own = [], _rooted(pictures[at].descriptors)
        for mirrored in (False, True) if len(own) else ():
            queries = (own[:, _MIRRORED] if mirrored else own) @ axes
            nearest, squares = index.knnSearch(queries, _NEIGHBOURS, params={"checks": _CHECKS})
            # A match counts for more if it stands out from the last neighbour, which is a chance one.
            weights = np.where(owners[nearest] == at, 0, 1 + 4 * (squares < 0.5 * squares[:, -1:]))
            others, places = np.unique(owners[nearest], return_inverse=True)
            votes = np.bincount(places.ravel(), weights.ravel())
            votes = votes / np.sqrt(np.maximum(np.median(votes), 1))
            best = np.argsort(-votes, kind="stable")[:_CANDIDATES]
            pairs += [(votes[one], (min(at, others[one]), max(at, others[one]), mirrored)) for one in best]
        return [pair for count, pair in sorted(pairs, reverse=True)[:_CANDIDATES] if count >= _LEAST_VOTES]

    return sorted({pair for pairs in pool.map(vote, range(len(pictures))) for pair in pairs})


def _affine_map(first: Keypoints, second: Keypoints, mirrored: bool) -> np.ndarray | None:
    descriptors = first.descriptors[:, _MIRRORED] if mirrored else first.descriptors
    cosines = _rooted(descriptors) @ _rooted(second.descriptors).T
    best = cosines.argmax(axis=1)
    mutual = np.flatnonzero(cosines.argmax(axis=0)[best] == np.arange(len(best)))
    if min(len(mutual), cosines.shape[1]) < _LEAST_INLIERS:
        return None
    runner_up, top = np.partition(cosines[mutual], -2, axis=1)[:, -2:].T
    if len(matched := mutual[1 - top < 0.64 * (1 - runner_up)]) < _LEAST_INLIERS:  # Lowe's ratio test
        return None
    places = first.places[matched], second.places[best[matched]]
    affine, inliers = cv2.estimateAffine2D(*places, ransacReprojThreshold=1.5, maxIters=300)
    if affine is None or inliers.sum() < _LEAST_INLIERS:
        return None
    longer, shorter = np.linalg.svd(affine[:, :2], compute_uv=False)
    return affine if shorter > 1 / 6 and longer < min(6, _MOST_STRETCH * shorter) else None


def _detail(grey: np.ndarray, inside: np.ndarray) -> np.ndarray:
    fine, coarse = (
        cv2.GaussianBlur(grey * inside, (0, 0), blur) / cv2.GaussianBlur(inside, (0, 0), blur).clip(1e-6)
        for blur in (0.8, 3)
    )
    return (fine - coarse) * inside


def _agree(first: Keypoints, second: Keypoints, affine: np.ndarray) -> bool:
    """Whether most of the overlap shows the same detail. The closer view is shrunk onto the wider one."""
    if abs(np.linalg.det(affine[:, :2])) > 1:
        first, second, affine = second, first, cv2.invertAffineTransform(affine)
    scale = np.sqrt(abs(np.linalg.det(affine[:, :2])))
    closer = cv2.GaussianBlur(first.grey.astype(np.float32), (0, 0), 0.5 * np.sqrt(1.01 / scale**2 - 1))
    # Black is what a turn or a letterbox fills in.
    moved, shown = (cv2.warpAffine(one, affine, second.grey.shape[::-1]) for one in (closer, 1.0 * (first.grey > 3)))
    inside = cv2.erode(((shown > 0.99) & (second.grey > 3)).astype(np.float32), np.ones((3, 3)))
    if inside.sum() < _LEAST_OVERLAP * min((first.grey > 3).sum() * scale**2, (second.grey > 3).sum()):
        return False
    a, b = _detail(moved, inside), _detail(second.grey.astype(np.float32), inside)
    both, in_a, in_b = (cv2.blur(product, (9, 9)) for product in (a * b, a * a, b * b))
    textured = (inside > 0) & (np.maximum(in_a, in_b) > 0.1)
    correlations = both[textured] / np.sqrt(in_a[textured] * in_b[textured]).clip(1e-6)
    return len(correlations) > 100 and bool(np.quantile(correlations, 0.35) > _LEAST_CORRELATION)


def _confirmed(pictures: Sequence[Keypoints], pair: tuple[int, int, bool]) -> bool:
    first, second = pictures[pair[0]], pictures[pair[1]]
    return (affine := _affine_map(first, second, pair[2])) is not None and _agree(first, second, affine)


def recrops(pictures: Sequence[Keypoints]) -> np.ndarray:
    """The pairs of pictures that show parts of one photograph."""
    with threads() as pool, threadpool_limits(1):
        pairs = _candidates(pictures, pool)
        verdicts = pool.map(partial(_confirmed, pictures), pairs)
        found = {pair[:2] for pair, confirmed in zip(pairs, verdicts, strict=True) if confirmed}
    return np.array(sorted(found), int).reshape(-1, 2)
