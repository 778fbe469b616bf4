"""The comparison must notice a wrong answer, and show it."""

import unittest

import numpy as np

from compare.measure import Timing
from compare.speech import word_errors
from compare.table import Row
from compare.workload import Answer, Workload


class CompareTest(unittest.TestCase):
    def test_word_errors_are_the_fewest_edits(self) -> None:
        for said, heard, errors in [("abc", "abc", 0), ("abc", "bcd", 2), ("", "ab", 2), ("abc", "x", 3)]:
            self.assertEqual(word_errors(list(said), list(heard)), errors)

    def test_tolerance_covers_rounding_and_nothing_else(self) -> None:
        workload = Workload("", {}, lambda _: [], [], tolerance=1e-5)
        expected: Answer = [[1_000_000], [0.5, 0.5]]
        self.assertTrue(workload.agree([[1_000_000], [0.5, 0.500001]], expected))
        wrong: list[Answer] = [
            [[1_000_001], [0.5, 0.5]],
            [[1_000_000], [0.5, 0.501]],
            [[1_000_000], [0.5, np.nan]],
            [[1_000_000], [0.5]],
            [[1_000_000]],
        ]
        for answer in wrong:
            self.assertFalse(workload.agree(answer, expected), answer)

    def test_a_row_has_ratios_and_keeps_a_failure(self) -> None:
        row = Row("job", "peer", 0.4, 0.001, host=Timing(0.02, [], 0.0005), mk2=None)
        self.assertEqual(row.cells()[2:], ["400", "20.0", "0.0500", "FAILED", "-", "1.00", "0.500 / -"])
