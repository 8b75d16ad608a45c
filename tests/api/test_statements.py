import pytest

from tests.support.calls import as_facts, batch, ok, post_facts, ring, stored, trained
from tests.support.rules import assert_sound


def term(subject, *path):
    return {"subject": subject, "path": list(path)}


def cited(explanation):
    facts = (fact for evidence in explanation["evidence"] for fact in evidence["facts"])
    return {(fact["subject"], fact["relation"], fact["object"], True) for fact in facts}


def test_check_tells_stored_from_likely_from_unlikely(http, family):
    facts = as_facts(
        [("Colin", "has_mother", "Victoria"), *(("Colin", "has_father", x) for x in ("James", "Emma", "?"))]
    )
    known, likely, unlikely, unknown = batch(http, family, "check", "facts", facts)
    assert (known["holds"], known["probability"], known["known"]) == (True, 1, True)
    assert (likely["holds"], likely["known"], unlikely["holds"]) == (True, False, False)
    assert unknown["error"]["code"] == "unknown_name"
    wary = batch(http, family, "check", "facts", facts[2:3], prior=0.1)[0]["probability"]
    even = unlikely["probability"]
    assert wary / (1 - wary) == pytest.approx(even / (1 - even) / 9, rel=1e-3)


def test_check_does_not_guess_without_a_model(http, graph):
    post_facts(http, graph, [("a", "r", "b")])
    post_facts(http, graph, [("a", "r", "c")], holds=False)
    false, open_one = batch(http, graph, "check", "facts", as_facts([("a", "r", "c"), ("b", "r", "a")]))
    assert (false["holds"], false["probability"], false["known"]) == (False, 0, True)
    assert (open_one["holds"], open_one["probability"], open_one["warnings"][0]["code"]) == (None, None, "not_in_model")


def test_explain_cites_stored_facts_and_says_when_there_are_none(http, family):
    facts = [("Colin", "has_father", "James"), ("Colin", "has_mother", "Victoria"), ("Colin", "has_father", "Emma")]
    predicted, known, baseless = batch(http, family, "explain", "facts", as_facts(facts))
    rules = {evidence["rule"]: evidence for evidence in predicted["evidence"]}
    assert rules["has_father(X, Y) ⇐ has_mother(X, A) ∧ has_husband(A, Y)"]["facts"] == as_facts(
        [("Colin", "has_mother", "Victoria"), ("Victoria", "has_husband", "James")],
        subject_label=None,
        object_label=None,
    )
    assert cited(predicted) | cited(known) <= set(stored(http, family))
    assert cited(known)
    assert (*facts[1], True) not in cited(known)
    assert (baseless["evidence"], baseless["warnings"][0]["code"]) == ([], "no_evidence")


def test_a_mined_rule_has_the_figures_of_the_statement_as_shown(http, family):
    facts = [fact[:3] for fact in stored(http, family)]
    statements = [("Colin", "has_father", "Victoria"), ("Victoria", "has_wife", "James"), *facts[::9]]
    results = batch(http, family, "explain", "facts", as_facts(statements))
    for statement, result in zip(statements, results, strict=True):
        for evidence in result["evidence"]:
            assert_sound(evidence, statement, facts)
    assert all(result["evidence"] for result in results[2:])
    assert max((one["confidence"] for result in results[:2] for one in result["evidence"]), default=0) <= 0.5


@pytest.mark.parametrize("store", [post_facts, trained])
def test_a_deleted_fact_is_no_longer_cited(http, graph, store):
    store(http, graph, ring(12))
    statement, reason = as_facts([("n0", "next", "n1")]), ("n1", "previous", "n0")
    before = batch(http, graph, "explain", "facts", statement)[0]
    assert (*reason, True) in cited(before)
    ok(http.post(f"/v1/graphs/{graph}/facts/delete", json={"facts": as_facts([reason])}))
    assert (*reason, True) not in cited(batch(http, graph, "explain", "facts", statement)[0])


def test_equal_compares_what_terms_denote_even_when_a_step_is_predicted(http, family):
    cases = [
        (term("Colin", "has_father"), term("Victoria", "has_husband"), True),
        (term("Colin", "has_father"), {"subject": "James"}, True),
        (term("Colin", "has_father"), term("Jennifer", "has_husband"), False),
        (term("Colin", "has_uncle"), term("Charlotte", "has_uncle"), True),
        (term("Colin", "has_uncle"), term("Arthur"), False),
        (term("Colin", "has_wife"), term("Charlotte", "has_husband"), False),
        (term("Colin"), term("Colin"), True),
        (term("Colin"), term("Charlotte"), False),
    ]
    results = batch(http, family, "equal", "pairs", [{"left": left, "right": right} for left, right, _ in cases])
    assert [result["equal"] for result in results] == [expected for *_, expected in cases]
