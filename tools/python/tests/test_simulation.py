"""Targets, profiles and sweeps."""

import html
import multiprocessing
import pickle
import runpy
import sys
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import popsim
import pytest
from support import ARPA, BOXES, LOGITS, ROOT, SCORES, VOCAB, assert_same, command, gaussian

KEYS = gaussian(200_000)
TOO_SMALL = popsim.Target("mk2", tiles_per_ipu=1)
TARGETS: list[popsim.Target | str] = [popsim.Target("mk2", tiles_per_ipu=16), TOO_SMALL, "mk1"]


def test_a_profile_is_the_commands(tmp_path: Path) -> None:
    with popsim.simulate(popsim.Target("mk2", tiles_per_ipu=64)) as machine:
        assert_same(popsim.sort(KEYS), np.sort(KEYS))
    popsim.sort(KEYS)
    (profile,) = machine.profiles

    np.save(tmp_path / "keys.npy", KEYS)
    command("sort", tmp_path / "keys.npy", "--tiles", 64, "--profile", tmp_path / "theirs.json")
    profile.save(tmp_path / "ours.json")
    assert (tmp_path / "ours.json").read_bytes() == (tmp_path / "theirs.json").read_bytes()
    assert popsim.Profile.load(tmp_path / "theirs.json") == profile == pickle.loads(pickle.dumps(profile))

    assert profile.cycles._asdict() == profile.to_dict()["cycles"]
    assert profile.memory._asdict() == profile.to_dict()["memory"]
    assert profile.seconds == profile.cycles.total / machine.target.clock_hz
    assert profile.host_bytes == 2 * KEYS.nbytes
    assert "keys: float32[200000]" in profile.mapping()
    assert f"{profile.cycles.total:,}" in str(profile)

    command("report", tmp_path / "ours.json", "-o", tmp_path / "report.html")
    assert profile.to_html("ours") == (tmp_path / "report.html").read_text("utf-8")
    assert html.unescape(profile._repr_html_().split('srcdoc="')[1].split('"')[0]) == profile.to_html()


def test_every_kind_of_call_gives_the_same_bits_and_a_profile() -> None:
    decoder = popsim.CtcDecoder(VOCAB, lm=ARPA, beam_width=4)

    def calls() -> list[object]:
        stream = decoder.stream()
        stream.feed(LOGITS[:40])
        kept = popsim.nms(BOXES[:200], SCORES[:200], 0.5).tolist()
        return [stream.finish(), decoder.decode(LOGITS[:40]), decoder.align(LOGITS[:40], "the"), kept]

    with popsim.simulate(popsim.Target("mk1", tiles_per_ipu=8), strict=True) as machine:
        simulated = calls()
    assert simulated == calls()
    assert [profile.cycles.total > 0 for profile in machine.profiles] == [True] * 4


def test_a_block_covers_only_its_own_thread_and_nests() -> None:
    with popsim.simulate("mk1") as outer, ThreadPoolExecutor(1) as thread:
        thread.submit(popsim.sort, [2, 1]).result()
        with popsim.simulate("bow") as inner:
            popsim.sort([2, 1])
        popsim.sort([2, 1])
    for machine in outer, inner:
        assert [profile.to_dict()["target"]["name"] for profile in machine.profiles] == [machine.target.name]


def test_a_call_that_does_not_fit_leaves_its_profile() -> None:
    with popsim.simulate(TOO_SMALL) as machine, pytest.raises(MemoryError, match="tile 0 needs") as raised:
        popsim.sort(KEYS)
    assert not machine.profiles[0].fits
    assert type(pickle.loads(pickle.dumps(raised.value))) is popsim.TileMemoryError


def test_targets(tmp_path: Path) -> None:
    (tmp_path / "chip.toml").write_text("base = 'mk1'\nworkers = 4")
    target = popsim.Target(tmp_path / "chip.toml", ipus=np.int64(2))  # type: ignore[arg-type]
    assert repr(target) == "Target('mk1', ipus=2, workers=4)"
    assert {target, pickle.loads(pickle.dumps(target))} == {popsim.Target("mk1", workers=4, ipus=2)}
    with pytest.raises(AttributeError):
        target.workers = 5  # type: ignore[attr-defined]


def test_a_sweep_adds_up_each_targets_calls(capsys: pytest.CaptureFixture[str]) -> None:
    def job() -> None:
        popsim.sort(KEYS)
        popsim.reduce(KEYS, "add")

    rows = popsim.sweep(job, iter(TARGETS), progress=True)
    assert capsys.readouterr().err.endswith("] 3/3\n")
    assert [row["target"] for row in rows] == TARGETS

    with popsim.simulate(TARGETS[0]) as machine:
        job()
    assert rows[0]["cycles"] == sum(profile.cycles.total for profile in machine.profiles)
    assert rows[0]["device_cycles"] == sum(each.cycles.total - each.cycles.host for each in machine.profiles)
    assert rows[0]["max_tile_bytes"] == machine.profiles[0].memory.max_tile_bytes
    assert rows[0]["error"] is None
    assert rows[1]["cycles"] is None
    assert rows[1]["max_tile_bytes"] > TOO_SMALL.bytes_per_tile
    assert "memory" in str(rows[1]["error"])


@pytest.fixture(params=["threads", "processes", "dask"])
def executor(request: pytest.FixtureRequest) -> Iterator[Executor]:
    if request.param == "dask":
        distributed = pytest.importorskip("distributed")
        options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
            yield client.get_executor()
    elif request.param == "processes":
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
            yield processes
    else:
        with ThreadPoolExecutor(3) as threads:
            yield threads


def test_a_sweep_is_the_same_on_any_executor(executor: Executor) -> None:
    reports: list[tuple[int, int]] = []
    for job in partial(popsim.sort, KEYS), partial(popsim.CtcDecoder(VOCAB, lm=ARPA).decode, LOGITS[:30]):
        rows = popsim.sweep(job, TARGETS, executor, progress=lambda *report: reports.append(report))
        assert rows == popsim.sweep(job, TARGETS, progress=False)
    assert reports == [(0, 3), (1, 3), (2, 3), (3, 3)] * 2

    with pytest.raises(ValueError, match="axis 5"):
        popsim.sweep(partial(popsim.sort, KEYS, axis=5), TARGETS, executor)


def test_the_example_draws_its_picture(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(sys, "argv", ["sweep.py", str(tmp_path / "sweep.svg")])
    runpy.run_path(str(ROOT / "tools/python/examples/sweep.py"), run_name="__main__")
    assert "million cycles" in (tmp_path / "sweep.svg").read_text("utf-8")
