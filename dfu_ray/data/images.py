"""Decoding photographs as they look on screen."""

import hashlib
import io
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from dfu_ray.data import limits
from dfu_ray.errors import InputError

SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif", ".heic", ".heif", ".avif"}
THUMB = 32

Image.MAX_IMAGE_PIXELS = limits.PIXELS // 2  # Pillow warns above this, and refuses above twice this.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@cache
def _teach_pillow_heic() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener()


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def _open(content: bytes) -> Image.Image:
    _teach_pillow_heic()
    return Image.open(io.BytesIO(content))


def _as_seen(image: Image.Image, side: int) -> Image.Image:
    image.draft("RGB", (side, side))  # A JPEG decodes at 1/2, 1/4 or 1/8 scale, which skips most of the work.
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode == "F":
        raise InputError("it holds floating-point values, not colours. List thermograms in a manifest: docs/data.md")
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def decode(content: bytes, side: int) -> Image.Image:
    """The upright RGB picture. It may be smaller than the file's, but no smaller than `side` needs."""
    return _as_seen(_open(content), side)


def square(image: Image.Image, side: int) -> np.ndarray:
    """The whole picture, squeezed to side x side x 3 bytes."""
    return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3))


def preview(content: bytes, side: int = 160) -> bytes:
    """A small JPEG for the report, without the original's metadata."""
    image = ImageOps.contain(decode(content, side), (side, side))
    image.info = {}
    image.save(buffer := io.BytesIO(), "JPEG", quality=80)
    return buffer.getvalue()


@dataclass(frozen=True)
class Inspection:
    digest: str
    width: int
    height: int
    format: str
    thumb: np.ndarray


def inspect(path: Path) -> Inspection | str:
    """Decode a whole file, to prove that it can be. Returns what is wrong if it cannot."""
    try:
        content = path.read_bytes()
        if not content:
            return "the file is empty"
        image = _open(content)
        (width, height), kind = image.size, str(image.format)
        thumb = square(_as_seen(image, 4 * THUMB), THUMB)
    except Image.DecompressionBombError:
        return f"it has more than {limits.PIXELS:,} pixels"
    except Image.UnidentifiedImageError:
        return "it is not a picture"
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        return str(error)
    return Inspection(hashlib.sha256(content).hexdigest(), width, height, kind, thumb)
