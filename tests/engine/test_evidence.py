import random

import numpy as np
import pytest

from relatrix.engine.checks import check
from relatrix.engine.evidence import explain
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.view import View
from relatrix.schemas.facts import Statement
from tests.support.rules import assert_sound


def explainer(facts, false=()):
    ids = {}
    rows = [[*(ids.setdefault(name, len(ids)) for name in one), one not in false] for one in [*facts, *false]]
    view = View(Snapshot(1, list(ids), np.array(rows, dtype=np.int32), {}), None)

    def evidence(subject, relation, end):
        statement = Statement(subject=subject, relation=relation, object=end)
        return explain(view, statement, check(view, [statement], 0.5)[0]).model_dump()["evidence"]

    return evidence


@pytest.mark.parametrize("seed", range(4))
def test_all_evidence_is_sound_on_random_graphs_with_loops_and_hubs(seed):
    rng = random.Random(seed)
    people = [f"p{n}" for n in range(36)]
    facts = {(one, "in", f"club{n % 3}") for n, one in enumerate(people)}
    facts |= {(one, "likes", f"game{n % 3}") for n, one in enumerate(people) if rng.random() < 0.9}
    for _ in range(30):
        one, other = rng.choices(people[:12], k=2)
        facts |= {(one, "knows", other), (other, rng.choice(["knows", "met"]), one)}
    facts = sorted(facts)
    evidence = explainer(facts)
    statements = rng.sample(facts, 25) + [(rng.choice(people[:12]), "knows", rng.choice(people[:12])) for _ in range(5)]
    found = [(one, statement) for statement in statements for one in evidence(*statement)]
    assert {'"' in one["rule"] for one, _ in found} == {True, False}
    for one, statement in found:
        assert_sound(one, statement, facts)


def shop():
    """Twelve makers with three lines of four items. A maker keeps to one style, and its first line's is not stored."""
    facts = []
    for line in range(36):
        facts.append((f"line{line}", "maker", f"maker{line // 3}"))
        for item in (f"item{line}.{n}" for n in range(4)):
            facts += [(item, "line", f"line{line}"), ("catalogue", "lists", item), (item, "size", item[-1])]
            facts += [(item, "style", f"style{line // 3 % 3}")] * bool(line % 3)
    return facts


def test_a_neighbours_neighbour_is_the_reason_and_what_everything_shares_is_none():
    evidence = explainer(shop())
    (best,) = evidence("item0.0", "style", "style0")
    assert [fact["relation"] for fact in best["facts"]] == ["line", "maker", "maker", "line", "style"]
    assert (best["support"], best["confidence"]) == (96, 96 / 144)
    assert evidence("item0.0", "style", "style1") == []


def test_a_rule_that_speaks_more_for_a_rival_is_no_reason():
    odd = [("item0.9", "line", "line1"), ("item0.9", "style", "style1")]
    evidence = explainer(shop() + odd)
    assert evidence("item0.0", "style", "style0")
    assert evidence("item0.0", "style", "style1") == []


def test_much_support_outranks_a_perfect_record_of_a_few_and_false_statements_count_against():
    facts = [(f"a{n}", relation, f"b{n}") for n in range(30) for relation in ("often", "r") if n or relation != "r"]
    facts += [(f"a{n}", "seldom", f"b{n}") for n in range(4)] + [("c", "often", "d")]
    found = explainer(facts, [("c", "r", "d")])("a0", "r", "b0")
    assert [(one["rule"], one["confidence"]) for one in found] == [
        ("r(X, Y) ⇐ often(X, Y)", 29 / 31),
        ("r(X, Y) ⇐ seldom(X, Y)", 3 / 4),
    ]
    facts += [("a0", "r", "b0")]
    assert [one["confidence"] for one in explainer(facts)("a0", "r", "b0")] == [30 / 31, 1]
