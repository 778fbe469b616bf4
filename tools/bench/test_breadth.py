"""The breadth benchmark must draw what it says, notice a wrong answer, and let no failure hide in a mean."""

import contextlib
import io
import math
import time
import unittest
from collections import defaultdict
from dataclasses import replace
from itertools import product
from unittest import mock

import numpy as np

from compare import breadth
from compare.breadth import ctc, draw, functions, race, reductions, summary
from compare.breadth.case import Case, equal, rounding_judges
from compare.breadth.draw import Draw
from compare.breadth.race import Result
from compare.workload import Answer, Array, Call, Peer, Workload

IN_NUMPY = [function for function in functions.MATHEMATICAL if function.numpy]


def small_case(seed: int, kind: str, number: int = 0) -> Case:
    """One of the smallest sizes, whose reference needs nothing but NumPy."""
    with (
        mock.patch.object(draw, "MOST_ELEMENTS", 2 * draw.FEWEST_ELEMENTS),
        mock.patch.object(functions, "MATHEMATICAL", IN_NUMPY),
    ):
        return breadth.case(seed, kind, number)


def spoilt(answer: Answer) -> Answer:
    """With the last element of the first array far off."""
    first = np.array(answer[0])
    value = first.flat[-1]
    first.flat[-1] = 1000 + 2 * abs(value) if first.dtype.kind == "f" else value ^ True
    return [first, *answer[1:]]


class DrawTest(unittest.TestCase):
    def test_shapes_cover_the_stated_range(self) -> None:
        shapes = [Draw([seed]).shape() for seed in range(600)]
        self.assertEqual({len(shape) for shape in shapes}, {1, 2, 3, 4})
        decades, _ = np.histogram([math.log10(math.prod(shape)) for shape in shapes], [3.95, 5, 6, 7.05])
        self.assertEqual(decades.sum(), len(shapes))
        self.assertGreater(decades.min(), len(shapes) / 4)

    def test_patterns_are_what_they_are_called(self) -> None:
        for dtype in sorted(set(draw.NUMBERS)):
            arrays = {name: Draw([0]).array((500, 3), dtype, name, axis=0) for name in draw.PATTERNS}
            falls = {name: np.mean(x[1:] < x[:-1]) for name, x in arrays.items()}
            self.assertEqual({str(x.dtype) for x in arrays.values()}, {dtype})
            self.assertEqual(falls["sorted"], 0)
            self.assertTrue(0 < falls["nearly sorted"] < 0.03 and falls["normal"] > 0.4)
            self.assertTrue(np.all(arrays["reversed"][1:] <= arrays["reversed"][:-1]))
            self.assertLessEqual(len(np.unique(arrays["few distinct"])), 32)

    def test_an_exact_sum_down_long_columns_is_judged_right(self) -> None:
        tenths = np.full((100_000, 2), 0.1)
        with (
            mock.patch.object(Draw, "array", return_value=tenths),
            mock.patch.object(Draw, "order", return_value=draw.Order(fortran=False)),
        ):
            case = reductions._case(Draw([0]), reductions.ADD, "float64", tenths.shape, (0,))
        self.assertTrue(case.is_right([np.full((1, 2), math.fsum(tenths[:, 0]))]))
        self.assertFalse(case.is_right([tenths.cumsum(0)[-1:]]))

    def test_the_kinds_take_turns(self) -> None:
        self.assertEqual(breadth.deal(["b", "a"], 3), [("b", 0), ("b", 1), ("a", 0)])

    def test_a_case_follows_from_its_seed_and_number(self) -> None:
        def inputs(seed: int, number: int) -> list[Array]:
            return list(small_case(seed, "sort-keys", number).workload.inputs.values())

        self.assertTrue(equal(inputs(1, 0), inputs(1, 0)))
        self.assertFalse(equal(inputs(1, 0), inputs(2, 0)) or equal(inputs(1, 0), inputs(1, 1)))


