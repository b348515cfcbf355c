"""The errors that users can mend, and the wording that their messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in the data, the settings or the machine. The message names the remedy."""


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not one of `known`, with the nearest right ones."""
    known = list(known)
    near = get_close_matches(name, known, n=3)
    hint = f"Did you mean {' or '.join(map(repr, near))}?" if near else f"Choose from {listed(known, 30)}."
    return InputError(f"Unknown {what} {name!r}. {hint}")


def listed(names: Iterable[object], most: int = 8) -> str:
    """Names joined with commas, cut short after `most`."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def refuse_all(headline: str, problems: list[str]) -> None:
    """Raise one error that names every problem, so that the user mends them in one go."""
    if problems:
        raise InputError("\n  ".join([headline, *problems]))
