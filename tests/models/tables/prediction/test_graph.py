"""Cells that only the graph around a row explains."""

import numpy as np

from relatrix_models.embedding.mre import Embedding
from tests.models.tables.prediction.tables import Trained, hidden, table

TRACKS, ALBUMS, ARTISTS = 600, 120, 30
TYPES = ["track"] * TRACKS + ["album"] * ALBUMS + ["artist"] * ARTISTS
ALBUM = np.arange(TRACKS) // 5
ARTIST = ALBUM // 4
FACTS = np.array(
    [(track, 0, TRACKS + ALBUM[track]) for track in range(TRACKS)]
    + [(TRACKS + album, 1, TRACKS + ALBUMS + album // 4) for album in range(ALBUMS)]
)


def test_a_number_comes_from_two_links_away_and_applies_only_to_its_type():
    rng, blank = np.random.default_rng(0), np.arange(0, 20 * 6)  # six artists' every track
    fame = rng.random(ARTISTS) * 100
    plays = 3 * fame[ARTIST] + rng.normal(0, 2, TRACKS)
    columns = {"plays": hidden(plays, blank), "fame": np.concatenate([np.full(TRACKS + ALBUMS, np.nan), fame])}
    trained = Trained(table(columns, FACTS, TYPES))
    assert np.abs(trained.values("plays", blank) - plays[blank]).mean() < 4
    assert trained.quality["plays"]["baseline"] > 50
    assert np.flatnonzero(trained.store.is_blank("plays")).tolist() == blank.tolist()


def test_with_whole_albums_blank_the_reported_quality_is_what_the_blanks_get():
    rng = np.random.default_rng(1)
    usual = rng.integers(20, size=ARTISTS)[np.arange(ALBUMS) // 4]
    genre = np.where(rng.random(ALBUMS) < 0.75, usual, rng.integers(20, size=ALBUMS)).astype(str)[ALBUM]
    blank = np.flatnonzero(ALBUM % 4 == 0)
    trained = Trained(table({"genre": hidden(genre, blank)}, FACTS, TYPES))
    accuracy = (trained.values("genre", blank) == genre[blank]).mean()
    assert accuracy > 0.55
    # Held out track by track, copying the album would be right every time.
    assert trained.quality["genre"]["accuracy"] < 0.8
    assert trained.predict("genre", blank).probabilities.max(axis=1).mean() < 0.8


def test_noise_does_not_leak_through_shared_neighbours():
    rng = np.random.default_rng(2)
    columns = {"noise": rng.normal(size=TRACKS), "coin": rng.choice(["heads", "tails"], TRACKS)}
    quality = Trained(table(columns, FACTS, TYPES)).quality
    assert quality["noise"]["mean_absolute_error"] > 0.98 * quality["noise"]["baseline"]
    assert quality["coin"]["accuracy"] < 0.56


def test_hundreds_of_classes_are_told_by_another_column():
    rng, blank = np.random.default_rng(3), np.arange(100)
    city = rng.integers(200, size=1200)
    trained = Trained(
        table({"city": hidden(city.astype(str), blank), "mayor": (city + 1000).astype(str)}, kinds={"mayor": "text"})
    )
    assert (trained.values("city", blank) == city[blank].astype(str)).mean() > 0.95


def test_the_words_of_a_text_count():
    rng, blank = np.random.default_rng(4), np.arange(60)
    shelf = rng.choice(["fruit", "tool"], 300)
    words = {"fruit": ["Apple", "pear", "plum"], "tool": ["saw", "DRILL", "file"]}
    titles = [f"w{rng.integers(40)} {rng.choice(words[one])}, no. {row}" for row, one in enumerate(shelf)]
    trained = Trained(table({"shelf": hidden(shelf, blank), "title": titles}, kinds={"title": "text"}))
    assert (trained.values("shelf", blank) == shelf[blank]).all()
    assert "title" not in trained.quality


def test_the_matrices_count():
    rng, blank = np.random.default_rng(5), np.arange(0, TRACKS, 5)
    matrices = rng.normal(size=(len(TYPES), 2, 2, 1)).astype(np.float32)
    embedding = Embedding(matrices, matrices[:2], None, True, np.zeros(len(TYPES), dtype=np.float32))
    length = matrices[:TRACKS, 0, 1, 0] * 10
    trained = Trained(table({"length": hidden(length, blank)}, FACTS, TYPES), embedding=embedding)
    assert np.abs(trained.values("length", blank) - length[blank]).mean() < 1
