"""CTC beam search and forced alignment."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _native
from ._arrays import ArrayLike, NumpyArray, as_numpy, is_tensor
from ._device import current
from ._hypothesis import Hypothesis

FilePath: TypeAlias = str | os.PathLike[str]
Vocab: TypeAlias = FilePath | Iterable[str] | Mapping[str, int] | None
Text: TypeAlias = str | Iterable[int]


class LanguageModel:
    """An n-gram model: an ARPA file, plain or gzipped, or a KenLM binary. Decoders can share one.

    A binary is mapped into memory, so it must not be overwritten while it is in use. A model pickles as
    its path, and is read again from there.
    """

    def __init__(self, path: FilePath) -> None:
        self.path = Path(path).absolute()
        self._native = _native.LanguageModel.open(self.path)

    @property
    def ngram_counts(self) -> list[int]:
        """How many 1-grams, 2-grams and so on it has."""
        return self._native.ngram_counts()

    def score(self, sentence: str) -> float:
        """The log10 probability of some words from `<s>` to `</s>`, as KenLM's `score` gives it."""
        if not isinstance(sentence, str):
            raise TypeError(f"sentence must be a string, not {type(sentence).__name__}")
        return sum(self._native.score(sentence.split()))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)

    def __repr__(self) -> str:
        return f"LanguageModel({str(self.path)!r})"


