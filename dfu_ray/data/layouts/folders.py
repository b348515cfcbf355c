"""Photographs in class folders, perhaps with train/ and test/ above them and patient folders below."""

from collections import Counter, defaultdict
from pathlib import Path

import pandas as pd

from dfu_ray.data import names
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.files import clean, name_within
from dfu_ray.data.images import is_flat, is_image
from dfu_ray.data.layouts.sidecar import with_sheets
from dfu_ray.data.source import Source
from dfu_ray.errors import listed

Folders = tuple[str, ...]
_FEWEST_PATIENTS = 3


def _masks(pictures: dict[Path, Folders]) -> list[Path]:
    """Files that are called masks, or lie in such a folder; and plain shapes that carry a picture's name."""
    stems = Counter((file.parent, *names.words_of(file.stem)) for file in pictures)
    in_mask_folder = {path: any(map(names.is_mask_folder, path)) for path in set(pictures.values())}

    def is_mask(file: Path) -> bool:
        own = file.parent, *names.words_of(file.stem)
        # Someone's initials may be GT, so such a word counts only beside a photograph's name, or on plain shapes.
        if (unmarked := (file.parent, *names.without_mask_words(file.stem))) != own:
            return unmarked in stems or is_flat(file)
        has_partner = stems[own] > 1 or any(own[:end] in stems for end in range(2, len(own)))
        return has_partner and file.suffix.lower() not in (".jpg", ".jpeg") and is_flat(file)

    masks = [file for file, path in pictures.items() if in_mask_folder[path] or is_mask(file)]
    # If all are called so, the word means something else.
    return masks if len(masks) < len(pictures) else []


def _part_folders(paths: set[Folders]) -> dict[str, str]:
    """The folders that stand for a train or a test part, at any level."""
    siblings = defaultdict(set)
    for path in paths:
        for depth, folder in enumerate(path):
            siblings[path[:depth]].add(folder)
    parts: dict[str, str] = {}
    for folders in siblings.values():
        mentioned = {folder: names.mentioned_part(folder) for folder in folders}
        paired = {"train", "test"} <= set(mentioned.values())
        parts |= {one: part for one in folders if (part := mentioned[one] if paired else names.part_of(one))}
    return parts


def _unwrapped(paths: list[Folders]) -> tuple[int, list[Folders]]:
    """An unpacked archive often wraps everything in one more folder."""
    depth = 0
    while all(len(path) > depth + 1 and path[depth] == paths[0][depth] for path in paths):
        depth += 1
    return depth, [path[depth:] for path in paths]


def _folders_of_classes(source: Source, paths: set[Folders]) -> list[str]:
    """Where the classes may be, if the top folders are not they: folders with a few named subfolders of pictures."""
    below = defaultdict(set)
    for path in (path for path in paths if len(path) > 1):
        below[path[:-1]].add(path[-1])
    return [str(source.root.joinpath(*path)) for path, folders in sorted(below.items()) if 1 < len(folders) <= 10]


def _labels(source: Source, paths: list[Folders]) -> pd.DataFrame:
    """Each picture's `label`, `folders` and any `part`."""
    parts, (depth, inner) = _part_folders(set(paths)), _unwrapped(paths)
    part_of = [next((parts[folder] for folder in reversed(path) if folder in parts), None) for path in inner]
    rest = [tuple(one for one in path if one not in parts and not names.is_filler(one)) for path in inner]
    rest = _unwrapped(rest)[1]
    if any(path and path[0] in parts for path in inner):
        # A folder that lies beside a part is no class either.
        rest = [path if part else () for path, part in zip(rest, part_of, strict=True)]
    hint = _folders_of_classes(source, {path for path in paths if len(path) > depth + 1})
    if hint:
        source.no_labels = f"Its folders are not classes. The classes seem to be in {listed(hint)}: give that folder."
    found = pd.DataFrame(
        {"label": [path[0] if path else None for path in rest], "folders": [path[1:] for path in rest]}
    )
    subfolders = found.groupby("label")["folders"].nunique()
    if hint and subfolders.min() == 1 and 1 < subfolders.max() < _FEWEST_PATIENTS and not any(part_of):
        text = "The top folders were read as classes. If the classes lie deeper, give their folder:"
        source.note("layout", text, names=listed(hint))
    return found.assign(part=part_of) if {"train", "test"} <= set(part_of) else found


def read(source: Source) -> Dataset | None:
    folder = source.folder
    within = {file: name_within(folder, file) for file in source.files if is_image(file)}
    if not within:
        return None
    pictures = {file: tuple(map(clean, name.split("/")[:-1])) for file, name in within.items()}
    source.skip_files(masks := _masks(pictures), "a mask, not a photograph")
    files = sorted(pictures.keys() - masks)
    source.use(files)
    samples = pd.DataFrame({"sample": [within[file] for file in files], "item": files})
    samples = samples.join(_labels(source, [pictures[file] for file in files]))
    layout = "class folders in train and test parts" if "part" in samples else "class folders"
    return with_sheets(source, Dataset("photographs", layout, samples))
