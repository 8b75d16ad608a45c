import random
from dataclasses import replace

import numpy as np
import pytest

from relatrix_models.data.graph import Adjacency
from relatrix_models.data.ranks import metrics, ranks
from relatrix_models.errors import Unsupported
from relatrix_models.extend import extend
from relatrix_models.fitting.control import Control
from relatrix_models.links.extension import newcomers
from relatrix_models.papers.tasks import addition_definitions, addition_facts, family_facts
from tests.models.worlds import GROUPS, World, addition, family, member_facts, society, society_facts


def assert_frozen(parent, child):
    old, new = parent.model.ranker.embedding, child.model.ranker.embedding
    for part in ("entities", "relations", "reverses", "offsets"):
        if getattr(old, part) is not None:
            assert getattr(new, part)[: len(getattr(old, part))].tobytes() == getattr(old, part).tobytes()


def arrivals(first, count):
    """Facts about new members, and the towns that they do not mention."""
    rng = random.Random(first)
    facts = [fact for n in range(first, first + count) for fact in member_facts(f"new {n}", n % GROUPS, rng)]
    return [fact for fact in facts if fact[1] != "lives_in"], [fact for fact in facts if fact[1] == "lives_in"]


def mrr(world, facts):
    """Of the matrices alone, so that rules cannot hide a poor fit."""
    known = Adjacency(world.names.triples([*world.facts, *facts]))
    return metrics(ranks(world.model.ranker.embedding.scores, world.names.triples(facts), known))["mrr"]


def share_right(world, facts):
    embedding, triples = world.model.ranker.embedding, world.names.triples(facts)
    return np.mean(embedding.scores(triples[:, 0], 2 * triples[:, 1]).argmax(axis=1) == triples[:, 2])


@pytest.mark.parametrize("sampled", [False, True], ids=["all at once", "in waves with sampled rivals"])
def test_new_entities_are_answerable_and_old_matrices_stay(sampled, monkeypatch):
    if sampled:
        monkeypatch.setattr(newcomers, "_WAVE_SIZE", 16)
        monkeypatch.setattr("relatrix_models.links.extension.wave.MOST_RIVALS", 128)
    facts, towns = arrivals(0, 40)
    grown = society().extended(facts)
    assert_frozen(society(), grown)
    assert share_right(grown, towns) > 0.9
    report = grown.report
    assert (report["new_entities"], report["added_facts"], report["unabsorbed_facts"]) == (40, len(facts), 0)
    assert report["new_questions"]["held_out"] == len(facts) // 10
    assert report["new_questions"]["mrr"] > 0.3


def test_ten_extensions_in_a_row_keep_old_answers_and_the_report_estimates_their_loss():
    world, towns, old = society(), [], society_facts()[1]
    for number in range(10):
        facts, more = arrivals(3 * number, 3)
        world, towns = world.extended(facts), towns + more
    assert_frozen(society(), world)
    assert share_right(world, towns) > 0.9
    # The new members' unstated towns are true, so they are not counted against the old answers.
    kept = mrr(replace(world, facts=world.facts + towns), old) / mrr(society(), old)
    assert kept > 0.95
    estimate = world.report["old_questions"]
    assert 0.8 < estimate["mrr"] / estimate["mrr_when_trained"] < 1


def test_names_linked_only_through_other_new_names_find_their_place():
    """The stranger's one fact is a new club, whose other members are new too."""
    rng, facts = random.Random(0), [("stranger", "member_of", "new club")]
    for name in ("first", "second", "third", "fourth"):
        facts += [*member_facts(name, 3, rng), (name, "member_of", "new club")]
    grown = society().extended(facts)
    assert grown.best("stranger", "lives_in") == "town 3"
    assert share_right(grown, [("stranger", "lives_in", "town 3")]) == 1


def test_a_new_answer_gets_rules_that_end_in_it_and_the_old_rules_stay():
    grown = society().extended([(f"person 2.{number}", "enjoys", "rowing") for number in range(20)])
    old, new = (world.model.ranker.context for world in (society(), grown))
    (rowing,), enjoys = grown.ids("rowing"), np.full(2, 2 * grown.names.relations.index("enjoys"))
    places, confidences = new.constant_matcher.forwards(grown.ids("person 2.24", "person 5.24"), enjoys)
    assert confidences[places == rowing].max() > 0.5
    assert confidences[places == new.graph.entities + rowing].max(initial=0) < 0.2

    def listed(rules):
        return set(zip(*(column.tolist() for column in vars(rules).values()), strict=True))

    assert listed(old.constant_rules) < listed(new.constant_rules)


