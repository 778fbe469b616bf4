"""Bare loops: each does only a part of a job that any exact method has, and so shows a limit.

They are compiled by Numba for this processor. Each returns a number that depends on all its work, so that
none of that can be optimised away.
"""

import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

from .workload import Array, Call, Peer

READ_PIECE = 4096
"""The words that a thread reads from each of its streams before it moves on."""

RADIX_BITS = 11
"""Three passes of this many bits sort a 32-bit key."""


def _peer(name: str, loop_for: Callable[[Any], Callable[..., object]], *arguments: object) -> Peer:
    """`loop_for` gets the `numba` module. The loop runs on one thread or on all, whichever is faster."""

    def prepare() -> Call:
        import numba

        def compiled(parallel: bool) -> Call:
            # Sums may be reordered, as vectors need, but no multiply-add is fused, as in popsim's search.
            kernel = numba.njit(parallel=parallel, fastmath={"reassoc", "nnan", "nsz"})(loop_for(numba))
            return lambda: [kernel(*arguments)]

        return min(map(compiled, [False, True]), key=lambda call: min(timeit.repeat(call, number=1)))

    return Peer(f"bare loop: {name}", prepare, exact=False)


def read(array: Array) -> Peer:
    """Loads every word once, in four streams, which memory serves faster than one."""
    words = array.reshape(-1).view(np.uint32)
    streams = words[: words.size - words.size % (4 * READ_PIECE)].reshape(4, -1, READ_PIECE)

    def loop_for(numba: Any) -> Callable[..., object]:
        def loop(streams: Array) -> int:
            total = 0
            for piece in numba.prange(streams.shape[1]):
                a, b, c, d = streams[0, piece], streams[1, piece], streams[2, piece], streams[3, piece]
                bits = np.uint32(0)
                for i in range(READ_PIECE):
                    bits = np.uint32(bits ^ a[i] ^ b[i] ^ c[i] ^ d[i])
                total += int(bits)
            return total

        return loop

    return _peer("one read", loop_for, streams)


def read_and_write(a: Array, b: Array) -> Peer:
    """Loads every word of two arrays and stores a third, with one instruction between."""

    def loop_for(numba: Any) -> Callable[..., object]:
        def loop(a: Array, b: Array, out: Array) -> object:
            for i in numba.prange(out.size):
                out[i] = a[i] ^ b[i]
            return out[0]

        return loop

    words = a.view(np.uint32), b.view(np.uint32)
    return _peer("two reads and a write", loop_for, *words, np.empty_like(words[0]))


def exponentials(logits: Array) -> Peer:
    """Sums an exponential of every number, to float32's precision. No frame's maximum is looked for."""
    log2_e, ln_2_high, ln_2_low, one = np.array([1.442695, 355 / 512, -2.1219444e-4, 1], np.float32)
    c2, c3, c4, c5, c6, c7 = np.array([1 / 2, 1 / 6, 1 / 24, 1 / 120, 1 / 720, 1 / 5040], np.float32)
    flat = logits.reshape(-1)
    pieces = flat[: flat.size - flat.size % 1024].reshape(-1, 1024)

    def loop_for(numba: Any) -> Callable[..., object]:
        def loop(pieces: Array) -> float:
            total = 0.0
            for piece in numba.prange(len(pieces)):
                part = np.float32(0)
                for i in range(pieces.shape[1]):
                    x = pieces[piece, i]
                    n = np.rint(x * log2_e)
                    r = x - n * ln_2_high - n * ln_2_low
                    r2 = r * r
                    fraction = r + r2 * (c2 + c3 * r + r2 * (c4 + c5 * r + r2 * (c6 + c7 * r)))
                    part += (one + fraction) * np.int32((np.int32(n) + 127) << 23).view(np.float32)
                total += float(part)
            return total

        return loop

    return _peer("an exponential of each", loop_for, pieces)


def radix_passes(keys: Array, shares: int) -> Peer:
    """The three passes of a radix sort of 8-byte records, on shares that are never merged."""
    words = keys.view(np.uint32).astype(np.uint64).reshape(shares, -1)
    buffers = np.empty((2, *words.shape), np.uint64)
    mask = np.uint64(2**RADIX_BITS - 1)

    def loop_for(numba: Any) -> Callable[..., object]:
        def loop(words: Array, buffers: Array) -> object:
            for share in numba.prange(len(words)):
                source = words[share]
                for number in range(3):
                    shift, target = np.uint64(number * RADIX_BITS), buffers[number % 2, share]
                    places = np.zeros(2**RADIX_BITS + 1, np.uint32)
                    for word in source:
                        places[(word >> shift & mask) + np.uint64(1)] += 1
                    for digit in range(2**RADIX_BITS):
                        places[digit + 1] += places[digit]
                    for word in source:
                        target[places[word >> shift & mask]] = word
                        places[word >> shift & mask] += 1
                    source = target
            return buffers[0, 0, 0]

        return loop

    return _peer("three radix passes", loop_for, words, buffers)