class CtcDecoder:
    """The exact CTC prefix beam search, with a language model, hotwords and word times.

    Keep one between calls, since it holds their compiled graphs. Any number of threads may share it.

    Args:
        vocab: The path of a vocabulary file, a list of tokens, a dict of token to class, or `None` for
            labels alone. It may leave out the blank.
        beam_width: The labellings that are kept after each frame.
        blank: The blank's class; a negative one counts from the end. It is needed unless the vocabulary
            has just one of `<blank>`, `<blk>`, `<pad>` and `[PAD]`.
        input: What the data is. By default it is logits or log-probabilities, and data that looks like
            probabilities is refused.
        lm: A `LanguageModel`, or the path of one. `lm_unit` is "token" if its words are the tokens.
        alpha, beta: The weight of the model, and a bonus for each word.
        spelling_cost: What each character of a word that the model lacks takes from its log-probability.
        hotwords: Words or phrases to favour, or a `pathlib.Path` with one on each line. Each character of
            one that occurs earns `hotword_weight`.
        margin: Also drops beams that are this far behind the best. It is quicker, and not exact; try 10.
        times: Whether to find when each label and word was said. It changes no other result.
        frame_seconds: The time from one frame to the next, with which words also have seconds.
        language: Which to take from a vocabulary file that has several.
        add_space: Adds a class for the space after the last token, as PaddleOCR does.
        plan: How a simulated machine lays out the work. It changes no result.

    >>> import numpy as np, popsim
    >>> decoder = popsim.CtcDecoder(["<blank>", "|", "A", "T"])
    >>> logits = 9 * np.eye(4)[[2, 2, 0, 1, 2, 3]]
    >>> best = decoder.decode(logits)
    >>> best.text, best.labels
    ('A AT', array([2, 1, 2, 3]))
    >>> [(word.text, word.start, word.end) for word in best.words]
    [('A', 0, 2), ('AT', 4, 6)]
    """

    def __init__(
        self,
        vocab: Vocab = None,
        *,
        beam_width: int = 16,
        blank: int | None = None,
        input: Literal["logits", "log-probs", "probs"] | None = None,
        lm: LanguageModel | FilePath | None = None,
        lm_unit: Literal["word", "token"] = "word",
        alpha: float = 0.5,
        beta: float = 0.0,
        spelling_cost: float = 2.0,
        hotwords: Iterable[str] | os.PathLike[str] | None = None,
        hotword_weight: float = 1.5,
        margin: float | None = None,
        times: bool = True,
        frame_seconds: float | None = None,
        language: str | None = None,
        add_space: bool = False,
        plan: Literal["auto", "staged", "fused"] = "auto",
    ) -> None:
        if isinstance(vocab, set | frozenset):
            raise TypeError("vocab must have its tokens in the order of their classes, which a set lacks")
        if isinstance(hotwords, str | Mapping):
            raise TypeError(f"hotwords must be a list or a pathlib.Path, not {type(hotwords).__name__}")
        if not isinstance(lm, LanguageModel | str | os.PathLike | None):
            raise TypeError(f"lm must be a path or a LanguageModel, not {type(lm).__name__}")

        self.__setstate__(
            {
                "vocab": _lasting("vocab", vocab),
                "beam_width": beam_width,
                "blank": blank,
                "input": input,
                "lm": lm if lm is None or isinstance(lm, LanguageModel) else LanguageModel(lm),
                "lm_unit": lm_unit,
                "alpha": alpha,
                "beta": beta,
                "spelling_cost": spelling_cost,
                "hotwords": [] if hotwords is None else _lasting("hotwords", hotwords),
                "hotword_weight": hotword_weight,
                "margin": margin,
                "times": times,
                "frame_seconds": frame_seconds,
                "language": language,
                "add_space": add_space,
                "plan": plan,
            }
        )

    def decode(self, logits: ArrayLike) -> Hypothesis:
        """The best labelling of `[time, classes]`. Trailing frames of all 0 or all -100 are padding."""
        return self.decode_beams(logits, 1)[0]

    def decode_beams(self, logits: ArrayLike, top_paths: int) -> list[Hypothesis]:
        """The best few labellings, best first. There are fewer if fewer are possible.

        >>> import popsim
        >>> decoder = popsim.CtcDecoder(["a", "b"], blank=-1, input="probs")
        >>> [beam.text for beam in decoder.decode_beams([[0.5, 0.3, 0.2]], 2)]
        ['a', 'b']
        """
        found = self._native.decode(current(self._host), _one_entry("logits", logits), None, top_paths)
        return _hypotheses(found, logits)[0]

    def decode_batch(
        self, batch: ArrayLike, lengths: ArrayLike | None = None, *, time_major: bool = False
    ) -> list[Hypothesis]:
        """The best labelling of each entry, on all threads.

        `batch` is `[batch, time, classes]`, with `time_major` `[time, batch, classes]`, or a list of
        `[time, classes]`. `lengths` has the valid frames of each entry. Without it, an entry's trailing
        frames of all 0 or all -100 are padding.

        >>> import numpy as np, popsim
        >>> decoder = popsim.CtcDecoder(["<blank>", "a", "b"])
        >>> batch = 9 * np.eye(3)[[[1, 2, 1], [2, 1, 1]]]
        >>> [best.text for best in decoder.decode_batch(batch, lengths=[3, 1])]
        ['aba', 'b']
        """
        return [beams[0] for beams in self.decode_beams_batch(batch, 1, lengths, time_major=time_major)]

    def decode_beams_batch(
        self, batch: ArrayLike, top_paths: int, lengths: ArrayLike | None = None, *, time_major: bool = False
    ) -> list[list[Hypothesis]]:
        """`decode_beams` for each entry of what `decode_batch` takes."""
        if _is_list(batch) and not batch:
            return []
        found = self._native.decode(current(self._host), *_batch(batch, lengths, time_major), top_paths)
        return _hypotheses(found, batch)

    def align(self, logits: ArrayLike, text: Text) -> Hypothesis:
        """The likeliest alignment of a known text, or of a list of labels, with its times.

        The text is folded to the vocabulary's case, and punctuation that the vocabulary lacks is skipped.

        >>> import numpy as np, popsim
        >>> decoder = popsim.CtcDecoder(["<blank>", "|", "A", "T"], frame_seconds=0.02)
        >>> word = decoder.align(9 * np.eye(4)[[0, 2, 0, 3]], "At!").words[0]
        >>> word.text, word.start_s, word.end_s
        ('AT', 0.02, 0.08)
        """
        found = self._native.align(current(self._host), _one_entry("logits", logits), None, [text])
        return _hypotheses(found, logits)[0][0]

    def align_batch(
        self,
        batch: ArrayLike,
        texts: Iterable[Text],
        lengths: ArrayLike | None = None,
        *,
        time_major: bool = False,
    ) -> list[Hypothesis]:
        """`align` for each entry of what `decode_batch` takes."""
        if _is_list(batch) and not batch:
            if list(texts):
                raise ValueError("there are texts, but batch is empty")
            return []
        found = self._native.align(current(self._host), *_batch(batch, lengths, time_major), texts)
        return [paths[0] for paths in _hypotheses(found, batch)]

    def stream(self) -> "CtcStream":
        """A search that takes a recording a chunk at a time."""
        return CtcStream(self)

    def __getstate__(self) -> dict[str, Any]:
        return self._arguments

    def __setstate__(self, arguments: dict[str, Any]) -> None:
        options = dict(arguments)
        vocab = options.pop("vocab")
        options["lm"] = options["lm"] and options["lm"]._native
        self._arguments = arguments
        self._native = _native.Decoder(vocab, options)
        # A graph holds on to the language model, so the graphs must end with the decoder.
        self._host = _native.Device.host()

    def __repr__(self) -> str:
        return f"<CtcDecoder: beam_width={self._arguments['beam_width']}, lm={self._arguments['lm']}>"


