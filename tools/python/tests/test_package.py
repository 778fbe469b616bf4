"""The installed package: its stubs, its examples, its manual, what it imports, and the command."""

import doctest
import importlib
import os
import pkgutil
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import popsim
import pytest
from support import (
    ARPA,
    BOXES,
    CLASSES,
    LOGITS,
    ROOT,
    SCORES,
    TOKENS,
    VOCAB,
    command,
    gaussian,
    save_classifier,
    yolo_head,
)


def test_the_stubs_match_the_native_module(tmp_path: Path) -> None:
    subprocess.run([sys.executable, "-m", "mypy.stubtest", "popsim._native"], cwd=tmp_path, check=True)


def test_the_docstrings_examples() -> None:
    names = [module.name for module in pkgutil.iter_modules(popsim.__path__, "popsim.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in ["popsim", *names]]
    assert sum(result.attempted for result in results) > 50
    assert not any(result.failed for result in results)


def test_the_manuals_examples(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    shutil.copy(VOCAB, tmp_path)
    shutil.copy(ARPA, tmp_path / "words.arpa")
    save_classifier(tmp_path / "model.onnx")
    monkeypatch.chdir(tmp_path)
    tokens = sorted(TOKENS, key=TOKENS.__getitem__)
    batch = np.stack([LOGITS, LOGITS])
    names = {"logits": LOGITS, "batch": batch, "emissions": batch, "lengths": [163, 80]}
    names |= {"labels": tokens, "tokens": tokens, "x": gaussian(4, 5, 6)}
    names |= {"boxes": BOXES, "scores": SCORES, "classes": CLASSES, "raw": yolo_head()}

    manual = (ROOT / "docs/python.md").read_text("utf-8")
    for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(example, names)
    assert (tmp_path / "sort.json").exists()


def test_it_imports_nothing_heavy() -> None:
    script = "import numpy, sys; old = set(sys.modules); import popsim; print(*set(sys.modules) - old)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    packages = {name.split(".")[0] for name in imported}
    assert packages - sys.stdlib_module_names == {"popsim"}
    assert "concurrent" not in packages


def test_the_commands_exit_status() -> None:
    assert command("--version").stdout == f"popsim {popsim.__version__}\n"

    failed = command("sort", "missing.npy", check=False)
    assert failed.returncode == 1
    assert failed.stderr.startswith("error: cannot read missing.npy")

    misused = subprocess.run([sys.executable, "-m", "popsim", "sort"], capture_output=True, text=True)
    assert misused.returncode == 2
    assert "Usage: popsim sort" in misused.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a named pipe and signals")
def test_ctrl_c_ends_the_command(tmp_path: Path) -> None:
    pipe = tmp_path / "keys.npy"
    os.mkfifo(pipe)
    words = [sys.executable, "-m", "popsim", "sort", str(pipe)]
    # A shell's background jobs ignore the signal, and so would their children.
    with subprocess.Popen(words, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        with pipe.open("wb"):  # It opens once the command is reading.
            process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
