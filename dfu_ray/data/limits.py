"""The largest inputs that are read. `docs/data.md` states them."""

from dfu_ray.errors import InputError

PIXELS = 250_000_000
THERMOGRAM_PIXELS = 16_000_000
ROWS = 1_000_000
COLUMNS = 20_000
CELLS = 50_000_000
TABLE = ROWS, COLUMNS, CELLS
SHEET_BYTES = 500_000_000
CLASSES = 100
TUNED_PICTURES = 5_000


def within(count: int, limit: int, what: str, name: object) -> None:
    if count > limit:
        raise InputError(f"{name} has {count:,} {what}; the limit is {limit:,}.")