class CtcStream:
    """The search of a recording that arrives in chunks. Any cutting gives the bits of one `decode`.

    It runs where `CtcDecoder.stream` was called, and serves one thread at a time. It pickles only between
    recordings, because its beams live on the device.

    >>> import numpy as np, popsim
    >>> stream = popsim.CtcDecoder(["<blank>", "h", "i"], beam_width=1).stream()
    >>> stream.feed(9 * np.eye(3)[[1, 0]]).text
    'h'
    >>> stream.feed(9 * np.eye(3)[[2]]).text
    'hi'
    >>> stream.finish().text
    'hi'
    """

    def __init__(self, decoder: CtcDecoder) -> None:
        self._decoder = decoder
        self._native = _native.Stream(decoder._native, current())
        self._is_recording = False
        self._gives_tensors = False

    def feed(self, chunk: ArrayLike) -> Hypothesis:
        """Takes the next `[time, classes]`, and returns the best labelling so far.

        After bad data or Ctrl-C, the stream has taken its first `frames`, and can go on from there.
        """
        self._gives_tensors = is_tensor(chunk)
        self._is_recording = True
        return Hypothesis(self._native.feed(_one_entry("chunk", chunk)), self._gives_tensors)

    def finish(self) -> Hypothesis:
        """Ends the recording, and returns its best labelling. The next chunk starts another."""
        best = self._native.finish()
        self._is_recording = False
        return Hypothesis(best, self._gives_tensors)

    def restart(self) -> None:
        """Abandons the recording. The next chunk starts another."""
        self._native.restart()
        self._is_recording = False

    @property
    def frames(self) -> int:
        """The frames that it has taken in this recording."""
        return self._native.frames()

    @property
    def settled(self) -> int:
        """How many labels at the start of the best labelling can no longer change."""
        return self._native.settled()

    def forget(self, labels: int) -> None:
        """Drops up to so many settled labels from all later results, so an endless stream stays small."""
        self._native.forget(labels)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._is_recording:
            raise TypeError("a stream cannot be pickled during a recording; finish or restart it first")
        return type(self), (self._decoder,)


def _lasting(name: str, source: Any) -> Any:
    """A source of text that means the same after a pickle, a `chdir` or a change to the caller's list."""
    if source is None:
        return None
    if isinstance(source, str | os.PathLike):
        return Path(source).absolute()
    if not isinstance(source, Iterable):
        raise TypeError(f"{name} must be a path or a list, not {type(source).__name__}")
    return dict(source) if isinstance(source, Mapping) else list(source)


def _is_list(batch: ArrayLike) -> bool:
    return isinstance(batch, list | tuple)


def _one_entry(name: str, value: ArrayLike) -> NumpyArray:
    """`[time, classes]`, from that or from a batch of one."""
    array = as_numpy(name, value)
    if array.ndim == 3 and 1 in array.shape[:2]:
        return array[0] if len(array) == 1 else array[:, 0]
    if array.ndim != 2:
        hint = "; for a batch, call decode_batch or align_batch" if array.ndim == 3 else ""
        raise ValueError(f"{name} has shape {array.shape}, and must be [time, classes]{hint}")
    return array


def _batch(batch: ArrayLike, lengths: ArrayLike, time_major: bool) -> tuple[NumpyArray, NumpyArray | None]:
    """`[batch, time, classes]`, and the lengths."""
    length_array = None if lengths is None else as_numpy("lengths", lengths)
    if _is_list(batch):
        return _padded(batch, length_array), length_array

    array = as_numpy("batch", batch)
    if array.ndim != 3:
        axes = "[time, batch, classes]" if time_major else "[batch, time, classes]"
        raise ValueError(f"batch has shape {array.shape}, and must be {axes} or a list of [time, classes]")
    return array.swapaxes(0, 1) if time_major else array, length_array


def _padded(entries: Sequence[ArrayLike], lengths: NumpyArray | None) -> NumpyArray:
    """The entries in one array. Frames of zeros follow the shorter, which the search takes for padding."""
    arrays = [_one_entry(f"batch[{number}]", entry) for number, entry in enumerate(entries)]
    classes = {array.shape[1] for array in arrays}
    if len(classes) != 1:
        raise ValueError(f"the entries of batch must have one number of classes, not {sorted(classes)}")

    frames = np.array([len(array) for array in arrays])
    if lengths is not None and lengths.size == frames.size and (lengths.ravel() > frames).any():
        raise ValueError(f"lengths are {lengths.tolist()}, but the entries have {frames.tolist()} frames")

    dtype = np.result_type(*{array.dtype for array in arrays})
    padded = np.zeros((len(arrays), frames.max(), classes.pop()), dtype)
    for entry, array in zip(padded, arrays, strict=True):
        entry[: len(array)] = array
    return padded


def _hypotheses(found: list[list[_native.Labelling]], data: ArrayLike) -> list[list[Hypothesis]]:
    gives_tensors = is_tensor(data[0] if _is_list(data) else data)
    return [[Hypothesis(path, gives_tensors) for path in paths] for paths in found]
