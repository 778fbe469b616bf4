"""Sorting float32 keys. NumPy's vectorised quicksort is far ahead of every other library tried."""

from collections.abc import Callable

import numpy as np

from .. import bare
from ..parallel import CORES, alone_and_threaded, on_threads, shares
from ..workload import Answer, Array, Call, Peer, Workload, gaussian


def threaded_sort(buffer: Array, threads: int) -> Callable[[], None]:
    """Sorts `buffer` in place: partitions it into one range for each thread, then sorts those."""
    ranges = shares(buffer.size, threads)
    sort_ranges = on_threads(lambda part: buffer[part].sort(), ranges, threads)

    def sort() -> None:
        for part in ranges[:-1]:
            buffer[part.start :].partition(part.stop - part.start)
        sort_ranges()

    return sort


def _keys_only(keys: Array, numpy: Callable[[int], Call]) -> Workload:
    peers = alone_and_threaded("NumPy", numpy)
    return Workload("sort keys.npy", {"keys": keys}, lambda outputs: [outputs["keys"]], peers)


def rows(count: int, length: int) -> Workload:
    keys = gaussian(count, length)

    def numpy(threads: int) -> Call:
        result = np.empty_like(keys)

        def sort_share(share: slice) -> None:
            np.copyto(result[share], keys[share])
            result[share].sort(axis=1)

        sort_all = on_threads(sort_share, shares(count, threads), threads)

        def call() -> Answer:
            sort_all()
            return [result]

        return call

    return _keys_only(keys, numpy)


def long_row(length: int) -> Workload:
    keys = gaussian(length)

    def numpy(threads: int) -> Call:
        result = np.empty_like(keys)
        sort = threaded_sort(result, threads)

        def call() -> Answer:
            np.copyto(result, keys)
            sort()
            return [result]

        return call

    return _keys_only(keys, numpy)


def pairs(length: int) -> Workload:
    keys = gaussian(length)
    values = np.random.default_rng(1).permutation(length).astype(np.int32)

    def in_order(order: Array) -> Answer:
        return [np.take(keys, order), np.take(values, order)]

    def packed(threads: int) -> Call:
        """NumPy's stable sort is not vectorised, but a key above its position sorts stably as an int64."""
        words, positions = np.empty(length, np.int64), np.arange(length)
        sort = threaded_sort(words, threads)

        def call() -> Answer:
            bits = keys.view(np.int32)
            np.copyto(words, bits ^ ((bits >> 31) & np.iinfo(np.int32).max))
            np.bitwise_or(np.left_shift(words, 32, out=words), positions, out=words)
            sort()
            return in_order(np.bitwise_and(words, 2**32 - 1, out=words))

        return call

    peers = [
        Peer("NumPy, stable argsort", lambda: lambda: in_order(np.argsort(keys, stable=True))),
        *alone_and_threaded("NumPy on packed keys", packed),
        bare.radix_passes(keys[: length - length % CORES], CORES),
    ]
    command, inputs = "sort keys.npy --values values.npy", {"keys": keys, "values": values}
    return Workload(command, inputs, lambda outputs: [outputs["keys"], outputs["values"]], peers)
