from dataclasses import replace

import numpy as np
import pytest

from relatrix_models.data.attributes import AttributeColumn, Attributes
from relatrix_models.text import EntityText, name_as_words, sources_of, texts_of, tokenize
from relatrix_models.text.terms import MOST_CHARACTERS
from tests.support.pantry import AISLES

THINGS = " ".join(AISLES.values()).split()
PHRASES = [f"{first} {second}" for first in THINGS[:12] for second in THINGS[12:24]]


def read(names, labels=None, columns=(), kept=()):
    given = names, labels or [None] * len(names), Attributes(tuple(columns))
    return texts_of(*given, sources_of(*given, kept))


def titles(names, kept=()):
    return [text.title for text in read(names, kept=kept)]


@pytest.mark.parametrize(
    "name",
    ["New_York", "http://example.org/NewYork", "http://example.org/a#New%20York", "dbr:New_York", "<dbr:New_York>"],
)
def test_a_name_is_spelled_as_its_words(name):
    assert name_as_words(name) == "New York"


@pytest.mark.parametrize(
    "code",
    ["Q{}", "{:08}", "/m/0{:x}z", "person{}", "person_{}", "Track/{}", "GO:{:07}", "http://example.org/item/{}"],
)
def test_a_graph_of_codes_has_no_text(code):
    assert titles([code.format(number) for number in range(300)]) == []


def test_names_made_of_words_are_text_and_codes_among_them_are_not():
    assert titles([phrase.replace(" ", "_") for phrase in PHRASES] + ["Q42"]) == [*PHRASES, ""]


def test_short_words_numbers_and_colons_stay_in_a_name():
    names = ["Li_Na", "To_Be_or_Not_to_Be", "Apollo_11", "Star_Wars:_Episode_IV"]
    assert titles(names + PHRASES)[:4] == [name.replace("_", " ") for name in names]


def test_a_numerous_minority_of_names_is_read_and_the_numbered_rest_is_not():
    assert titles(PHRASES + [f"user_{number}" for number in range(1500)]) == PHRASES + [""] * 1500


def test_what_a_model_has_read_stays_read():
    names = sources_of(PHRASES, [None] * len(PHRASES), Attributes())
    assert titles(PHRASES[:20] + [f"Q{number}" for number in range(999)], names)[:20] == PHRASES[:20]

    codes, everyone = [f"Q{number}" for number in range(10)], np.arange(10)
    notes = AttributeColumn("notes", "text", everyone, everyone * 1.0, tuple(PHRASES[:10]))
    kept = sources_of(codes, [None] * 10, Attributes((notes,)))
    repeated = replace(notes, kind="category", values=np.zeros(10), levels=(PHRASES[0],))
    assert read(codes, columns=[repeated], kept=kept) == [EntityText("", PHRASES[0])] * 10


def test_the_first_description_or_label_in_a_graph_with_other_text_is_read():
    about = AttributeColumn("about", "text", np.array([0]), np.zeros(1), ("A dented brass tuba",))
    texts = read(["Q1", "Q2", *PHRASES], [None, "Oboe"] + [None] * len(PHRASES), [about])
    assert texts[:2] == [EntityText("", "A dented brass tuba"), EntityText("Oboe", "")]


@pytest.mark.parametrize("first", [0x4E00, 0x0430, 0x0915])
def test_names_in_other_scripts_are_text(first):
    names = [chr(first + one) + chr(first + other) for one in range(12) for other in range(12)]
    assert titles(names) == names


def test_a_few_bare_names_are_not_worth_an_encoder():
    assert titles(PHRASES[:24]) == []


def test_a_label_leads_then_come_texts_that_are_words_and_each_is_cut():
    everyone, codes = np.arange(10), tuple(f"SKU-{number:05}" for number in range(10))
    notes = AttributeColumn("notes", "text", everyone, everyone * 1.0, ("long " * 5000, *PHRASES[1:10]))
    texts = read(codes, [*THINGS[:9], None], [notes, AttributeColumn("sku", "text", everyone, everyone * 1.0, codes)])
    assert texts[1] == EntityText(THINGS[1], PHRASES[1])
    assert (len(texts[0].body), texts[9]) == (MOST_CHARACTERS, EntityText("", PHRASES[9]))


def test_words_ignore_case_and_width_and_keep_vowel_signs():
    assert tokenize("Ｎｅｗ_YORK 東京 हिन्दी") == ["new", "york", "東", "京", "हिन्दी"]
