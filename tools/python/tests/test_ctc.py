"""Decoders, streams, alignment and subtitles."""

import json
import pickle
import shutil
from itertools import groupby, product
from pathlib import Path
from typing import Any

import numpy as np
import popsim
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ARPA, DEMO, LOGITS, MODELS, SPOKEN, TOKENS, VOCAB, command

LISTED = sorted(TOKENS, key=TOKENS.__getitem__)


@pytest.fixture(scope="module")
def decoder() -> popsim.CtcDecoder:
    return popsim.CtcDecoder(VOCAB, lm=ARPA, alpha=0.2, hotwords=["harbour"], frame_seconds=0.02)


@pytest.mark.parametrize(
    "options",
    [
        {"beam_width": 40, "input": "logits", "plan": "staged"},
        {"margin": 3.0},
        {"lm": ARPA},
        {"lm": MODELS / "tiny.trie.bin", "alpha": 0.3, "beta": 1.0, "spelling_cost": 0.5},
        {"lm": ARPA, "lm_unit": "token"},
        {"hotwords": ["the storm", "BOAT"], "hotword_weight": 3.0},
    ],
    ids=lambda options: " ".join(options),
)
def test_keywords_mean_what_the_commands_flags_do(options: dict[str, Any], tmp_path: Path) -> None:
    flags = dict(options)
    if "hotwords" in flags:
        flags["hotwords"] = tmp_path / "hotwords.txt"
        flags["hotwords"].write_text("\n".join(options["hotwords"]))
    words = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
    words += ["--target=host", "--top-paths=3", "--times", "--json", f"--out={tmp_path}"]
    printed = json.loads(command("ctc", DEMO / "speech.npy", "--vocab", VOCAB, *words).stdout)

    beams = popsim.CtcDecoder(VOCAB, **options).decode_beams(LOGITS, 3)
    assert beams == popsim.CtcDecoder(VOCAB, **flags).decode_beams(LOGITS, 3)
    saved = {file.stem: np.load(file)[0] for file in tmp_path.glob("*.npy")}
    assert len(beams) == np.isfinite(saved["log_probs"]).sum()
    for path, beam in enumerate(beams):
        assert beam.text == printed["texts"][0][path]
        assert beam.log_prob == saved["log_probs"][path]
        assert beam.total == saved["totals"][path]
        for name in "labels", "starts", "ends", "confidences":
            assert getattr(beam, name).tolist() == saved[name][path, : saved["lengths"][path]].tolist()


@given(st.integers(0, 4), st.integers(0, 2), st.integers(0, 2**32))
def test_a_wide_beam_adds_up_every_path(frames: int, blank: int, seed: int) -> None:
    probs = np.random.default_rng(seed).dirichlet(np.ones(3), frames)
    expected: dict[tuple[int, ...], float] = {}
    for path in product(range(3), repeat=frames):
        labels = tuple(label for label, _ in groupby(path) if label != blank)
        expected[labels] = expected.get(labels, 0) + probs[range(frames), path].prod()

    beams = popsim.CtcDecoder(None, blank=blank, input="probs", beam_width=64).decode_beams(probs, 64)
    found = {tuple(beam.labels.tolist()): np.exp(beam.log_prob) for beam in beams}
    assert found == pytest.approx(expected, rel=1e-4)
    assert beams[0].text is None


@pytest.mark.parametrize(
    ("vocab", "blank"),
    [(str(VOCAB), None), (TOKENS, None), (LISTED, None), (np.array(LISTED), -32), (LISTED[1:], 0)],
    ids=["path", "dict", "list", "array", "without the blank"],
)
def test_every_form_of_vocabulary(vocab: Any, blank: int | None) -> None:
    assert popsim.CtcDecoder(vocab, blank=blank, hotwords=["jazz"]).decode(LOGITS).text == SPOKEN


def test_languages_and_an_added_space(tmp_path: Path) -> None:
    (tmp_path / "vocab.json").write_text(
        '{"eng": {"<pad>": 0, "a": 1}, "ell": {"<pad>": 0, "λ": 1}}', "utf-8"
    )
    decoder = popsim.CtcDecoder(tmp_path / "vocab.json", language="ell", add_space=True)
    assert decoder.decode(9 * np.eye(3)[[1, 2, 1]]).text == "λ λ"


def test_words_have_frames_and_seconds(decoder: popsim.CtcDecoder) -> None:
    best = decoder.decode(LOGITS)
    assert " ".join(word.text for word in best.words) == best.text
    assert best.words[0].start == best.starts[0]
    assert best.words[-1].end_s == pytest.approx(best.words[-1].end * 0.02)
    assert popsim.CtcDecoder(VOCAB, times=False).decode(LOGITS).words == []


