"""A search's first trials. They are the same in every fold's search, which therefore share their fits."""

from dataclasses import dataclass
from itertools import chain, cycle, zip_longest

from dfu_ray.search.space import Settings, allows, choices_of, levels_of
from dfu_ray.spec import Space

_BANK_STARTS = 8


@dataclass(frozen=True)
class Origin:
    """Where a search starts. Selectors and bank sizes are first tried on the encoder `light`, where that is cheap."""

    space: Space
    settings: Settings
    light: str

    @classmethod
    def of(cls, space: Space, known: Settings, light: str) -> Origin:
        """With those of the `known` settings that the space allows, and its first encoder and head."""
        given = {name: value for name, value in known.items() if name in space and allows(space[name], value)}
        first = {name: choices_of(space, name)[0] for name in ("encoder", "head") if name in space}
        return cls(space, first | given, light if allows(space["encoder"], light) else first["encoder"])

    def _other_encoders(self) -> list[Settings]:
        return [{"encoder": one} for one in choices_of(self.space, "encoder") if one != self.settings["encoder"]]

    def _selectors(self) -> list[Settings]:
        others = [one for one in choices_of(self.space, "selector") if one != "none"]
        return [{"encoder": self.light, "selector": one} for one in others] * (self.settings.get("selector") == "none")

    def starts(self, heads: list[str]) -> list[Settings]:
        """Each head, then the first of them with each other encoder and with each selector."""
        each = [{"head": head} for head in heads]
        others = [one | each[0] for one in (*self._other_encoders(), *self._selectors())] if each else []
        return [self.settings | one for one in (*each, *others)]

    def bank_starts(self, heads: list[str]) -> list[Settings]:
        """The start, then trials that spread over the bank sizes, the poolings, the encoders and the selectors."""
        light, selectors = {"encoder": self.light}, self._selectors()
        encoders = [one for one in self._other_encoders() if one != light]
        back = encoders[:1] if self.light == self.settings["encoder"] else []
        places = [
            light,
            *selectors[:1],
            *(back or [{}]),
            *filter(None, chain(*zip_longest(encoders[len(back) :], selectors[1:]))),
        ]
        starts = [self.settings | {"head": head} for head in heads]
        for number, place, head in zip(range(1, _BANK_STARTS - len(heads) + 1), cycle(places), cycle(heads)):
            turned = {}
            for name in {f"{head}.bank_size", f"{head}.pooling"} & self.space.keys():
                levels = levels_of(self.space[name])
                first = levels.index(self.settings[name]) if self.settings.get(name) in levels else 0
                turned[name] = levels[(first - number) % len(levels)]
            if turned or place:
                starts.append(self.settings | {"head": head} | place | turned)
        return [one for at, one in enumerate(starts) if one not in starts[:at]]
