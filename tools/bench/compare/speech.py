"""Prints word errors and times with a language model, beside those of ctc-beam-decoder."""

import argparse
import gzip
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from . import measure, table
from .parallel import on_processes
from .workload import Array, recorded

PEER_ALPHA = 0.5
PEER_BETA = -1.0
"""The peer's best weights for these recordings. popsim keeps its defaults."""

FRAMES_AN_HOUR = 180_000


@dataclass(frozen=True)
class Recordings:
    logits: list[Array]
    tokens: list[str]
    transcripts: list[str]
    hotwords: list[str]

    @staticmethod
    def load() -> "Recordings":
        arrays = recorded("librispeech")
        logits = np.split(arrays["logits"], np.cumsum(arrays["lengths"])[:-1])
        return Recordings(logits, *(arrays[name].tolist() for name in ("tokens", "transcripts", "hotwords")))

    def save(self, folder: Path) -> None:
        """Writes popsim's inputs: a padded batch, and the recordings end to end for an hour."""
        longest = max(map(len, self.logits))
        padded = [np.pad(entry, [(0, longest - len(entry)), (0, 0)]) for entry in self.logits]
        np.save(folder / "batch.npy", np.stack(padded))
        np.save(folder / "lengths.npy", [len(entry) for entry in self.logits])

        joined = np.concatenate(self.logits)
        times = round(FRAMES_AN_HOUR / len(joined))
        np.save(folder / "hour.npy", np.tile(joined, (times, 1)).astype("f2"))
        (folder / "hour.txt").write_text(" ".join(self.transcripts * times))
        (folder / "vocab.json").write_text(json.dumps(self.tokens))
        (folder / "hotwords.txt").write_text("\n".join(self.hotwords))

    def error_rate(self, texts: Sequence[str]) -> float:
        pairs = zip(self.transcripts, texts, strict=True)
        errors = sum(word_errors(said.split(), heard.split()) for said, heard in pairs)
        return errors / sum(len(said.split()) for said in self.transcripts)


def word_errors(said: Sequence[str], heard: Sequence[str]) -> int:
    """The fewest words to insert, delete or replace."""
    costs = list(range(len(heard) + 1))
    for word in said:
        diagonal = costs[0]
        costs[0] += 1
        for at, other in enumerate(heard, 1):
            replacing = diagonal + (word != other)
            diagonal = costs[at]
            costs[at] = min(replacing, costs[at] + 1, costs[at - 1] + 1)
    return costs[-1]


@dataclass(frozen=True)
class Decoding:
    texts: list[str]
    seconds: float


def decode_with_peer(recordings: Recordings, model: Path, width: int, folder: Path) -> Decoding:
    from ctc_beam_decoder import build_ctcdecoder

    arpa = (gzip.decompress(model.read_bytes()) if model.suffix == ".gz" else model.read_bytes()).decode()
    (folder / "plain.arpa").write_text(arpa)
    unigrams = arpa[arpa.index("\\1-grams:") : arpa.index("\\2-grams:")].splitlines()[1:]
    words = [line.split()[1] for line in unigrams if line.strip() and "<" not in line]
    decoder = build_ctcdecoder(recordings.tokens, str(folder / "plain.arpa"), words, PEER_ALPHA, PEER_BETA)

    log_probs = [x - np.logaddexp.reduce(x, axis=1, keepdims=True) for x in recordings.logits]
    longest_first = np.argsort([-len(x) for x in log_probs])

    def decode(turn: int) -> str:
        return str(decoder.decode(log_probs[longest_first[turn]], beam_width=width))

    call = on_processes(decode, len(log_probs))
    texts = call()
    return Decoding([texts[turn] for turn in np.argsort(longest_first)], measure.median_seconds(call))


def decode_with_popsim(binary: Path, flags: Sequence[str], folder: Path) -> Decoding:
    data = ["batch.npy", "--batch-first", "--lengths", "lengths.npy", "--vocab", "vocab.json"]
    command = [str(binary), "ctc", *data, *flags, "--repeat", "15", "--json"]
    results, timing = map(json.loads, subprocess.check_output(command, cwd=folder).splitlines())
    return Decoding([paths[0] for paths in results["texts"]], timing["run_s"])


def race(binary: Path, model: Path, recordings: Recordings, folder: Path) -> Iterator[list[str]]:
    def cells(decoding: Decoding) -> list[str]:
        return [f"{recordings.error_rate(decoding.texts):.1%}", table.milliseconds(decoding.seconds)]

    yield ["no model, width 16", *cells(decode_with_popsim(binary, [], folder)), "", "", ""]
    peers = {width: decode_with_peer(recordings, model, width, folder) for width in (16, 100)}
    for name, width, flags in [
        ("width 16", 16, []),
        ("width 16, hotwords", 16, ["--hotwords", "hotwords.txt"]),
        ("width 100, margin 10", 100, ["--margin", "10"]),
        ("width 100", 100, []),
        ("width 16, simulating `mk2`", 16, ["--target", "mk2"]),
    ]:
        ours = decode_with_popsim(binary, ["--lm", str(model), "--beam-width", str(width), *flags], folder)
        theirs = peers[width]
        yield [name, *cells(ours), *cells(theirs), table.figure(ours.seconds / theirs.seconds)]


def time_an_hour(binary: Path, model: Path, folder: Path) -> Iterator[list[str]]:
    """The whole process, from reading its files to writing subtitles."""
    subtitles = ["hour.npy", "--vocab", "vocab.json", "--format", "srt", "--frame-seconds", "0.02"]
    for name, arguments in [
        ("decoding with the model", ["ctc", "--lm", str(model)]),
        ("the same, in chunks of 8 frames", ["ctc", "--lm", str(model), "--chunk", "8"]),
        ("aligning", ["align", "--text", "hour.txt"]),
    ]:
        command = [str(binary), *arguments, *subtitles]
        started = time.perf_counter()
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        yield [name, table.figure(time.perf_counter() - started)]


def main() -> int:
    parser = argparse.ArgumentParser(prog="speech", description=__doc__)
    parser.add_argument("popsim", type=Path, help="the binary; tools/bench/speech supplies it")
    parser.add_argument("model", type=Path, help="an English model in capitals, as ARPA or .arpa.gz")
    arguments = parser.parse_args()
    binary = arguments.popsim.resolve()
    model = arguments.model.resolve()

    recordings = Recordings.load()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        recordings.save(folder)
        figures = ["word errors", "ms", "peer's word errors", "peer's ms", "ratio"]
        print(table.lines(["search"], figures, race(binary, model, recordings, folder)), end="\n\n")
        print(table.lines(["an hour to subtitles"], ["seconds"], time_an_hour(binary, model, folder)))
    return 0


if __name__ == "__main__":
    sys.exit(main())
