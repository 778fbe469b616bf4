"""From a sound file of English speech to subtitles, with wav2vec 2.0.

    pip install torch transformers soundfile scipy
    python subtitles.py talk.wav > talk.srt
    python subtitles.py talk.wav --format vtt --lm words.arpa.gz --hotword "Saint Malo" > talk.vtt

The model is downloaded from Hugging Face on the first run.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import popsim
import soundfile
import torch
from scipy.signal import resample_poly
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

MODEL = "facebook/wav2vec2-base-960h"
SAMPLE_RATE = 16_000
FRAME_SAMPLES = 320
FRAME_SECONDS = FRAME_SAMPLES / SAMPLE_RATE
SHORTEST_SAMPLES = 400
"""What the model needs for one frame."""

# The model's memory grows with the square of its input, so it hears a window at a time, and a
# little on either side so that no word is cut.
WINDOW_SAMPLES = 1000 * FRAME_SAMPLES
CONTEXT_SAMPLES = 100 * FRAME_SAMPLES


def read_sound(path: Path) -> Any:
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return resample_poly(samples.mean(axis=1), SAMPLE_RATE, rate)


def logits_by_window(sound: Any, processor: Any, model: Any) -> Iterator[torch.Tensor]:
    for start in range(0, len(sound) - SHORTEST_SAMPLES + 1, WINDOW_SAMPLES):
        before = min(start, CONTEXT_SAMPLES)
        heard = sound[start - before : start + WINDOW_SAMPLES + CONTEXT_SAMPLES]
        inputs = processor(heard, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        with torch.inference_mode():
            logits = model(**inputs).logits[0]
        yield logits[before // FRAME_SAMPLES :][: WINDOW_SAMPLES // FRAME_SAMPLES]


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints subtitles for a sound file of English speech.")
    parser.add_argument("sound", type=Path, help="WAV, FLAC, Ogg or MP3")
    parser.add_argument("--format", choices=["srt", "vtt"], default="srt")
    parser.add_argument("--lm", type=Path, help="an n-gram model: ARPA, or a KenLM binary")
    parser.add_argument("--hotword", action="append", help="a name or phrase to favour; may be repeated")
    arguments = parser.parse_args()

    sound = read_sound(arguments.sound)
    processor = Wav2Vec2Processor.from_pretrained(MODEL)
    model = Wav2Vec2ForCTC.from_pretrained(MODEL)

    vocab = processor.tokenizer.get_vocab()
    stream = popsim.CtcDecoder(vocab, beam_width=100, lm=arguments.lm, hotwords=arguments.hotword).stream()
    for logits in logits_by_window(sound, processor, model):
        stream.feed(logits)

    words = stream.finish().words
    frames = len(sound) // FRAME_SAMPLES
    print(popsim.subtitles(words, FRAME_SECONDS, arguments.format, frames=frames), end="")


if __name__ == "__main__":
    main()
