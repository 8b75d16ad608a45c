import numpy as np
import pytest

from relatrix_models.fitting.control import Control
from relatrix_models.text import nearest, reading
from relatrix_models.text.corpus import Corpus, unit
from relatrix_models.text.encoders import by_spelling
from relatrix_models.text.reading import Reading, read, read_more
from relatrix_models.text.words import Text
from tests.support.pantry import pantry

TEXTS = [Text("", text) for text in dict.fromkeys(pantry(15)[0].values())]
NEW = Text("mango", "a ripe one")


@pytest.fixture
def encoded(monkeypatch):
    """The texts that reach an encoder. One whose name ends in 2 gives other vectors than the rest."""
    seen = []

    def encoder(name, device, downloading):
        def encode(texts, report=None):
            seen.extend(text for text in texts if text != reading._PROBE)
            return by_spelling([text[::-1] if name.endswith("2") else text for text in texts])

        return encode

    monkeypatch.setattr(reading, "Pretrained", encoder)
    return seen


def corpus_of(texts, encoder="one", earlier=None, seconds=60):
    return read(Reading(texts, encoder, earlier), "cpu", seconds, Control())


def test_only_changed_text_is_encoded_and_the_result_is_the_same(encoded):
    first, changed = corpus_of(TEXTS)[0], [NEW, Text("", ""), *TEXTS[:1:-1]]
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
        grown, _, [warning] = read_more(first, Reading([*TEXTS, NEW], encoder), len(TEXTS) + 1, Control())
        assert (warning["code"], grown.has_text[-1]) == ("no_text_encoder", False)
    retried, _, warnings = read_more(grown, Reading([*TEXTS, NEW], "one"), len(TEXTS) + 1, Control())
    assert (warnings, retried.has_text[-1], len(retried.terms)) == ([], True, len(grown.terms))


def test_an_extension_finds_the_nearest_texts_as_a_fresh_search_would(encoded):
    first, later = corpus_of(TEXTS[:-5])[0], [NEW, *TEXTS[1:]]
    grown, fresh, _ = read_more(first, Reading(later, "one"), len(later), Control())
    assert np.flatnonzero(fresh).tolist() == [0, *range(len(TEXTS) - 5, len(TEXTS))]
    likeness = nearest.find_nearest(grown.units, fresh)[1]
    np.testing.assert_allclose(grown.likeness[:, :8], likeness[:, :8], atol=1e-3)


def test_without_the_time_to_encode_it_goes_by_spelling_and_says_so(encoded):
    corpus, [warning] = corpus_of(TEXTS, seconds=0.03)
    assert (corpus.encoder, warning["code"], encoded) == ("", "text_cut_short", [])


@pytest.mark.parametrize(
    ("most", "spare", "seconds", "cause"), [(10, 1e9, 60, "entities"), (999, 1e4, 60, "memory"), (999, 1e9, 0, "max_s")]
)
def test_text_that_would_cost_too_much_is_not_read(monkeypatch, most, spare, seconds, cause):
    monkeypatch.setattr(reading, "MOST_ENTITIES", most)
    corpus, [warning] = read(Reading(TEXTS, spare_bytes=spare), "cpu", seconds, Control())
    assert (corpus, warning["code"], cause in warning["detail"]) == (None, "text_not_read", True)


def test_time_is_planned_for_encoding_unless_the_earlier_vectors_were_of_use(encoded):
    corpus = corpus_of(TEXTS)[0]
    afresh, again, other = (
        Reading(TEXTS, "one", earlier).seconds_spent(corpus) for earlier in (None, corpus, corpus_of(TEXTS, "2")[0])
    )
    assert 0 < again < afresh == other


def test_a_corpus_keeps_its_sources_through_an_extension_and_a_file():
    first = read(Reading(TEXTS, sources=["labels"]), "cpu", 60, Control())[0]
    later = Reading([*TEXTS, NEW], sources=[*first.sources, "names"])
    grown = read_more(first, later, len(later.texts), Control())[0]
    assert Corpus.from_tensors(grown.to_tensors()).sources == ["labels", "names"]


def test_a_checkpoint_of_another_plan_is_not_resumed():
    saved = {}
    Control(checkpoint=lambda state: saved.update(state())).tied_to([30.0, True]).checkpoint(dict)
    assert [Control(restored=saved).tied_to([30.0, text]).restored is saved for text in (True, False)] == [True, False]


def test_a_search_by_cells_finds_most_of_the_nearest(monkeypatch):
    rng = np.random.default_rng(0)
    units = unit(rng.normal(size=(30, 8)).repeat(20, axis=0) + 0.2 * rng.normal(size=(600, 8))).astype(np.float32)
    exact = nearest.find_nearest(units, np.ones(600, dtype=bool))[0]
    assert exact[:, 0].tolist() == (units @ units.T - 2 * np.eye(600)).argmax(axis=1).tolist()
    monkeypatch.setattr(nearest, "_CELL", 100)
    assert 0.9 < np.mean(nearest.find_nearest(units, np.ones(600, dtype=bool))[0][:, :5] == exact[:, :5]) < 1
