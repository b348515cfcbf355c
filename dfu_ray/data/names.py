"""What the names of files and folders say: of a train or test part, a mask, a patient, or an augmented copy."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import PurePosixPath

_PARTS = dict.fromkeys(("train", "training", "val", "valid", "validation"), "train")
_PARTS |= dict.fromkeys(("test", "testing", "holdout"), "test")
_FILLERS = {"data", "dataset", "set", "split", "images", "image", "imgs", "img", "photos", "files", "dir", "folder"}
_MASKS = {"mask", "masks", "seg", "segmentation", "segmentations", "gt", "groundtruth", "annotation", "annotations"}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME = r"(?:[_t -]+(?:at )?(?:\d{1,2}[.:_h-]\d\d[.:_m-]\d\d(?:[._-]\d{3})?|\d{6}(?:\d{3})?|wa\d{4})(?: ?[ap]m)?)?"
_DATE = re.compile(
    r"(?<!\d)(?:(?:19|20)\d\d[-_. ](?:0?\d|1[0-2])[-_. ][0-3]?\d|[0-3]?\d[-_. ][0-3]?\d[-_. ](?:19|20)\d\d"
    r"|[0-3]\d[-.][0-3]\d[-.]\d\d|(?:19|20)\d\d-[01]\d"
    rf"|[0-3]?\d[-_ ]?{_MONTH}[-_ ]?(?:19|20)\d\d|(?<![a-z]){_MONTH}[-_ ]?(?:[0-3]?\d,?[-_ ]+)?(?:19|20)\d\d"
    rf"|(?:19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d[0-5]\d(?:\d{{3}})?|1[3-9]\d{{8}}(?:\d{{3}})?){_TIME}(?!\d)"
)
_COMPACT_DATE = re.compile(rf"(?<!\d)(\d{{8}}|\d{{6}}){_TIME}(?!\d)")
_VISIT = re.compile(
    r"(?<![a-z])(?:(?:visit|week|wk|day|month|year|session|ses|timepoint|tp|follow[-_ ]?up|fu)[-_ ]?\d+"
    r"|\d+[-_ ]?(?:days|weeks|months)|baseline|follow[-_ ]?up|before|after|pre|post|initial|final)(?![a-z])"
)
_AUGMENTED = re.compile(
    r"(?<![a-z0-9])(?:aug(?:mented)?(?:_\d+(?=_.*\d))?|copy(?: of| ?\(?\d+\)?$)?|[hv]?flip(?:ped)?|mirror(?:ed)?"
    r"|rot(?:ated?)?(?:_-?\d+(?=_.*\d))?|zoom(?:ed)?|crop(?:ped)?|blur(?:red)?|nois[ey]|bright(?:ness)?|resized"
    r"|edited|scaled)\d*(?![a-z0-9])"
)
# Roboflow and Augmentor keep the source's whole name, ending and all, and add a hash.
_WRAPPED = re.compile(r"(?:.*_original_)?(.+?)[._](?:jpe?g|png|tiff?|bmp|webp|heic)[._].+")
_PATIENT = re.compile(
    r"(?<![a-z])(patient|pat|pt|pid|subject|subj|sub|participant|case|mrn)[-_ ]?(?:id|no)?[-_ ]?(\d+)"
)
_SIDES = {"left", "right", "l", "r", "foot", "feet"}
_RECURRING = 5


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


@lru_cache(4096)
def _plain_words(folder: str) -> list[str]:
    spaced = re.sub(r"(?i)(?<=[a-z])(set|data|images)$|\d+", r" \1", folder)
    return [word for word in words_of(spaced) if word not in _FILLERS]


def part_of(name: str) -> str | None:
    """train or test, for names such as `val`, `train_data` and `TestSet`."""
    words = _plain_words(name)
    return _PARTS.get(words[0]) if len(words) == 1 else None


def mentioned_part(name: str) -> str | None:
    """The same for names with further words, such as `DFU_train`. Only a pair of such names proves anything."""
    return next((_PARTS[word] for word in _plain_words(name) if word in _PARTS), None)


def is_filler(folder: str) -> bool:
    """Whether a folder's name says only that it holds pictures."""
    return folder.casefold() in _FILLERS


def is_mask_folder(folder: str) -> bool:
    words = set(words_of(folder)) - _FILLERS - _PARTS.keys()
    return bool(words) and words <= _MASKS | {"labels", "label", "ground", "truth"}


def without_mask_words(stem: str) -> list[str]:
    return [word for word in words_of(re.sub(r"(?i)(?<=\d)mask", "_mask", stem)) if word not in _MASKS]


