"""What computes a result, beside its inputs: the code and the libraries. It is part of every stored result's key."""

from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from dfu_ray.store.files import digest, file_digest

_PACKAGE = Path(__file__).parents[1]


@cache
def code_digest(*parts: str) -> str:
    """A hash of the package's files at or below these paths."""
    files = [file for part in parts for file in sorted([_PACKAGE / part, *(_PACKAGE / part).rglob("*")])]
    return digest([file_digest(file) for file in files if file.suffix in (".py", ".html", ".csv")])


@cache
def _version(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:
        return None


def versions(*libraries: str) -> dict[str, str | None]:
    return {library: _version(library) for library in libraries}


#: All that compute a study's figures.
LIBRARIES = (
    "torch",
    "timm",
    "scikit-learn",
    "imbalanced-learn",
    "numpy",
    "scipy",
    "pandas",
    "pillow",
    "onnxruntime",
    "optuna",
    "ray",
)


@cache
def fitting_context() -> str:
    code = code_digest("fitting", "heads", "selectors", "training.py")
    return digest(code, versions("torch", "scikit-learn", "imbalanced-learn", "numpy", "scipy", "skops"))


@cache
def encoding_context() -> str:
    parts = ("embedding", "network", "building", "blocks", "function", "int8", "quantising", "reducing")
    code = code_digest("data/images.py", "data/feet.py", *(f"encoders/{name}.py" for name in parts))
    return digest(code, versions("torch", "timm", "pillow", "onnxruntime"))
