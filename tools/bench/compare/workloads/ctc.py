"""CTC beam search. The answer is each entry's most probable labels; the blank is class 0."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from .. import bare
from ..parallel import CORES, on_processes, on_threads
from ..workload import Array, Arrays, Call, Peer, Workload, recorded

FIRST_SYMBOL = 0x100
"""fast-ctc-decode returns text, so each class stands for a character from here on."""


@dataclass(frozen=True)
class Search:
    entries: list[Array]
    """Valid frames, longest entry first so that a pool of workers finishes together."""
    kind: str
    width: int

    def probabilities(self, frames: Array) -> Array:
        if self.kind == "probs":
            return frames
        weights: Array = np.exp(frames - frames.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        return weights

    def useful_classes(self, frames: Array) -> Array:
        """The blank, and any class that some frame ranks high enough to enter a beam."""
        classes, best = frames.shape[1], self.width + 2
        if classes < 8 * best:
            return np.arange(classes)
        return np.unique(np.append(np.argpartition(frames, classes - best)[:, classes - best :], 0))

    def fast_ctc_decode(self, cut: float) -> Call:
        import fast_ctc_decode

        def decode(entry: int) -> list[int]:
            classes = self.useful_classes(self.entries[entry])
            frames = self.probabilities(np.take(self.entries[entry], classes, axis=1))
            symbols = [chr(FIRST_SYMBOL + label) for label in classes.tolist()]
            text, _ = fast_ctc_decode.beam_search(frames, symbols, self.width, cut)
            return [ord(symbol) - FIRST_SYMBOL for symbol in text]

        return on_processes(decode, len(self.entries))

    def flashlight(self) -> Call:
        from flashlight.lib.text import decoder

        settings = decoder.LexiconFreeDecoderOptions(
            beam_size=self.width,
            beam_size_token=min(self.width + 2, self.entries[0].shape[1]),
            beam_threshold=np.inf,
            lm_weight=0,
            sil_score=0,
            log_add=True,
            criterion_type=decoder.CriterionType.CTC,
        )

        def decode(entry: int) -> list[int]:
            frames = np.log(self.probabilities(self.entries[entry]))
            search = decoder.LexiconFreeDecoder(settings, decoder.ZeroLM(), 0, 0, [])
            best = max(search.decode(frames.ctypes.data, *frames.shape), key=lambda result: result.score)
            return [label for label, _ in groupby(best.tokens) if label != 0]

        return on_processes(decode, len(self.entries))

    def tensorflow(self) -> Call:
        """For logits. TensorFlow's blank is the last class."""
        import tensorflow as tf

        def decode(logits: Array) -> Array:
            (best,), _ = tf.nn.ctc_beam_search_decoder(logits, logits.shape[:1], beam_width=self.width)
            labels: Array = best.values.numpy() + 1
            return labels

        return on_threads(decode, [np.roll(x, -1, axis=1)[:, np.newaxis] for x in self.entries], CORES)


def speech(width: int) -> Workload:
    sample = recorded("speech")
    return _workload(sample["logits"], sample["lengths"], "logits", width)


def text_lines(width: int) -> Workload:
    sample = recorded("ocr")
    return _workload(np.exp(sample["log_probs"]), sample["lengths"], "probs", width)


def _workload(data: Array, lengths: Array, kind: str, width: int) -> Workload:
    longest_first = np.argsort(lengths)[::-1]
    search = Search([np.ascontiguousarray(data[: lengths[i], i]) for i in longest_first], kind, width)

    def best_labels(outputs: Arrays) -> list[Array]:
        return [outputs["labels"][i, 0][: outputs["lengths"][i, 0]] for i in longest_first]

    peers = [
        Peer("fast-ctc-decode", lambda: search.fast_ctc_decode(cut=0)),
        Peer("flashlight", search.flashlight),
        *([Peer("TensorFlow", search.tensorflow)] if kind == "logits" else []),
        Peer("fast-ctc-decode, pruned (inexact)", lambda: search.fast_ctc_decode(cut=1e-4), exact=False),
        *([bare.read(np.concatenate(search.entries))] if kind == "probs" else []),
    ]
    command = f"ctc data.npy --lengths lengths.npy --input {kind} --blank 0 --beam-width {width}"
    return Workload(command, {"data": data, "lengths": lengths}, best_labels, peers)
