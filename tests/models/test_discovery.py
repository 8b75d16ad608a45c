from dataclasses import replace

import numpy as np
import pytest

from relatrix_models.data.graph import among, unpack
from relatrix_models.fitting.control import Control
from relatrix_models.links.discovery import find_missing_facts, find_suspect_facts
from relatrix_models.matching.decisions import Decisions
from relatrix_models.matching.duplicate_pairs import Links, find_duplicates
from tests.models.worlds import WITHHELD_KIN, family, society, society_facts


def suspect(model, *arguments):
    return find_suspect_facts(model.ranker, model.chosen, *arguments)


def search(kind, world, limit, graph=None, relation=None):
    number = None if relation is None else world.names.relations.index(relation)
    return kind(world.model, graph or world.model.graph, limit, number, Control())


def test_the_likeliest_missing_facts_are_the_withheld_ones():
    facts, chances = search(find_missing_facts, family(), 10)
    assert set(family().named(facts[:2])) == set(WITHHELD_KIN)
    assert chances[1] > 0.5 > chances[2]
    assert (np.diff(chances) <= 0).all()
    facts, _ = search(find_missing_facts, society(), 10, relation="lives_in")
    assert {fact[1] for fact in society().named(facts)} == {"lives_in"}
    assert len(set(society().named(facts)) & set(society_facts()[1])) >= 9


def test_nothing_stored_since_as_true_or_false_is_missing_nor_is_a_name_with_no_facts_offered():
    world = family()
    graph, (true, false), gone = world.model.graph, world.names.triples(WITHHELD_KIN)[:, None], world.ids("Emma")
    facts = np.vstack([graph.facts[(graph.facts[:, ::2] != gone).all(axis=1)], true])
    today = replace(graph, facts=facts, false_facts=false)
    found, _ = search(find_missing_facts, world, 1000, today)
    assert len(np.unique(found, axis=0)) == 1000
    assert not among(found, np.vstack([facts, false])).any()
    assert gone not in found[:, ::2]


@pytest.mark.parametrize(
    ("world", "wrong", "relation"),
    [
        (family, [("Charlotte", "has_uncle", "Maria"), ("Emma", "has_son", "Arthur")], None),
        (society, [("person 0.1", "member_of", "club 4.0"), ("person 2.2", "member_of", "club 7.3")], "member_of"),
    ],
)
def test_wrong_facts_are_suspect_even_after_the_model_has_learned_them(world, wrong, relation):
    misled = world().extended(wrong, mode="finetune")
    facts, chances = search(suspect, misled, 4, relation=relation)
    assert set(wrong) <= set(misled.named(facts))
    assert (np.diff(chances) >= 0).all()
    assert chances[0] < 0.5


def test_a_duplicate_that_came_with_an_extension_is_found_with_the_probability_of_the_pair_alone():
    world = family().extended(
        [tuple("Jim" if part == "James" else part for part in fact) for fact in family().facts if "James" in fact]
    )
    model, everyone = world.model, np.arange(world.model.graph.entities)
    links, undecided = Links(model.duplicates, model.traits, everyone, everyone >= 0), np.empty((0, 3), np.int64)
    found = find_duplicates([], links, None, Decisions.of(len(everyone), undecided), Control())
    best = np.argsort(-found.probabilities)[:30]
    pairs, chances = np.column_stack(unpack(found.keys[best])), found.probabilities[best]
    assert set(pairs[0]) == set(world.ids("James", "Jim"))
    assert chances[0] > 0.5 > chances[1]
    assert [world.model.same_entity(pair[1:], pair[:1])[0] for pair in pairs] == pytest.approx(chances)
    assert world.model.same_entity(world.ids("Colin"), world.ids("Colin")) == 1
