"""The comparison must notice a wrong answer, and show it."""

import unittest

import numpy as np

from compare.measure import Timing
from compare.table import Row
from compare.workload import Answer, Workload


class CompareTest(unittest.TestCase):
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