def _date_of(digits: str) -> datetime | None:
    for form in ("%Y%m%d", "%d%m%Y", "%m%d%Y") if len(digits) == 8 else ("%y%m%d", "%d%m%y"):
        try:
            if 1990 <= (date := datetime.strptime(digits, form)).year < 2060:
                return date
        except ValueError:
            continue
    return None


def without_dates(texts: Sequence[str]) -> list[str]:
    """A record number can look like 20240105 by chance, so those are dates only if nearly all of their length are."""
    texts = [_DATE.sub("_", text) for text in texts]
    numbers, lengths = {match[1] for text in texts for match in _COMPACT_DATE.finditer(text)}, set()
    for length in (6, 8):
        dates = [_date_of(digits) for digits in numbers if len(digits) == length]
        months = {(date.year, date.month) for date in dates if date}
        if dates and dates.count(None) <= len(dates) / 10 and (length == 8 or len(months) > 2):
            lengths.add(length)
    return [_COMPACT_DATE.sub(lambda match: "_" if len(match[1]) in lengths else match[0], text) for text in texts]


@dataclass(frozen=True)
class Clue:
    """Who a name stands for. It is `explicit` if it says so, as `patient7` does."""

    identity: str | None = None
    explicit: bool = False


def _explicit(text: str) -> Clue | None:
    return Clue(match[1] + match[2], True) if (match := _PATIENT.search(text)) else None


def folder_clues(folders: Sequence[str]) -> list[Clue]:
    """What is left of each folder's name without dates, visits and sides."""
    distinct, clues = sorted(set(folders)), {}
    for folder, text in zip(distinct, without_dates([one.casefold() for one in distinct]), strict=True):
        words = words_of(rest := _VISIT.sub("_", text))
        whole = folder if rest == folder.casefold() else "_".join(words)
        clues[folder] = _explicit(text) or Clue(None if set(words) <= _SIDES | _FILLERS else whole)
    return [clues[folder] for folder in folders]


def _stem(path: str) -> str:
    return PurePosixPath(path).stem.casefold()


def originals(paths: Sequence[str]) -> list[tuple[str, bool]]:
    """For each file, its name without an augmenter's marks, and whether it had any."""
    found = []
    for stem in map(_stem, paths):
        bare = _AUGMENTED.sub("_", match[1] if (match := _WRAPPED.fullmatch(stem)) else stem)
        # A class may be called "zoom", and its files numbered; that leaves a number, which is harmless.
        found.append((bare, True) if bare != stem and words_of(bare) else (stem, False))
    # Any other mark is known by standing before other files' whole names.
    whole = {(PurePosixPath(path).parent, *words_of(stem)) for path, (stem, _) in zip(paths, found, strict=True)}
    cuts = {}
    for at, (path, (stem, _)) in enumerate(zip(paths, found, strict=True)):
        words, folder = words_of(stem), PurePosixPath(path).parent
        ends = (end for end in range(1, len(words)) if (folder, *words[end:]) in whole)
        if (end := next(ends, 0)) and words[0][0].isalpha() and not _PATIENT.match(stem):
            cuts[at] = tuple(words[:end]), "_".join(words[end:])
    recurring = Counter(mark for mark, _ in cuts.values())
    for at, (mark, rest) in cuts.items():
        if recurring[mark] >= _RECURRING or (not rest.isdigit() and "".join(mark).isalpha()):
            found[at] = rest, True
    return found


def name_clues(paths: Sequence[str], stems: Sequence[str]) -> list[Clue]:
    """A patient's number, or else the start of each name, up to its first word with a digit: `a7` in `a7_2.jpg`.

    A number that ends the name (`IMG_0001`) is only a counter, unless other names go on from it. Dates, visits, words
    that all the names share (`DFUC2021_`) and the names of a file's own folders identify nobody.
    """
    undated = without_dates(stems)
    names = [words_of(_VISIT.sub("_", text)) for text in undated]
    common = next((at for at, words in enumerate(zip(*names, strict=False)) if len(set(words)) > 1), 0)
    starts, continued = [], set()
    for path, stem, text, words in zip(paths, stems, undated, names, strict=True):
        folders = {word for word in words_of(path.rpartition("/")[0]) if not word.isdigit()}
        ids = (at for at in range(common, len(words)) if re.search(r"\d", words[at]) and words[at] not in folders)
        starts.append("_".join(words[: end + 1]) if (end := next(ids, -1)) >= 0 else "")
        dated = text != stem and (text.endswith("_") or not words[end].isdigit()) if end >= 0 else False
        if end >= 0 and (end + 1 < len(words) or dated or _VISIT.search(text)):
            continued.add(starts[-1])
    return [
        _explicit(text) or Clue(start if start in continued else None)
        for text, start in zip(undated, starts, strict=True)
    ]


def is_visit(folder: str) -> bool:
    rest, count = _VISIT.subn("", folder.casefold())
    return bool(count) and not words_of(rest)
