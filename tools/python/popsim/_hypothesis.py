"""What a decoder gives back, and subtitles from it."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from . import _native
from ._arrays import Array, NumpyArray, as_tensor
from ._lazy import lazy


class Word(NamedTuple):
    """A word, and when it was said."""

    text: str
    start: int
    """Its first frame."""
    end: int
    """The frame after its last."""
    confidence: float
    """The least, over its labels, of their mean probability."""
    start_s: float | None = None
    """`start` in seconds, if the decoder has `frame_seconds`."""
    end_s: float | None = None
    is_joined: bool = False
    """Whether it follows the word before with no space between, as in Chinese."""


class Hypothesis:
    """One labelling of one recording. Its parts are made when they are first read.

    If the data leaves no labelling possible, there is an empty one whose `log_prob` is minus infinity.
    """

    _PARTS = ("text", "log_prob", "total", "words", "labels", "starts", "ends", "confidences")

    def __init__(self, native: _native.Labelling, gives_tensors: bool) -> None:
        self._native = native
        self._gives_tensors = gives_tensors

    @lazy
    def text(self) -> str | Any:
        """What it spells, with no space at either end. It is `None` if the decoder has no vocabulary."""
        return self._native.text()

    @lazy
    def log_prob(self) -> float:
        """The natural log of its acoustic probability."""
        return self._native.log_prob()

    @lazy
    def total(self) -> float:
        """The score by which it was ranked: `log_prob`, and what a language model and hotwords add."""
        return self._native.total()

    @lazy
    def words(self) -> list[Word]:
        """Its words, with their times. There are none without a vocabulary, or with `times=False`."""
        return list(map(Word._make, self._native.words()))

    @lazy
    def labels(self) -> Array:
        """Its classes as `int64`, without blanks or the repeats that stand for one label."""
        return self._array(self._native.labels())

    @lazy
    def starts(self) -> Array:
        """The first frame of each label. This and the next two are empty with `times=False`."""
        return self._array(self._native.starts())

    @lazy
    def ends(self) -> Array:
        """The frame after the last of each label."""
        return self._array(self._native.ends())

    @lazy
    def confidences(self) -> Array:
        """The mean probability of each label over its frames."""
        return self._array(self._native.confidences())

    def _array(self, array: NumpyArray) -> Array:
        return as_tensor(array) if self._gives_tensors else array

    def _plain_parts(self) -> list[object]:
        parts = self.__getstate__().values()
        return [part.tolist() if hasattr(part, "tolist") else part for part in parts]

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._PARTS}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Hypothesis):
            return NotImplemented
        return self._plain_parts() == other._plain_parts()

    def __repr__(self) -> str:
        what = f"labels={self.labels.tolist()}" if self.text is None else f"text={self.text!r}"
        return f"Hypothesis({what}, log_prob={self.log_prob:.3f}, total={self.total:.3f})"


def subtitles(
    words: Iterable[Word],
    frame_seconds: float,
    format: Literal["srt", "vtt", "ctm"] = "srt",
    *,
    frames: int | None = None,
    recording: str = "recording",
) -> str:
    """The text of an SRT or WebVTT file, in cues that a person can read, or of a CTM file for scoring.

    `frame_seconds` is the time from one frame to the next, which is 0.02 for wav2vec 2.0. With `frames`,
    the recording's length, no cue stays on past its end. `recording` is the name in a CTM file.

    >>> import popsim
    >>> words = [popsim.Word("good", 10, 25, 1.0), popsim.Word("morning", 30, 70, 0.9)]
    >>> print(popsim.subtitles(words, 0.02).strip())
    1
    00:00:00,200 --> 00:00:01,400
    good morning
    """
    return _native.subtitles(words, frame_seconds, format, frames, recording)
