import json
import operator
import random
from datetime import date

import pytest

from relatrix.client import Client
from tests.support.calls import QUICK, ask, batch, names, ok, post_facts, problem, run_job

PEOPLE = [f"p{number}" for number in range(120)]
BLANK = PEOPLE[:8]
OPERATORS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
OPERATORS["in"] = lambda value, values: value in values


def is_senior(person):
    return int(person[1:]) % 2 == 1


def describe(person):
    number = int(person[1:])
    return {
        "age": (60 if is_senior(person) else 20) + number % 7,
        "plan": "pension" if is_senior(person) else "student",
        "joined": f"20{10 + number % 11}-03-01",
    }


def make_facts():
    """Seniors buy tea and slippers, the others cola and games, and each knows two others."""
    rng = random.Random(0)
    facts = set()
    for person in PEOPLE:
        usual = ["tea", "slippers", "radio"] if is_senior(person) else ["cola", "games", "phone"]
        facts |= {(person, "bought", product) for product in usual if rng.random() < 0.8}
        facts |= {(person, "knows", other) for other in rng.sample(PEOPLE, 2)}
        facts.add((person, "visits", "park" if is_senior(person) else "club"))
    return sorted(facts)


FACTS = make_facts()
CELLS = {person: describe(person) for person in PEOPLE if person not in BLANK}
ENTITIES = {name for subject, _, target in FACTS for name in (subject, target)}


def bought(product):
    return {"relation": "bought", "object": product}


def condition(attribute, op, value):
    return {"attribute": attribute, "op": op, "value": value}


@pytest.fixture(scope="module")
def http(sqlite_server):
    """The graph `buyers` has a model, and `buyers.raw` has the same data and none."""
    http = sqlite_server.http
    for graph in ("buyers", "buyers.raw"):
        rows = [{"name": person, "type": "person", "attributes": CELLS.get(person, {})} for person in PEOPLE]
        ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": rows}))
        post_facts(http, graph, FACTS)
    run_job(http, "/v1/graphs/buyers/train", QUICK)
    return http


def query(http, question, graph="buyers", **options):
    [result] = batch(http, graph, "query", "queries", [question | options])
    return result


def by_plain_sets(part):
    if isinstance(part, str):
        return {part}
    if "not" in part:
        return ENTITIES - by_plain_sets(part["not"])
    if "attribute" in part:
        test = OPERATORS[part["op"]]
        return {person for person, cells in CELLS.items() if test(cells[part["attribute"]], part["value"])}
    if "all_of" in part:
        return set.intersection(*map(by_plain_sets, part["all_of"]))
    if "any_of" in part:
        return set.union(*map(by_plain_sets, part["any_of"]))

    path = part.get("path") or [part["relation"]]
    is_forwards = "subject" in part
    reached = by_plain_sets(part["subject" if is_forwards else "object"])
    for step in path if is_forwards else reversed(path):
        pairs = [(subject, target) for subject, relation, target in FACTS if relation == step.lstrip("^")]
        if is_forwards == step.startswith("^"):
            pairs = [pair[::-1] for pair in pairs]
        reached = {end for start, end in pairs if start in reached}
    return reached


def draw_condition(rng):
    attribute = rng.choice(["age", "plan", "joined"])
    op = rng.choice(["eq", "ne", "in"] if attribute == "plan" else list(OPERATORS))
    values = [describe(rng.choice(PEOPLE))[attribute] for _ in range(2)]
    return condition(attribute, op, values if op == "in" else values[0])


def draw_part(rng, depth):
    """Most of its answers are people."""
    kind = rng.choice(["step", "all_of", "all_of", "any_of"]) if depth else "name"
    if kind == "name":
        return rng.choice(
            [
                bought(rng.choice(["tea", "slippers", "cola", "games"])),
                {"subject": rng.choice(PEOPLE), "relation": "knows"},
                {"object": rng.choice(PEOPLE), "path": ["knows", rng.choice(["knows", "^knows"])]},
            ]
        )
    if kind == "step":
        step = rng.choice([{"relation": "knows"}, {"path": ["^knows"]}, {"path": ["bought", "^bought"]}])
        return step | {rng.choice(["subject", "object"]): draw_part(rng, depth - 1)}
    items = [draw_part(rng, rng.randrange(depth)) for _ in range(rng.randint(1, 3))]
    if kind == "all_of":
        items += [draw_condition(rng) for _ in range(rng.randint(0, 1))]
        items = [{"not": item} if rng.random() < 0.3 else item for item in items]
        rng.shuffle(items)
    return {kind: items}


