"""The results, as a Markdown table."""

from collections.abc import Iterable
from dataclasses import dataclass

from .measure import Timing

NAMES = ["workload", "fastest peer"]
FIGURES = ["peer ms", "host ms", "ratio", "mk2 ms", "ratio", "memcpy ms", "build + compile ms, host / mk2"]


@dataclass(frozen=True)
class Row:
    workload: str
    peer: str
    peer_seconds: float
    memcpy_seconds: float
    host: Timing | None
    """None where popsim failed or was wrong."""
    mk2: Timing | None

    def cells(self) -> list[str]:
        cells = [f"`{self.workload}`", self.peer, _milliseconds(self.peer_seconds)]
        for run in self.host, self.mk2:
            if run:
                cells += [_milliseconds(run.seconds), _figure(run.seconds / self.peer_seconds)]
            else:
                cells += ["FAILED", "-"]
        setup = [_milliseconds(run.setup_seconds) if run else "-" for run in (self.host, self.mk2)]
        return [*cells, _milliseconds(self.memcpy_seconds), " / ".join(setup)]


def markdown(rows: Iterable[Row]) -> str:
    rule = ["---"] * len(NAMES) + ["---:"] * len(FIGURES)
    return "\n".join(f"| {' | '.join(line)} |" for line in [NAMES + FIGURES, rule, *map(Row.cells, rows)])


def _milliseconds(seconds: float) -> str:
    return _figure(seconds * 1000)


def _figure(value: float) -> str:
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"
