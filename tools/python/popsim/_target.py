"""The figures of a machine."""

import json
import numbers
import os
from typing import Any, TypeAlias

from . import _native

_LARGEST_FIGURE = 2**64 - 1


class Target:
    """A machine to simulate: a built-in one or a target file, with any of its figures changed.

    `base` is "mk1", "mk2", "bow", "host", the path of a TOML file, or another `Target`. The keywords are
    the keys of a target file, and each is then an attribute. A target never changes, and can be a key.

    >>> import popsim
    >>> small = popsim.Target("mk2", tiles_per_ipu=64, ipus=2)
    >>> small.num_tiles, small.workers
    (128, 6)
    >>> popsim.Target(small, clock_hz=2e9)
    Target('mk2', tiles_per_ipu=64, ipus=2, clock_hz=2000000000)
    """

    __slots__ = ("_figures",)
    _figures: dict[str, int | str]

    def __init__(self, base: "TargetLike" = "mk2", **figures: float | str) -> None:
        self._figures = base.figures if isinstance(base, Target) else json.loads(_native.read_target(base))
        for name, value in figures.items():
            if name not in self._figures:
                raise TypeError(f"a target has no figure {name!r}; it has {', '.join(self._figures)}")
            is_text = isinstance(self._figures[name], str)
            self._figures[name] = _text(name, value) if is_text else _whole(name, value)
        _native.check_target(json.dumps(self._figures))

    @property
    def figures(self) -> dict[str, int | str]:
        """Every figure, by name, in a new dict."""
        return dict(self._figures)

    @property
    def num_tiles(self) -> int:
        """The tiles of all chips."""
        return int(self.tiles_per_ipu * self.ipus)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._figures:
            raise AttributeError(f"a target has no figure {name!r}")
        return self._figures[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._figures]

    def __eq__(self, other: object) -> bool:
        return self._figures == other._figures if isinstance(other, Target) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(self._figures.values()))

    def __repr__(self) -> str:
        base = self.name if self.name in ("host", "mk1", "bow") else "mk2"
        usual = Target(base)._figures
        changes = [f"{name}={value!r}" for name, value in self._figures.items() if value != usual[name]]
        return f"Target({', '.join([repr(base), *changes])})"


TargetLike: TypeAlias = Target | str | os.PathLike[str]


def _text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, not {type(value).__name__}")
    return value


def _whole(name: str, value: object) -> int:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    number: Any = value
    if not 0 <= number <= _LARGEST_FIGURE or number != int(number):
        raise ValueError(f"{name} is {value}, and must be a whole number from 0 to 2**64 - 1")
    return int(number)