class JudgeTest(unittest.TestCase):
    def test_numpy_passes_every_kind_and_a_spoilt_answer_does_not(self) -> None:
        for kind, seed in product(sorted(breadth.KINDS.keys() - {"nms-all"}), range(12)):
            with self.subTest(kind=kind, seed=seed):
                case = small_case(seed, kind)
                peers = [peer for peer in case.workload.peers if peer.name.startswith(("NumPy", "BLAS"))]
                # An unstable sort is another job, and NumPy adds float16 down a column in float16.
                loose = kind == "sort-pairs" or (kind.startswith("reduce") and "float16" in case.data)
                answers = [[np.array(part) for part in peer.prepare()()] for peer in peers]
                if not loose:
                    self.assertTrue(all(map(case.is_fair, answers)))
                for answer in answers:
                    self.assertFalse(case.is_fair(spoilt(answer)))
                    self.assertFalse(kind != "ctc-one" and case.is_right(spoilt(answer)))

    def test_popsim_is_held_to_its_type_and_its_precision(self) -> None:
        expected = np.array([1 / 3])
        is_right, is_fair = rounding_judges(expected, expected, np.dtype("f4"))
        self.assertTrue(is_right([expected.astype("f4")]))
        for answer in expected, (1.00001 * expected).astype("f4"):
            self.assertTrue(is_fair([answer]) and not is_right([answer]))
        self.assertFalse(is_fair([[np.nan]]) or is_fair([[1 / 3, 1 / 3]]))

    def test_a_beam_of_one_agrees_with_trying_every_candidate(self) -> None:
        differs_from_greedy = False
        for logits in np.random.default_rng(0).normal(0, 1.5, (40, 12, 6)):
            prefix: tuple[int, ...] = ()
            blank, label = 1.0, 0.0
            for frame in np.exp(logits):
                candidates: dict[tuple[int, ...], list[float]] = defaultdict(lambda: [0.0, 0.0])
                candidates[prefix] = [(blank + label) * frame[0], label * frame[prefix[-1]] if prefix else 0]
                for c in range(1, len(frame)):
                    candidates[(*prefix, c)][1] = (blank if prefix[-1:] == (c,) else blank + label) * frame[c]
                prefix, (blank, label) = max(candidates.items(), key=lambda item: sum(item[1]))
            self.assertEqual(ctc.beam_of_one(logits), list(prefix))
            path = logits.argmax(1)
            differs_from_greedy |= list(prefix) != list(path[(np.diff(path, prepend=0) != 0) & (path != 0)])
        self.assertTrue(differs_from_greedy)


class RaceTest(unittest.TestCase):
    def test_a_peer_with_another_answer_or_without_the_type_is_not_the_fastest(self) -> None:
        def lacking() -> Call:
            raise NotImplementedError("\"add\" not implemented for 'UInt32'")

        def slow() -> Answer:
            time.sleep(0.002)
            return [[1]]

        peers = [Peer("lacking", lacking), Peer("slow", lambda: slow), Peer("wrong", lambda: lambda: [[2]])]
        case = Case("", Workload("", {}, lambda _: [], peers), bool, lambda answer: answer == [[1]])
        with contextlib.redirect_stderr(io.StringIO()):
            self.assertEqual(race.fastest_peer(case)[0], "slow")

    def test_a_broken_peer_stops_the_race(self) -> None:
        def broken() -> Call:
            raise ValueError("shapes differ")

        case = Case("", Workload("", {}, lambda _: [], [Peer("broken", broken)]), bool, bool)
        self.assertRaises(ValueError, race.fastest_peer, case)

    def test_timing_waits_for_threads_that_spin(self) -> None:
        readings = iter([0.0, 1.0, 1.0, 2.0, 2.0, 2.0])
        with mock.patch.object(time, "process_time", lambda: next(readings)):
            race.wait_until_idle()
        self.assertEqual(list(readings), [])

    def test_the_summary_has_means_and_worst_cases_and_keeps_a_failure(self) -> None:
        quick = Result("a", 0, "sort keys.npy --values values.npy --axis 0", "data", "peer", 0.008, 0.001)
        slow = replace(quick, number=1, seconds=0.016)
        failed = replace(quick, kind="b", seconds=None)
        self.assertEqual(
            summary.kinds([quick, slow, failed]).splitlines()[2:],
            [
                "| `a` | `a/1` | 1 of 2 | 0.500 | 2.00 |",
                "| `b` | `b/0` | 0 of 1 | FAILED | FAILED |",
                "| all | `b/0` | 1 of 3 | FAILED | FAILED |",
            ],
        )
        self.assertIn(
            "| `a/0` | `sort --axis 0` | data | peer | 8.00 | 1.00 | 0.125 | - |", summary.cases([quick])
        )
