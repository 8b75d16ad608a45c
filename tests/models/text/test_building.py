import itertools
import time
from dataclasses import replace

import numpy as np
import pytest

from relatrix_models.fitting import Control, Deadline, from_tensors, to_tensors
from relatrix_models.text import Corpus, EntityText, TextInput, building, nearest
from relatrix_models.text.building import build_corpus, extend_corpus
from relatrix_models.text.corpus import normalize_rows
from relatrix_models.text.encoders import encode_by_spelling
from tests.support.pantry import pantry

TEXTS = [EntityText("", text) for text in dict.fromkeys(pantry(15)[0].values())]
NEW = EntityText("mango", "a ripe one")


@pytest.fixture
def encoded(monkeypatch):
    """The texts that reach an encoder. One whose name ends in 2 gives other vectors than the rest."""
    seen = []

    def encoder(name, device, downloading):
        def encode(texts, report=lambda fraction: None):
            for number in range(len(texts)):
                report(number / len(texts))
            seen.extend(text for text in texts if text != building._PROBE)
            return encode_by_spelling([text[::-1] if name.endswith("2") else text for text in texts])

        return encode

    monkeypatch.setattr(building, "PretrainedEncoder", encoder)
    return seen


def corpus_of(texts, encoder="one", earlier=None, seconds=None):
    return build_corpus(TextInput(texts, encoder, earlier), "cpu", Control(deadline=Deadline.after(seconds)))


def test_only_changed_text_is_encoded_and_the_result_is_the_same(encoded):
    first, changed = corpus_of(TEXTS)[0], [NEW, EntityText("", ""), *TEXTS[:1:-1]]
    encoded.clear()
    again, warnings = corpus_of(changed, "one in a folder", first)
    assert (encoded, warnings) == (["mango: a ripe one"], [])
    afresh = corpus_of(changed)[0]
    np.testing.assert_array_equal(again.vectors, afresh.vectors)
    np.testing.assert_array_equal(again.nearest, afresh.nearest)


def test_another_encoders_vectors_are_never_mixed_in(encoded):
    first = corpus_of(TEXTS)[0]
    encoded.clear()
    corpus_of(TEXTS, "number 2", first)
    assert len(encoded) == len(TEXTS)
    for encoder in ("number 2", ""):
        grown, _, [warning] = extend_corpus(first, TextInput([*TEXTS, NEW], encoder), len(TEXTS) + 1, Control())
        assert (warning["code"], grown.has_text[-1]) == ("no_text_encoder", False)
    retried, _, warnings = extend_corpus(grown, TextInput([*TEXTS, NEW], "one"), len(TEXTS) + 1, Control())
    assert (warnings, retried.has_text[-1], len(retried.terms)) == ([], True, len(grown.terms))


def test_an_extension_finds_the_nearest_texts_as_a_fresh_search_would(encoded):
    first, later = corpus_of(TEXTS[:-5])[0], [NEW, *TEXTS[1:]]
    grown, fresh, _ = extend_corpus(first, TextInput(later, "one"), len(later), Control())
    assert np.flatnonzero(fresh).tolist() == [0, *range(len(TEXTS) - 5, len(TEXTS))]
    likeness = nearest.find_nearest(grown.units, Deadline()).cosines
    np.testing.assert_allclose(grown.likeness[:, :8], likeness[:, :8], atol=1e-3)


def test_without_the_time_to_encode_it_goes_by_spelling_and_says_so(encoded):
    corpus, [warning] = corpus_of(TEXTS, seconds=0.03)
    assert (corpus.encoder, warning["code"], encoded) == ("", "text_cut_short", [])


def test_an_encoder_is_given_up_as_soon_as_its_pace_is_too_slow(encoded, monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))  # so each text takes a second
    corpus, [warning] = corpus_of(TEXTS, seconds=len(TEXTS))
    assert (corpus.encoder, warning["code"]) == ("", "text_cut_short")
    assert next(ticks) < len(TEXTS) / 2
    assert corpus_of(TEXTS, seconds=2 * len(TEXTS))[1] == corpus_of(TEXTS)[1] == []


@pytest.mark.parametrize(
    ("most", "spare", "seconds", "cause"), [(10, 1e9, 60, "entities"), (999, 1e4, 60, "memory"), (999, 1e9, 0, "max_s")]
)
def test_text_that_would_cost_too_much_is_not_read(monkeypatch, most, spare, seconds, cause):
    monkeypatch.setattr(building, "MOST_ENTITIES", most)
    monkeypatch.setattr(building, "_TEXTS_BETWEEN_CHECKS", 10)
    control = Control(deadline=Deadline.after(seconds))
    corpus, [warning] = build_corpus(TextInput(TEXTS, spare_bytes=spare), "cpu", control)
    assert (corpus, warning["code"], cause in warning["detail"]) == (None, "text_not_read", True)


def test_an_extension_splits_an_older_models_texts_as_it_splits_new_ones():
    texts = [*TEXTS, EntityText("ラーメン", "")]
    # The first tokeniser made a word of each katakana.
    older = corpus_of([*TEXTS, EntityText("ラ ー メ ン", "")], encoder="")[0]
    older = replace(older, digests=TextInput(texts).digests, tokenizer_version=1)
    later = TextInput([*texts, EntityText("ラーメン", "noodles")])
    grown, changed, _ = extend_corpus(older, later, len(later.texts), Control())
    assert np.flatnonzero(changed).tolist() == [len(texts)]
    overlap = grown.overlaps["alike_titles"]
    assert (overlap.anchors @ overlap.candidates)[-1, -2] == pytest.approx(1)
    assert grown.nearest[-1, 0] == len(TEXTS)
    np.testing.assert_array_equal(grown.vectors[: len(TEXTS)], older.vectors[:-1])


def test_a_corpus_keeps_its_sources_through_an_extension_and_a_file():
    first = build_corpus(TextInput(TEXTS, sources=["labels"]), "cpu", Control())[0]
    later = TextInput([*TEXTS, NEW], sources=[*first.sources, "names"])
    grown = extend_corpus(first, later, len(later.texts), Control())[0]
    assert from_tensors(Corpus, to_tensors(grown)).sources == ["labels", "names"]


def test_a_checkpoint_of_another_plan_is_not_resumed():
    saved = {}
    Control(checkpoint=lambda state: saved.update(state())).tied_to([30.0, True]).checkpoint(dict)
    assert [Control(restored=saved).tied_to([30.0, text]).restored is saved for text in (True, False)] == [True, False]


def test_a_search_by_inverted_lists_finds_most_of_the_nearest(monkeypatch):
    rng = np.random.default_rng(0)
    units = normalize_rows(rng.normal(size=(30, 8)).repeat(20, axis=0) + 0.2 * rng.normal(size=(600, 8))).astype(
        np.float32
    )
    exact = nearest.find_nearest(units, Deadline()).ids
    assert exact[:, 0].tolist() == (units @ units.T - 2 * np.eye(600)).argmax(axis=1).tolist()
    monkeypatch.setattr(nearest, "_LIST_SIZE", 100)
    approximate = nearest.find_nearest(units, Deadline()).ids
    assert np.mean(approximate[:, :5] == exact[:, :5]) > 0.97
    assert not np.array_equal(approximate, exact)
