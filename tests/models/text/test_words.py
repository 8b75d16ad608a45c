import numpy as np
import pytest

from relatrix_models.data.attributes import Attributes, Column
from relatrix_models.text.words import LONGEST, Text, spelled, texts_of, words
from tests.support.pantry import AISLES

THINGS = " ".join(AISLES.values()).split()
PHRASES = [f"{first} {second}" for first in THINGS[:12] for second in THINGS[12:24]]


def titles(names):
    return [text.title for text in texts_of(names, [None] * len(names), Attributes())]


@pytest.mark.parametrize(
    "name",
    ["New_York", "http://example.org/NewYork", "http://example.org/a#New%20York", "dbr:New_York"],
)
def test_a_name_is_spelled_as_its_words(name):
    assert spelled(name) == "New York"


@pytest.mark.parametrize(
    "code",
    ["Q{}", "{:08}", "/m/0{:x}z", "person{}", "person_{}", "Track/{}", "GO:{:07}", "http://example.org/item/{}"],
)
def test_a_graph_of_codes_has_no_text(code):
    assert titles([code.format(number) for number in range(300)]) == []


def test_names_made_of_words_are_text_and_codes_among_them_are_not():
    assert titles([phrase.replace(" ", "_") for phrase in PHRASES] + ["Q42"]) == [*PHRASES, ""]


@pytest.mark.parametrize("first", [0x4E00, 0x0430, 0x0915])
def test_names_in_other_scripts_are_text(first):
    names = [chr(first + one) + chr(first + other) for one in range(12) for other in range(12)]
    assert titles(names) == names


def test_a_few_bare_names_are_not_worth_an_encoder():
    assert titles(PHRASES[:24]) == []


def test_a_label_leads_then_come_texts_that_are_words_and_each_is_cut():
    everyone, codes = np.arange(10), tuple(f"SKU-{number:05}" for number in range(10))
    notes = Column("notes", "text", everyone, everyone * 1.0, ("long " * 5000, *PHRASES[1:10]))
    attributes = Attributes((notes, Column("sku", "text", everyone, everyone * 1.0, codes)))
    texts = texts_of(codes, [*THINGS[:9], None], attributes)
    assert texts[1] == Text(THINGS[1], PHRASES[1])
    assert (len(texts[0].body), texts[9]) == (LONGEST, Text("", PHRASES[9]))


def test_words_ignore_case_and_width_and_keep_vowel_signs():
    assert words("Ｎｅｗ_YORK 東京 हिन्दी") == ["new", "york", "東", "京", "हिन्दी"]
