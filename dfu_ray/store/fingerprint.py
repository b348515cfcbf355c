"""A hash of any Python object by its content, so that an edit to the user's code is never answered from the store."""

import site
import sys
import sysconfig
import types
import uuid
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from dfu_ray.store.files import digest, file_digest

_INSTALLED = (*sysconfig.get_paths().values(), *site.getsitepackages(), site.getusersitepackages())
_LIBRARY_FOLDERS = (*{one for one in _INSTALLED if "python" in one.casefold()}, str(Path(__file__).parents[1]))
_CLASS_PLUMBING = {
    "__dict__",
    "__weakref__",
    "__module__",
    "__firstlineno__",
    "__slotnames__",
    "_abc_impl",
    "__annotations__",
    "__annotate_func__",
    "__annotations_cache__",
}


def is_users_own(module: str | None) -> bool:
    """Whether it is a script, a notebook, or a module that is not installed and so may be missing on a worker."""
    found = sys.modules.get(module or "builtins")
    if module == "__main__" or found is None:
        return True
    return not str(getattr(found, "__file__", None) or _LIBRARY_FOLDERS[0]).startswith(_LIBRARY_FOLDERS)


@cache
def _release(module: str | None) -> list[Any]:
    found, top = (sys.modules.get(name) for name in (module or "", (module or "").partition(".")[0]))
    file = Path(getattr(found, "__file__", None) or "")
    return [module, str(getattr(top, "__version__", "")), file.suffix == ".py" and file_digest(file)]


def _names_in(code: types.CodeType) -> set[str]:
    return {*code.co_names}.union(*(_names_in(one) for one in code.co_consts if isinstance(one, types.CodeType)))


class _Walk:
    def __init__(self) -> None:
        #: By id: the object, which keeps that id its own, and its hash once that is known.
        self.seen: dict[int, tuple[Any, str]] = {}
        #: The user's own modules that were met.
        self.modules: set[str] = set()

    def _code(self, thing: Any) -> Any:
        if not is_users_own(thing.__module__):
            return [thing.__qualname__, _release(thing.__module__), self.content(getattr(thing, "__closure__", None))]
        self.modules.add(thing.__module__)
        if isinstance(thing, type):
            members = {name: one for name, one in vars(thing).items() if name not in _CLASS_PLUMBING}
            own = {name: one for name, one in members.items() if not type(one).__module__.startswith("sklearn.utils")}
            return self.content([thing.__qualname__, thing.__bases__, own])
        used = {name: thing.__globals__[name] for name in _names_in(thing.__code__) & thing.__globals__.keys()}
        return self.content([thing.__code__, thing.__defaults__, thing.__kwdefaults__, thing.__closure__, used])

    def _parts(self, thing: Any) -> Any:
        """What stands for an object that is neither code nor a container."""
        match thing:
            case types.CodeType():
                return [thing.co_code, thing.co_consts, thing.co_names]
            case types.CellType():
                return thing.cell_contents
            case types.MethodType():
                return [thing.__func__, thing.__self__]
            case staticmethod() | classmethod():
                return thing.__func__
            case property():
                return [thing.fget, thing.fset]
            case BaseModel():
                return dict(thing)
            case types.ModuleType() if is_users_own(thing.__name__):
                self.modules.add(thing.__name__)
                return {name: one for name, one in vars(thing).items() if not name.startswith("__")}
            case types.ModuleType():
                return _release(thing.__name__)
        if type(thing).__module__.startswith("torch") and hasattr(thing, "detach"):
            return thing.detach().cpu().double().numpy()
        with suppress(Exception):  # An object that cannot be taken apart raises whatever it likes.
            parts = thing.__reduce_ex__(4)
            return parts if isinstance(parts, str) else [*parts[:3], *(list(one or ()) for one in parts[3:5])]
        return uuid.uuid4().hex

    def content(self, thing: Any) -> Any:
        if thing is None or isinstance(thing, str | int | float):
            return thing
        if isinstance(thing, bytes | Path | complex | types.EllipsisType | types.MemberDescriptorType):
            return digest(np.frombuffer(thing, np.uint8)) if isinstance(thing, bytes) else str(thing)
        if isinstance(thing, np.ndarray | np.generic):
            return self.content(thing.tolist()) if thing.dtype == object else np.asarray(thing)
        if isinstance(thing, list | tuple):
            return list(map(self.content, thing))
        if isinstance(thing, set | frozenset):
            return sorted(digest(self.content(one)) for one in thing)
        if id(thing) not in self.seen:
            self.seen[id(thing)] = thing, "itself"
            if isinstance(thing, Mapping):
                found = [[str(name), self.content(thing[name])] for name in sorted(thing, key=str)]
            else:
                found = (
                    self._code(thing)
                    if isinstance(thing, type | types.FunctionType)
                    else self.content(self._parts(thing))
                )
            self.seen[id(thing)] = thing, digest(found)
        return self.seen[id(thing)][1]


def fingerprint(thing: Any) -> str:
    """What cannot be hashed gets a random hash, and so is never taken for something stored."""
    return digest(_Walk().content(thing))


def own_modules(thing: Any) -> list[types.ModuleType]:
    """The user's own modules that an object's code needs."""
    (walk := _Walk()).content(thing)
    return [sys.modules[name] for name in sorted(walk.modules - {"__main__"}) if name in sys.modules]