def test_a_new_relation_is_learned_from_its_facts():
    facts = [(f"person {g}.{n}", "votes_in", f"town {g}") for g in range(GROUPS) for n in range(25)]
    grown = society().extended(facts[::2])
    assert_frozen(society(), grown)
    assert share_right(grown, facts[1::2]) > 0.9


def test_a_new_relation_is_learned_from_its_definition_or_from_a_few_facts():
    sums = [fact for fact in addition_facts() if fact[1] == "+4"]
    defined = addition().extended([fact for fact in addition_definitions() if "+4" in fact], new_relations=["+4"])
    assert_frozen(addition(), defined)
    assert min(defined.ask(subject, "+4")[total] for subject, _, total in sums) > 0.8
    assert share_right(addition().extended(sums[3:]), sums) > 0.8


@pytest.mark.parametrize("options", [{}, {"model": "lre", "epochs": 200}, {"preset": "paper", "epochs": 150}], ids=str)
def test_a_dense_model_takes_a_new_entity(options):
    parent = World.trained(family_facts(), max_seconds=20, **options) if options else family()
    kin = [("Chris", relation, end) for subject, relation, end in family_facts() if subject == "Colin"]
    grown = parent.extended([fact for fact in kin if fact[1] != "has_mother"])
    assert_frozen(parent, grown)
    assert (grown.best("Chris", "has_father"), grown.best("Chris", "has_mother")) == ("James", "Victoria")


def test_an_lre_model_refuses_higher_order_facts_and_any_model_a_change_of_kinds():
    lre = World.trained([("a", "r", "b"), ("b", "s", "a")], model="lre", epochs=5)
    with pytest.raises(Unsupported, match="LRE"):
        lre.extended([("r", "inverse", "s")])
    with pytest.raises(Unsupported, match="between entity and relation"):
        extend(lre.model, replace(lre.model.graph, slots=~lre.model.graph.slots), "frozen", 0, Control())


@pytest.mark.parametrize("mode", ["frozen", "finetune"])
def test_with_nothing_new_nothing_changes(mode):
    same = society().extended(mode=mode)
    before, after = society().model.to_tensors(), same.model.to_tensors()
    assert all(np.array_equal(before[name], after[name]) for name in before)
    assert (same.report["retrain_due"], same.report["new_questions"]["mrr"]) == (False, None)
    assert same.report["old_questions"]["mrr"] == pytest.approx(society().report["metrics"]["mrr"])


def test_changes_among_old_names_wait_for_finetuning_which_absorbs_them():
    left = [fact for fact in society().facts if fact[0] == "person 0.0" and fact[1] != "enjoys"]
    joined = member_facts("person 0.0", 5, random.Random(0))[:5]
    frozen = society().extended(joined, left)
    assert_frozen(society(), frozen)
    assert frozen.report["unabsorbed_facts"] == frozen.extended().report["unabsorbed_facts"] == len(left) + 5
    assert frozen.extended(left, joined).report["unabsorbed_facts"] == 0
    assert share_right(frozen, joined[:2]) == 0
    tuned = frozen.extended(mode="finetune")
    assert tuned.report["unabsorbed_facts"] == 0
    assert share_right(tuned, joined[:2]) == 1
    assert mrr(tuned, society_facts()[1]) > 0.9 * mrr(society(), society_facts()[1])


def test_finetuning_a_dense_model_absorbs_a_correction():
    wrong, right = [("Margaret", "has_husband", "Arthur")], [("Margaret", "has_husband", "Colin")]
    assert share_right(family().extended(right, wrong, mode="finetune"), right) == 1


def test_a_retrain_is_due_once_growth_adds_up():
    first = society().extended(arrivals(0, 4)[0])
    assert (first.report["retrain_due"], first.report["retrain_reason"]) == (False, None)
    assert society().extended(delete=society().facts[:100]).report["retrain_reason"].startswith("100 changed facts")
    for number in range(2):
        first = first.extended([(f"visitor {number}.{n}", "enjoys", f"hobby {n % 30}") for n in range(40)])
    assert first.report["retrain_due"]
    assert "since the last full training" in first.report["retrain_reason"]
