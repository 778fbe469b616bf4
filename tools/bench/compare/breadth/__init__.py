"""The breadth benchmark: jobs drawn from a seed, so that popsim cannot be tuned to them one by one."""

import zlib
from collections.abc import Callable, Sequence
from itertools import count as count_up
from itertools import islice

from . import ctc, expressions, nms, reductions, sorts, topk
from .case import Case
from .draw import Draw

KINDS: dict[str, Callable[[Draw], Case]] = {
    "expr-arithmetic": expressions.arithmetic,
    "expr-math": expressions.mathematical,
    "expr-half": expressions.half,
    "expr-divide": expressions.division_by_a_constant,
    "expr-outer": expressions.outer,
    "reduce-sum": reductions.float_sum,
    "reduce-integer": reductions.integer_sum,
    "reduce-short": reductions.short,
    "reduce-other": reductions.other,
    "reduce-log-add": reductions.log_add,
    "sort-keys": sorts.keys_alone,
    "sort-pairs": sorts.pairs,
    "topk-one": topk.one,
    "topk-many": topk.many,
    "nms-all": nms.keep_all,
    "ctc-one": ctc.width_one,
}

CASES_OF_A_KIND = 4
"""Unless a count is given."""


def deal(kinds: Sequence[str], count: int) -> list[tuple[str, int]]:
    """The kind and number of each case, kind by kind. The kinds take turns, so none outweighs another."""
    turns = ((kind, number) for number in count_up() for kind in kinds)
    return sorted(islice(turns, count), key=lambda turn: kinds.index(turn[0]))


def case(seed: int, kind: str, number: int) -> Case:
    """It depends on nothing else, so one kind can be run again alone and meet the same cases."""
    return KINDS[kind](Draw([seed, zlib.crc32(kind.encode()), number]))