@pytest.mark.parametrize("graph", ["buyers.raw", "buyers"])
def test_known_answers_are_exactly_those_of_plain_sets_and_come_first(http, graph):
    rng = random.Random(1)
    questions = [draw_part(rng, depth=3) for _ in range(60)]
    results = batch(http, graph, "query", "queries", [question | {"limit": 1000} for question in questions])
    assert sum(0 < len(by_plain_sets(question)) < len(PEOPLE) for question in questions) > 30

    for question, result in zip(questions, results, strict=True):
        expected = by_plain_sets(question)
        known = result["answers"][: len(expected)]
        predicted = result["answers"][len(expected) :]
        assert {answer["name"] for answer in known} == expected, question
        assert all(answer["known"] and answer["probability"] == 1 for answer in known)
        assert all(hop["status"] == "stored" for answer in known for hop in answer["via"])
        assert not any(answer["known"] for answer in predicted)
        assert graph == "buyers" or not predicted

        probabilities = [answer["probability"] for answer in predicted]
        assert probabilities == pytest.approx(sorted(probabilities, reverse=True), abs=1e-6)
        assert all(0 < probability < 1 for probability in probabilities)
        for hop in (hop for answer in result["answers"] for hop in answer["via"]):
            is_stored = (hop["subject"], hop["relation"], hop["object"]) in FACTS
            assert (hop["known"], hop["probability"] == 1) == (is_stored, is_stored)


def test_a_blank_meets_a_condition_by_its_predicted_value(http):
    visitors = {"any_of": [{"relation": "visits", "object": place} for place in ("park", "club")]}
    for senior in (condition("age", "gt", 40), condition("plan", "eq", "pension"), condition("plan", "ne", "student")):
        answers = query(http, {"all_of": [visitors, senior]}, known="exclude", candidates=BLANK)["answers"]
        likely = [answer for answer in answers if answer["probability"] > 0.5]
        assert {answer["name"] for answer in likely} == set(filter(is_senior, BLANK))
        for answer in likely:
            [cell] = answer["conditions"]
            assert (cell["entity"], cell["attribute"], cell["known"]) == (answer["name"], senior["attribute"], False)
            assert cell["value"] == "pension" or cell["value"] > 50
            assert [hop["object"] for hop in answer["via"]] == ["park"]


def test_a_condition_and_its_opposite_share_a_blank_between_them(http):
    def probability(op, value):
        [answer] = query(http, {"all_of": [condition("age", op, value)]}, candidates=["p1"])["answers"]
        return answer["probability"]

    for op, opposite in (("lt", "ge"), ("le", "gt"), ("eq", "ne")):
        assert probability(op, 63) + probability(opposite, 63) == pytest.approx(1, abs=1e-4)
    assert probability("le", 63) == pytest.approx(probability("lt", 63) + probability("eq", 63), abs=1e-4)


def test_a_blank_lies_in_a_range_by_the_share_between_its_ends(http):
    def probability(*conditions):
        answers = query(http, {"all_of": [condition("age", *one) for one in conditions]}, candidates=["p1"])["answers"]
        return sum(answer["probability"] for answer in answers)

    between = probability(("le", 65)) - probability(("lt", 60))
    assert probability(("ge", 60), ("le", 65)) == pytest.approx(between, abs=1e-4)
    assert between > 0.01
    assert probability(("gt", 63), ("lt", 63)) == 0


def test_a_predicted_answer_cites_its_predicted_fact_and_a_stored_one_under_not_rules_it_out(http):
    question = {"all_of": [bought("tea"), bought("slippers"), {"not": bought("radio")}]}
    answers = query(http, question, known="exclude", limit=1000)["answers"]
    assert is_senior(answers[0]["name"])
    assert "predicted" in {hop["status"] for hop in answers[0]["via"]}
    assert not by_plain_sets(bought("radio")) & {answer["name"] for answer in answers}


