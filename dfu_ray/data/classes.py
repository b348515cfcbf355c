"""Choosing, merging and ordering the classes, and telling which is the positive one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dfu_ray.data.dataset import Dataset
from dfu_ray.data.labels import commonest_spelling, spelling_in
from dfu_ray.errors import InputError, listed, unknown
from dfu_ray.spec import Reading

_NEGATIVE_WORDS = {
    *("0", "no", "non", "not", "none", "neg", "negative", "false", "absent", "without"),
    *("normal", "healthy", "control", "controls", "cg", "benign", "uninfected", "n"),
}


def _readings(classes: Sequence[str], name: str) -> Iterator[list[str]]:
    if own := spelling_in(classes, name):
        yield [own]
        return
    for at in (at for at, sign in enumerate(name) if sign == "+"):
        if first := spelling_in(classes, name[:at]):
            yield from ([first, *rest] for rest in _readings(classes, name[at + 1 :]))


def _members_of(classes: Sequence[str], name: str) -> list[str]:
    """The class `name`, or else those that it joins with plus signs."""
    if not (readings := list(_readings(classes, name))):
        raise unknown(
            "class", next((one for one in name.split("+") if one and not spelling_in(classes, one)), name), classes
        )
    if len(readings) > 1:
        raise InputError(
            f"{name!r} can join {listed(readings[0])}, or {listed(readings[1])}. Rename one of those classes."
        )
    return readings[0]


def _merged(data: Dataset, names: Sequence[str]) -> tuple[Dataset, list[str]]:
    """With the classes joined that any of `names` joins; and the names as the data now spells them."""
    members = [_members_of(data.classes, name) for name in names]
    becomes: dict[str, str] = {}
    for own in members:
        for member in own:
            if becomes.setdefault(member, "+".join(own)) != "+".join(own):
                raise InputError(f"The class {member!r} is named twice, in {becomes[member]!r} and {'+'.join(own)!r}.")
    joined = {member: name for member, name in becomes.items() if member != name}
    data = replace(data.assign(label=data.samples["label"].replace(joined)), merged=data.merged | joined)
    return data, list(dict.fromkeys("+".join(own) for own in members))


def _ordered(data: Dataset, names: Sequence[str]) -> Dataset:
    """`names` may also join classes, or list the members of one that is joined."""
    data, order = _merged(data, [data.merged.get(spelling_in(list(data.merged), name) or "", name) for name in names])
    if lacking := [name for name in data.classes if name not in order]:
        raise InputError(f"--order lacks {listed(lacking)}. Give every class its place, or choose some with --classes.")
    return replace(data, order=tuple(order))


def _known(classes: Sequence[str], name: str) -> str:
    if (spelt := spelling_in(classes, name)) is None:
        raise unknown("class", name, classes)
    return spelt


def _guess_positive(data: Dataset) -> str:
    """The class whose name does not say that it is negative; failing that, the rarer."""
    ill = [name for name in data.classes if not _NEGATIVE_WORDS & set(re.findall(r"[a-z]+|\d+", name.casefold()))]
    counts = data.samples["label"].value_counts()
    return ill[0] if len(ill) == 1 else min(data.classes, key=counts.get)


def keep_labelled(data: Dataset, reading: Reading) -> Dataset:
    """The samples of the chosen classes, each class under one spelling, with the positive class set."""
    data = data.assign(label=commonest_spelling(data.samples["label"]))
    data = data.without(data.samples["label"].isna(), "no label")
    if reading.classes:
        data, chosen = _merged(data, reading.classes)
        data = data.without(~data.samples["label"].isin(chosen), "not among --classes")
    if reading.order:
        data = replace(data := _ordered(data, reading.order), positive=data.classes[-1])
    positive = _known(data.classes, reading.positive) if reading.positive else data.positive
    if len(data.classes) != 2:
        if reading.positive:
            raise InputError(f"--positive needs two classes, and there are {len(data.classes)}. Choose with --classes.")
        return replace(data, positive=None)
    return replace(data, positive=positive if positive in data.classes else _guess_positive(data))
