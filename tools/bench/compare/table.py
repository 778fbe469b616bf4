"""The results, as a Markdown table."""

from collections.abc import Iterable, Sequence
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
        cells = [f"`{self.workload}`", self.peer, milliseconds(self.peer_seconds)]
        for run in self.host, self.mk2:
            if run:
                cells += [milliseconds(run.seconds), figure(run.seconds / self.peer_seconds)]
            else:
                cells += ["FAILED", "-"]
        setup = [milliseconds(run.setup_seconds) if run else "-" for run in (self.host, self.mk2)]
        return [*cells, milliseconds(self.memcpy_seconds), " / ".join(setup)]


def markdown(rows: Iterable[Row]) -> str:
    return lines(NAMES, FIGURES, map(Row.cells, rows))


def lines(names: Sequence[str], figures: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table whose columns of names are aligned to the left, and whose figures to the right."""
    rule = ["---"] * len(names) + ["---:"] * len(figures)
    return "\n".join(f"| {' | '.join(line)} |" for line in [[*names, *figures], rule, *rows])


def milliseconds(seconds: float) -> str:
    return figure(seconds * 1000)


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"
