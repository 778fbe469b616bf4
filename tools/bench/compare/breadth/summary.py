"""The results as two Markdown tables: every case, then each kind and the whole."""

import math
import re
from collections.abc import Sequence
from itertools import groupby

from ..table import figure, lines, milliseconds
from .race import Result


def _ratio(ratio: float) -> str:
    return "FAILED" if math.isinf(ratio) else figure(ratio)


def _name(result: Result) -> str:
    return f"`{result.kind}/{result.number}`"


def cases(results: Sequence[Result]) -> str:
    rows = [
        [
            _name(result),
            "`" + re.sub(r"( --\w+)?( \w+\.npy)", "", result.command) + "`",
            result.data,
            result.peer,
            milliseconds(result.peer_seconds),
            "-" if result.seconds is None else milliseconds(result.seconds),
            _ratio(result.ratio),
            "-" if result.bare_seconds is None else figure(result.bare_seconds / result.peer_seconds),
        ]
        for result in results
    ]
    figures = ["peer ms", "host ms", "ratio", "bare loop's ratio"]
    return lines(["case", "job", "data", "fastest peer"], figures, rows)


def _totals(name: str, results: Sequence[Result]) -> list[str]:
    """A failure's ratio is infinite, so it spoils the mean and is the worst case."""
    mean = math.exp(sum(math.log(result.ratio) for result in results) / len(results))
    worst = max(results, key=lambda result: result.ratio)
    wins = sum(result.ratio < 1 for result in results)
    return [name, _name(worst), f"{wins} of {len(results)}", _ratio(mean), _ratio(worst.ratio)]


def kinds(results: Sequence[Result]) -> str:
    rows = [_totals(f"`{kind}`", list(group)) for kind, group in groupby(results, lambda r: r.kind)]
    figures = ["wins", "geometric mean", "worst ratio"]
    return lines(["kind", "worst case"], figures, [*rows, _totals("all", results)])
