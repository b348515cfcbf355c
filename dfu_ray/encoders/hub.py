"""Fetching a model's files from huggingface.co."""

from contextlib import suppress
from pathlib import Path

from huggingface_hub import hf_hub_download, model_info, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError

from dfu_ray.encoders.weights import WeightsUnavailable


def _gated(repository: str, licence: str | None) -> str:
    with suppress(Exception):  # The message is of use without the licence's name too.
        card = None if licence else model_info(repository).card_data
        licence = licence or (card.get("license_name") or card.get("license") if card else None)
    return (
        f"{repository} is a gated model. Accept its licence{f' ({licence})' if licence else ''} at "
        f"https://huggingface.co/{repository}, log in with `hf auth login`, and run again."
    )


def download(model: str, repository: str, filenames: list[str], licence: str | None = None) -> Path:
    """The first of `filenames` that the repository has. A file that is already here needs no connection."""
    repository, _, revision = repository.partition("@")
    first: Exception | None = None
    for attempt in (try_to_load_from_cache, hf_hub_download):
        for filename in filenames:
            try:
                if isinstance(found := attempt(repository, filename, revision=revision or None), str):
                    return Path(found)
            except GatedRepoError:
                raise WeightsUnavailable(_gated(repository, licence)) from None
            except Exception as error:  # The hub's client raises its own errors, its HTTP library's and the system's.
                first = first or error
    raise WeightsUnavailable(
        f"The weights of {model} cannot be downloaded ({type(first).__name__}). Check the name and the connection to "
        f"huggingface.co, choose other --encoders, or give a file as {model}=PATH."
    )