def test_every_form_of_batch(decoder: popsim.CtcDecoder) -> None:
    lengths = [163, 0, 70]
    entries = [LOGITS[:length] for length in lengths]
    expected = [decoder.decode(entry) for entry in entries]
    assert expected[0] != expected[2]

    batch = np.stack([LOGITS] * 3)
    assert decoder.decode_batch(entries) == expected
    assert decoder.decode_batch(batch, lengths) == expected
    assert decoder.decode_batch(list(batch), lengths) == expected
    assert decoder.decode_batch(batch.swapaxes(0, 1).copy(), lengths, time_major=True) == expected
    assert [beams[0] for beams in decoder.decode_beams_batch(entries, 2)] == expected
    assert decoder.decode(batch[:1]) == expected[0]
    assert decoder.decode_batch([]) == decoder.decode_batch(batch[:0]) == []

    for entry, length in zip(batch, lengths, strict=True):
        entry[length:] = -100
    assert decoder.decode_batch(batch) == expected
    assert decoder.decode_batch([batch[0], batch[1, :9], batch[2, :99]]) == expected


def test_where_nothing_is_possible_the_labelling_is_empty() -> None:
    best = popsim.CtcDecoder(["a"], blank=0, input="probs").decode([[0, 0], [0.5, 0.5]])
    assert (best.text, best.log_prob) == ("", -np.inf)


def test_alignment_and_subtitles_are_the_commands(decoder: popsim.CtcDecoder, tmp_path: Path) -> None:
    text = "The little boat came back, to the harbour before the storm."
    aligned = decoder.align(LOGITS, text)
    assert aligned.text == SPOKEN
    assert decoder.align_batch([LOGITS, LOGITS], [text, aligned.labels]) == [aligned, aligned]

    (tmp_path / "text.txt").write_text(text)
    words = ["align", DEMO / "speech.npy", "--vocab", VOCAB, "--text", tmp_path / "text.txt"]
    for form in "srt", "vtt", "ctm":
        printed = command(*words, "--frame-seconds", 0.02, "--format", form).stdout
        assert popsim.subtitles(aligned.words, 0.02, form, frames=len(LOGITS), recording="speech") == printed


@given(st.lists(st.integers(0, len(LOGITS)), max_size=5))
def test_any_cutting_of_a_stream_gives_one_result(decoder: popsim.CtcDecoder, cuts: list[int]) -> None:
    best = decoder.decode(LOGITS)
    stream = decoder.stream()
    for chunk in np.split(LOGITS, sorted(cuts)):
        so_far = stream.feed(chunk)
        assert so_far.labels[: stream.settled].tolist() == best.labels[: stream.settled].tolist()
    assert stream.frames == len(LOGITS)
    assert stream.finish() == best


def test_a_stream_serves_many_recordings(decoder: popsim.CtcDecoder) -> None:
    stream = decoder.stream()
    assert stream.finish().text == ""

    stream.feed(LOGITS[:50])
    stream.restart()
    long = np.tile(LOGITS, (15, 1))
    stream.feed(long)
    settled = stream.settled
    assert settled > 0
    stream.forget(settled)
    assert stream.finish().labels.tolist() == decoder.decode(long).labels[settled:].tolist()


def test_a_stream_goes_on_after_bad_data(decoder: popsim.CtcDecoder) -> None:
    stream = decoder.stream()
    stream.feed(LOGITS[:50])
    with pytest.raises(ValueError, match="frame 50 of entry 0 has NaN"):
        stream.feed(np.full((2, 32), np.nan, "f4"))
    stream.feed(LOGITS[stream.frames :])
    assert stream.finish() == decoder.decode(LOGITS)


def test_a_model_scores_as_kenlm_does_and_is_shared() -> None:
    model = popsim.LanguageModel(ARPA)
    for line in (MODELS / "tiny.scores.tsv").read_text().splitlines()[1:]:
        sentence, score, *_ = line.split("\t")
        assert model.score(sentence) == pytest.approx(float(score), abs=1e-4)
    assert len(model.ngram_counts) == 3
    assert popsim.CtcDecoder(VOCAB, lm=model).decode(LOGITS) == popsim.CtcDecoder(VOCAB, lm=ARPA).decode(
        LOGITS
    )


def test_a_pickle_outlives_a_change_of_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    shutil.copy(ARPA, tmp_path)
    monkeypatch.chdir(tmp_path)
    decoder = popsim.CtcDecoder(iter(LISTED), lm="tiny.arpa", hotwords=iter(["boat"]), beam_width=5)
    best = decoder.decode(LOGITS)
    monkeypatch.undo()

    decoder_again, best_again, stream = pickle.loads(pickle.dumps((decoder, best, decoder.stream())))
    stream.feed(LOGITS)
    with pytest.raises(TypeError, match="during a recording"):
        pickle.dumps(stream)
    assert decoder_again.decode(LOGITS) == best_again == stream.finish() == best
