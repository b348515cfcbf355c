"""Finding copies of a picture that were saved again, resized, flipped or turned."""

import numpy as np
from scipy.fft import dctn
from scipy.ndimage import gaussian_filter
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches

_CANDIDATES = 8
_BLOCK = 1024
# A copy has the original's colours, to a few levels in 255, and its fine detail.
_MOST_COLOUR_CHANGE = 6.0
_LEAST_DETAIL_CORRELATION = 0.8


def _signatures(thumbs: np.ndarray) -> np.ndarray:
    """Low frequencies that flips and quarter turns leave alone: those only change a DCT's signs, or transpose it."""
    low = np.abs(dctn(thumbs.mean(axis=3, dtype=np.float32), axes=(1, 2), norm="ortho")[:, :8, :8])
    rows, columns = np.triu_indices(8)
    colour = thumbs.mean(axis=(1, 2), dtype=np.float32) * 8
    return np.hstack([(low + low.transpose(0, 2, 1))[:, rows[1:], columns[1:]], colour])


def _detail(thumbs: np.ndarray) -> np.ndarray:
    """Brightness without its smooth shading, in which all plain skin looks alike. Unit length."""
    grey = thumbs @ np.array([0.299, 0.587, 0.114], np.float32)
    detail = grey - gaussian_filter(grey, 2, axes=(1, 2))
    return detail / (np.sqrt(np.square(detail).sum(axis=(1, 2), keepdims=True)) + 1e-3)


def _turned(images: np.ndarray, way: int) -> np.ndarray:
    return np.rot90(images[:, ::-1] if way >= 4 else images, way, axes=(1, 2))


def _same(thumbs: np.ndarray, detail: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    first, second = detail[pairs[:, 0]], detail[pairs[:, 1]]
    same = np.zeros(len(pairs), bool)
    for way in range(8):
        alike = np.flatnonzero(np.einsum("nij,nij->n", first, _turned(second, way)) > _LEAST_DETAIL_CORRELATION)
        change = thumbs[pairs[alike, 0]].astype(np.float32) - _turned(thumbs[pairs[alike, 1]], way)
        same[alike] |= np.abs(change).mean(axis=(1, 2, 3)) < _MOST_COLOUR_CHANGE
    return same


def likenesses(embeddings: np.ndarray, groups: np.ndarray, most: int) -> list[tuple[int, int, float]]:
    """The closest pairs of samples from different groups, with their cosine: perhaps two crops of one wound."""
    unit = normalize(embeddings - embeddings.mean(axis=0))
    pairs = {}
    for block in gen_batches(len(unit), _BLOCK):
        cosines = np.where(groups[block, None] == groups, -1, unit[block] @ unit.T)
        for row, (other, cosine) in enumerate(
            zip(cosines.argmax(axis=1), cosines.max(axis=1), strict=True), block.start
        ):
            pairs[min(row, other), max(row, other)] = float(cosine)
    return [
        (first, second, pairs[first, second]) for first, second in sorted(pairs, key=lambda pair: -pairs[pair])[:most]
    ]


def copies(thumbs: np.ndarray) -> np.ndarray:
    """The pairs of samples, among n x side x side x 3 thumbnails, that show the same picture."""
    if len(thumbs) < 2:
        return np.empty((0, 2), int)
    blocks = [thumbs[start : start + _BLOCK] for start in range(0, len(thumbs), _BLOCK)]
    signatures, detail = np.vstack([_signatures(b) for b in blocks]), np.vstack([_detail(b) for b in blocks])
    nearest = NearestNeighbors().fit(signatures).kneighbors(None, min(_CANDIDATES, len(thumbs) - 1), False)
    pairs = np.column_stack([np.repeat(np.arange(len(thumbs)), nearest.shape[1]), nearest.ravel()])
    pairs = np.unique(np.sort(pairs, axis=1), axis=0)
    return pairs[np.concatenate([_same(thumbs, detail, part) for part in np.array_split(pairs, len(blocks))])]
