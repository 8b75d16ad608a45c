import random

import numpy as np
import pytest

from relatrix_models.matching.fit import fit_duplicates
from relatrix_models.matching.traits import Traits
from relatrix_models.papers.tasks import Numbering, arithmetic_facts, family_facts


def likeliest_pairs(facts):
    names = Numbering.of(facts)
    traits = Traits(names.graph(facts))
    left, right = np.triu_indices(len(names.entities), 1)
    chances = fit_duplicates(traits, np.random.default_rng(0), effort=0.3).probabilities(traits, left, right)
    return [({names.entities[left[at]], names.entities[right[at]]}, chances[at]) for at in np.argsort(-chances)]


@pytest.mark.parametrize(("facts", "name"), [(family_facts(), "Colin"), (arithmetic_facts(), "5")])
def test_a_copy_is_a_duplicate_and_siblings_or_numbers_are_not(facts, name):
    assert likeliest_pairs(facts)[0][1] < 0.2
    copy = [tuple("copy" if part == name else part for part in fact) for fact in facts if name in fact]
    (pair, chance), (_, next_chance), *_ = likeliest_pairs(facts + copy)
    assert pair == {name, "copy"}
    assert chance > 0.5 > 0.2 > next_chance


def test_three_names_for_one_entity_do_not_compete():
    facts = family_facts()
    own = [fact for fact in facts if "Colin" in fact]
    copies = [tuple(copy if part == "Colin" else part for part in fact) for copy in ("Col", "Cole") for fact in own]
    first = likeliest_pairs(facts + copies)[:3]
    assert all(pair < {"Colin", "Col", "Cole"} and chance > 0.5 for pair, chance in first)


def test_names_that_look_alike_for_want_of_facts_or_by_the_dozen_are_not_duplicates():
    two_leaves = [("a", "likes", "tea"), ("b", "likes", "tea"), *family_facts()]
    rooms = [(f"room {n}", link, f"{link} {n // 2}") for n in range(40) for link in ("floor", "wing", "key", "bell")]
    assert likeliest_pairs(two_leaves)[0][1] < 0.5
    assert likeliest_pairs(rooms)[0][1] < 0.5


def test_entities_split_in_two_are_found_though_others_of_their_kind_share_more():
    """Readers of a kind share ten books. Each also has ten books that hardly anyone else has."""
    rng, facts = random.Random(0), []
    for reader in range(150):
        books = [f"classic {reader % 5}.{n}" for n in range(10)] + [f"book {n}" for n in rng.sample(range(150), 10)]
        for book in books:
            names = [f"reader {reader}", f"alias {reader}"] if reader < 10 else [f"reader {reader}"]
            facts += [(name, "read", book) for name in (names if rng.random() < 0.3 else [rng.choice(names)])]
    first = [pair for pair, _ in likeliest_pairs(facts)[:10]]
    assert sum({f"reader {n}", f"alias {n}"} in first for n in range(10)) >= 6
