"""Threads, `fork`, Ctrl-C, and arrays that change during a call."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import popsim
import pytest
from support import ARPA, BOXES, LOGITS, PATIENCE_SECONDS, SCORES, VOCAB, assert_same, gaussian, yolo_head

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
needs_unix = pytest.mark.skipif(sys.platform == "win32", reason="it needs fork and signals")

KEYS = gaussian(300_000)
DECODER = popsim.CtcDecoder(VOCAB, lm=ARPA)


def some_calls(seed: int = 0) -> list[object]:
    frames = len(LOGITS) - seed
    return [
        popsim.sort(KEYS[seed:]).tobytes(),
        popsim.nms(BOXES[: 100 + seed], SCORES[: 100 + seed], 0.5).tolist(),
        DECODER.decode_batch([LOGITS[:frames]] * 4),
    ]


@contextmanager
def in_another_thread(action: Callable[[], object]) -> Iterator[None]:
    """Does something over and over while the block runs."""
    is_done = threading.Event()

    def repeat() -> None:
        while not is_done.is_set():
            action()

    with ThreadPoolExecutor(1) as thread:
        repeating = thread.submit(repeat)
        try:
            yield
        finally:
            is_done.set()
        repeating.result()


def assert_passes_after_fork(check: Callable[[], None]) -> None:
    """It also turns a crash or a hang into a failure of this one test."""
    child = multiprocessing.get_context("fork").Process(target=check)
    child.start()
    child.join(PATIENCE_SECONDS)
    exit_code = child.exitcode
    child.kill()
    assert exit_code == 0


def press_ctrl_c_soon() -> None:
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()


def test_many_threads_at_once() -> None:
    seeds = list(range(8)) * 3
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(some_calls, seeds)) == [some_calls(seed) for seed in seeds]


def test_no_result_depends_on_the_threads() -> None:
    threads = popsim.get_num_threads()
    expected = some_calls()
    try:
        for count in 1, 5:
            popsim.set_num_threads(count)
            assert some_calls() == expected
    finally:
        popsim.set_num_threads(threads)


@needs_unix
def test_fork_with_warm_helpers_and_with_a_call_in_flight() -> None:
    expected = some_calls()

    def check() -> None:
        assert some_calls() == expected

    assert_passes_after_fork(check)
    with in_another_thread(some_calls):
        for _ in range(10):
            assert_passes_after_fork(check)


def endless_search() -> None:
    """Nearly flat frames leave nothing to prune, so it would take many minutes."""
    frames = np.broadcast_to(gaussian(4000, 300) / 100, (256, 4000, 300))
    popsim.CtcDecoder(None, blank=0, beam_width=2000, times=False).decode_batch(frames)


def endless_suppression() -> None:
    """Every pick decays every other box."""
    boxes = np.tile(np.array([0, 0, 9, 9], "f4"), (1_000_000, 1)) + gaussian(1_000_000, 4)
    popsim.suppress(boxes, np.abs(gaussian(1_000_000)), sigma=1e9)


def endless_stream() -> None:
    frames = np.broadcast_to(gaussian(300) / 100, (100_000_000, 300))
    popsim.CtcDecoder(None, blank=0).stream().feed(frames)


def assert_ctrl_c_stops(call: Callable[[], object]) -> None:
    """The timer's thread needs the GIL, so this also shows that the call has released it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    press_ctrl_c_soon()
    with pytest.raises(KeyboardInterrupt):
        call()
    assert_same(popsim.sort(KEYS), np.sort(KEYS))


@needs_unix
@pytest.mark.parametrize("call", [endless_search, endless_suppression, endless_stream])
def test_ctrl_c_stops_a_call(call: Callable[[], None]) -> None:
    assert_passes_after_fork(lambda: assert_ctrl_c_stops(call))


@needs_unix
def test_ctrl_c_stops_the_wait_for_a_model(tmp_path: Path) -> None:
    os.mkfifo(tmp_path / "pipe")
    assert_passes_after_fork(lambda: assert_ctrl_c_stops(lambda: popsim.LanguageModel(tmp_path / "pipe")))


@needs_unix
def test_the_thread_that_forked_hears_ctrl_c_in_the_child() -> None:
    def fork() -> None:
        popsim.sort(KEYS)
        child = os.fork()
        if child == 0:
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(PATIENCE_SECONDS)
                assert_ctrl_c_stops(endless_suppression)
                os._exit(0)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0

    with ThreadPoolExecutor(1) as thread:
        forking = thread.submit(fork)
        while not forking.done():
            popsim.sort(KEYS)
        forking.result()


@needs_unix
def test_calls_survive_a_ctrl_c_that_raises_nothing() -> None:
    def check() -> None:
        heard: list[int] = []
        signal.signal(signal.SIGINT, lambda number, _: heard.append(number))
        expected = some_calls()

        def others_are_not_stopped() -> None:
            assert some_calls() == expected

        with in_another_thread(others_are_not_stopped):
            for presses in range(3):
                press_ctrl_c_soon()
                while len(heard) == presses:
                    assert some_calls() == expected

    assert_passes_after_fork(check)


@needs_unix
def test_a_borrowed_array_cannot_be_resized() -> None:
    def check() -> None:
        x = np.zeros(1_000_000, "f4")
        # The array is free to move between calls, so this ends only when a call has refused it.
        with in_another_thread(lambda: popsim.sort(x)), pytest.raises(ValueError, match="cannot resize"):
            while True:
                x.resize(3_000_000 - x.size, refcheck=False)

    assert_passes_after_fork(check)


@needs_unix
def test_writing_to_a_borrowed_array_spoils_only_the_answer() -> None:
    rng = np.random.default_rng(0)
    keys, logits, head = gaussian(200_000), np.tile(LOGITS, (8, 1)), yolo_head(batch=8)
    boxes, scores, classes = BOXES.copy(), SCORES.copy(), np.zeros(len(SCORES), "i4")
    arrays = [keys, logits, head, boxes, scores, classes]
    originals = [x.copy() for x in arrays]
    noises = [np.frombuffer(rng.bytes(x.nbytes), x.dtype).reshape(x.shape) for x in arrays]

    def scribble() -> None:
        for x, original, noise in zip(arrays, originals, noises, strict=True):
            for source in noise, original[::-1], original:
                np.copyto(x, source)

    calls: list[Callable[[], object]] = [
        lambda: popsim.sort(keys),
        lambda: popsim.argsort(keys.view("u1")),
        lambda: popsim.topk(keys, 100),
        lambda: popsim.reduce(keys, "log-add"),
        lambda: popsim.evaluate("sin(_1) + _2 // 7", keys, keys.view("i4")),
        lambda: popsim.batched_nms(boxes, scores, classes, 0.5),
        lambda: popsim.suppress(boxes, scores, classes, class_thresholds=[0.1]),
        lambda: popsim.detect(head, "yolov8"),
        lambda: DECODER.decode(logits).words,
        lambda: DECODER.align(logits, "the boat").words,
    ]

    def check() -> None:
        expected = some_calls()
        sys.setswitchinterval(1e-4)
        with in_another_thread(scribble):
            for call in calls * 30:
                with suppress(ValueError):
                    call()
        assert some_calls() == expected

    assert_passes_after_fork(check)
