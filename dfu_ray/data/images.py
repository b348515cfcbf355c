"""Decoding photographs as they look on screen."""

import hashlib
import io
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from joblib import cpu_count
from PIL import Image, ImageCms, ImageOps

from dfu_ray.data import limits
from dfu_ray.errors import InputError

SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif", ".heic", ".heif", ".avif"}
SUFFIXES |= {".jpe", ".jif", ".mpo", ".jp2", ".j2k", ".hif", ".ppm", ".pgm"}
#: The audit sees pictures at about this size, and keeps thumbnails.
SEEN, THUMB = 176, 32

#: A file, or its content.
Photograph = Path | bytes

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


def content_of(item: Photograph) -> bytes:
    return item if isinstance(item, bytes) else item.read_bytes()


def threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cpu_count())


def _eight_bits(values: np.ndarray) -> Image.Image:
    """Cameras keep 10, 12 or 14 bits in 16-bit files, and thermal ones a narrow band, which would be almost blank."""
    low, high = int(values.min()), int(values.max())
    top = 2 ** next((bits for bits in (8, 10, 12, 14) if high < 2**bits), 16) - 1
    low, top = (low, high) if 64 <= high - low < top / 16 else (0, top)
    return Image.fromarray(((values - low) * np.float32(255 / (top - low))).round().clip(0, 255).astype(np.uint8))


def _deep_colour(image: Image.Image, content: bytes) -> Image.Image:
    """Of 16-bit colour Pillow keeps the upper 8 bits, which are nearly empty in a 12-bit picture."""
    if image.mode != "RGB" or not any(";16" in str(tile.args) for tile in getattr(image, "tile", ())):
        return image
    import cv2

    values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if values is None:
        return image
    deep = _eight_bits(values[..., ::-1])
    deep.info["icc_profile"] = image.info.get("icc_profile")
    return deep


@lru_cache(16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if there is nothing to do; a viewer ignores a damaged profile too."""
    try:
        own = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "srgb" in (own.profile.profile_description or "").casefold():
            return None
        return ImageCms.buildTransform(own, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE)
    except OSError, ImageCms.PyCMSError:
        return None


def _as_seen(image: Image.Image, content: bytes, side: int) -> Image.Image:
    image.draft("RGB", (side, side))  # A JPEG decodes at 1/2, 1/4 or 1/8 scale, which skips most of the work.
    image = _deep_colour(image, content)
    ImageOps.exif_transpose(image, in_place=True)
    profile = image.info.get("icc_profile")
    if image.mode == "F":
        raise InputError("it holds floating-point values, not colours. List thermograms in a manifest: docs/data.md")
    if image.mode.startswith("I"):
        image = _eight_bits(np.asarray(image))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if profile and (transform := _to_srgb(profile, mode := "CMYK" if image.mode == "CMYK" else "RGB")):
        return transform.apply(image.convert(mode).reduce(max(min(image.size) // (3 * side), 1)))
    return image if image.mode == "RGB" else image.convert("RGB")


def decode(content: bytes, side: int) -> Image.Image:
    """The upright RGB picture. It may be smaller than the file's, but no smaller than `side` needs."""
    return _as_seen(_open(content), content, side)


def square(image: Image.Image, side: int) -> np.ndarray:
    """The whole picture, squeezed to side x side x 3 bytes."""
    return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3))


def as_jpeg(image: Image.Image) -> bytes:
    """Without the original's metadata."""
    image.info = {}
    image.save(buffer := io.BytesIO(), "JPEG", quality=80)
    return buffer.getvalue()


def preview(content: bytes, side: int) -> bytes:
    return as_jpeg(ImageOps.contain(decode(content, side), (side, side)))


@dataclass(frozen=True)
class Inspection:
    digest: str
    width: int
    height: int
    format: str
    thumb: np.ndarray


def inspect(item: Photograph, visit: Callable[[str, Image.Image], None] | None = None) -> Inspection | str:
    """Decode a whole file, to prove that it can be, and show it to `visit`. Returns what is wrong if it cannot be."""
    try:
        content = content_of(item)
        if not content:
            return "the file is empty"
        image = _open(content)
        (width, height), kind = image.size, str(image.format)
        thumb = square(image := _as_seen(image, content, SEEN), THUMB)
    except Image.DecompressionBombError:
        return f"it has more than {limits.PIXELS:,} pixels"
    except Image.UnidentifiedImageError:
        return "it is not a picture"
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        return str(error)
    found = Inspection(hashlib.sha256(content).hexdigest(), width, height, kind, thumb)
    if visit:
        visit(found.digest, image)
    return found


def is_flat(path: Path) -> bool:
    """Whether it is black with a few plain colours at most, as a mask is."""
    try:
        colours = _open(path.read_bytes()).convert("RGB").getcolors(8)
    except OSError, ValueError, SyntaxError, Image.DecompressionBombError:
        return False
    return any(colour == (0, 0, 0) for _, colour in colours or ())