def test_a_known_answer_that_the_model_would_rule_out_is_warned_of(http):
    question = {"all_of": [{"relation": "visits", "object": "park"}, {"not": condition("age", "gt", 40)}]}
    result = query(http, question, limit=4)
    assert set(names(result)) == set(filter(is_senior, BLANK))
    assert [warning["code"] for warning in result["warnings"] if "'p1'" in warning["detail"]] == ["likely_excluded"]
    result = query(http, {"all_of": [bought("tea"), {"not": bought("cola")}]})
    assert "likely_excluded" not in [warning["code"] for warning in result["warnings"]]


def test_a_fact_stored_as_false_is_never_predicted_as_a_step(http, graph):
    post_facts(http, graph, [("a", "r", "b"), ("b", "r", "c"), ("c", "r", "d"), ("d", "r", "a")])
    run_job(http, f"/v1/graphs/{graph}/train", QUICK)
    question = {"any_of": [{"subject": "a", "relation": "r"}, {"subject": "b", "relation": "r"}]}
    assert "d" in names(query(http, question, graph))
    post_facts(http, graph, [("a", "r", "d"), ("b", "r", "d")], holds=False)
    assert "d" not in names(query(http, question, graph))


def test_the_url_and_the_client_ask_the_same(http, sqlite_server):
    items = [{"any_of": [bought("tea"), bought("cola")]}, {"not": bought("radio")}]
    expected = query(http, {"all_of": [*items, condition("joined", "ge", "2015-01-01")]})
    assert ask(http, "buyers", all_of=json.dumps([*items, condition("joined", "ge", "2015-01-01")])) == expected
    with Client(sqlite_server.url) as client:
        reply = client.graph("buyers").query(all_of=[*items, condition("joined", "ge", date(2015, 1, 1))])
    assert reply.model_dump() == expected
    assert list(reply.to_pandas()["name"]) == names(expected)


def nested(depth):
    return {"subject": "p0" if depth == 1 else nested(depth - 1), "relation": "knows"}


@pytest.mark.parametrize(
    ("question", "code", "cause"),
    [
        ({"not": bought("tea")}, "invalid_request", "belongs in an all_of"),
        ({"any_of": [condition("age", "gt", 1)]}, "invalid_request", "belongs in an all_of"),
        ({"all_of": [{"not": {"not": bought("tea")}}]}, "invalid_request", "undo each other"),
        ({"all_of": [bought("tea")], "any_of": [bought("tea")]}, "invalid_request", "give one of them"),
        ({"subject": bought("tea"), "object": "p0"}, "invalid_request", "give names"),
        ({"all_of": [condition("plan", "gt", "student")]}, "invalid_request", "has no order"),
        ({"all_of": [condition("age", "gt", "old")]}, "invalid_request", "'age' is a number"),
        ({"all_of": [condition("aeg", "gt", 1)]}, "unknown_name", "no attribute 'aeg'"),
        ({"all_of": [bought("tea"), {"not": bought("teaa")}]}, "unknown_name", "'teaa'"),
        (nested(9), "invalid_request", "at most 8 deep"),
        ({"all_of": [{"any_of": [bought("tea")] * 13}] * 5}, "invalid_request", "this has 65"),
    ],
)
def test_a_bad_question_fails_alone_and_names_its_cause(http, question, code, cause):
    bad, good = batch(http, "buyers", "query", "queries", [question, nested(8)])
    assert bad["error"]["code"] == code
    assert cause in bad["error"]["detail"]
    assert len(good["answers"][0]["via"]) == 8


def test_the_deepest_question_fits_in_a_body_and_an_unknown_field_is_refused_at_any_depth(http):
    question = bought("tea")
    for _ in range(7):
        question = {"all_of": [{"not": question}]}
    assert set(names(query(http, question, "buyers.raw", limit=1000))) == by_plain_sets(question)
    misspelt = {"all_of": [{"any_of": [bought("tea") | {"limt": 3}]}]}
    refusal = problem(http.post("/v1/graphs/buyers/query", json={"queries": [misspelt]}), 422, "invalid_request")
    assert "limt" in refusal["detail"]
