"""The placement, memory and cycles of one call on a simulated machine."""

import html
import json
import os
from typing import Any, NamedTuple

from . import _native
from ._lazy import lazy

_NOTEBOOK_HEIGHT_PIXELS = 720


class Cycles(NamedTuple):
    """A time in tile cycles, and the parts that add up to it."""

    total: int
    compute: int
    exchange: int
    sync: int
    host: int


class Memory(NamedTuple):
    """The memory of the fullest tile at its peak, in bytes. The last six parts add up to the first."""

    max_tile_bytes: int
    total_bytes: int
    """The sum of every tile's peak."""
    fullest_tile: int
    peak_step: int
    reserved: int
    vertex_state: int
    always_live: int
    other_variables: int
    temporaries: int
    exchange_code: int


class Profile:
    """What one call cost on a simulated machine. It prints as a summary, and a notebook shows its report.

    >>> import numpy as np, popsim
    >>> with popsim.simulate("mk2") as machine:
    ...     _ = popsim.sort(np.arange(5000, dtype=np.float32))
    >>> profile = machine.profiles[0]
    >>> profile.cycles.total == sum(profile.cycles[1:])
    True
    >>> profile.to_dict()["target"]["tiles_per_ipu"]
    1472
    """

    def __init__(self, native: _native.Profile) -> None:
        self._native = native

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Profile":
        """Reads a file that `save` or the command's `--profile` wrote."""
        return cls(_native.Profile.load(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the JSON that `popsim report`, `map`, `trace` and `diff` read, all of it or nothing."""
        self._native.save(path)

    @property
    def cycles(self) -> Cycles:
        return Cycles(*(self._fields["cycles"][part] for part in Cycles._fields))

    @property
    def device_cycles(self) -> int:
        """The cycles without the transfers to and from the host."""
        return int(self._fields["device_cycles"])

    @property
    def seconds(self) -> float:
        """How long the cycles take on the target."""
        return float(self.cycles.total / self._fields["target"]["clock_hz"])

    @property
    def memory(self) -> Memory:
        return Memory(*(self._fields["memory"][part] for part in Memory._fields))

    @property
    def fits(self) -> bool:
        """Whether every tile has the memory that it needs. If not, nothing ran, and there are no cycles."""
        return self._native.fits()

    @property
    def tiles_used(self) -> int:
        """The tiles that hold a variable or a vertex."""
        return int(self._fields["tiles_used"])

    @property
    def vertices(self) -> int:
        return int(self._fields["vertices"])

    @property
    def exchange_bytes(self) -> int:
        """The bytes that tiles received from other tiles."""
        return int(self._fields["exchange_bytes"])

    @property
    def host_bytes(self) -> int:
        """The bytes that went to or came from the host."""
        return int(self._fields["host_bytes"])

    def mapping(self) -> str:
        """Which tiles hold each variable, as text."""
        return self._native.mapping()

    def to_dict(self) -> dict[str, Any]:
        """All of it, with each tile, variable and step, as the file has it."""
        return dict(json.loads(self._native.to_json()))

    def to_html(self, title: str = "profile") -> str:
        """The report: one page of pictures that needs no other file and no network."""
        return self._native.to_html(title)

    @lazy
    def _fields(self) -> dict[str, Any]:
        """The totals. The lists can run to megabytes as Python's objects, so they are not kept."""
        lists = ("tiles", "variables", "steps", "loops", "traffic")
        return {key: value for key, value in self.to_dict().items() if key not in lists}

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and script apart from the notebook's.
        style = f"width: 100%; height: {_NOTEBOOK_HEIGHT_PIXELS}px; border: 0"
        frame = f'title="popsim report" sandbox="allow-scripts" style="{style}"'
        return f'<iframe {frame} srcdoc="{html.escape(self.to_html())}"></iframe>'

    def __str__(self) -> str:
        return self._native.summary()

    def __repr__(self) -> str:
        outcome = f"{self.cycles.total:,} cycles" if self.fits else "does not fit"
        return f"<Profile: {outcome}, {self.memory.max_tile_bytes:,} bytes on the fullest tile>"

    def __eq__(self, other: object) -> bool:
        return self._native == other._native if isinstance(other, Profile) else NotImplemented

    def __getstate__(self) -> str:
        return self._native.to_json()

    def __setstate__(self, state: str) -> None:
        self._native = _native.Profile.from_json(state)
