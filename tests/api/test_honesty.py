"""What a training says of its own model, and what it learns beyond links."""

import random

import pytest

from relatrix_models.papers import family_facts
from tests.support.calls import as_facts, ask, batch, names, ok, post_facts, problem, run_job

QUICK = {"blocks": 8, "epochs": 15, "max_seconds": 600}


@pytest.fixture
def http(sqlite_server):
    return sqlite_server.http


def train(http, graph, **options):
    return run_job(http, f"/v1/graphs/{graph}/train", QUICK | options)["result"]


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


def shop(rng, albums=240, tracks=6):
    """Tracks on albums by artists. An album has one genre, which is its artist's three times in four."""
    facts, genres = [], {}
    for album in range(albums):
        artist = album // 4
        facts.append((f"album {album}", "by", f"artist {artist}"))
        genre = f"genre {artist % 6 if rng.random() < 0.75 else rng.randrange(6)}"
        for track in (f"track {album}.{number}" for number in range(tracks)):
            facts.append((track, "on", f"album {album}"))
            genres[track] = genre
    return facts, genres


def test_gaps_that_come_in_groups_are_measured_and_filled_honestly(http, graph):
    facts, genres = shop(rng := random.Random(0), albums=720, tracks=2)  # an album is one case, so many are needed
    gone = {f"track {album}" for album in rng.sample(range(720), 144)}
    hidden = {track: genre for track, genre in genres.items() if track.partition(".")[0] in gone}
    post_facts(http, graph, facts + [(track, "genre", genre) for track, genre in genres.items() if track not in hidden])
    result = train(http, graph, targets=["genre"])
    (gap,) = result["metrics"]["gaps"]
    assert gap.items() >= {"relation": "genre", "side": "object", "missing": len(hidden), "grouped_by": ["on"]}.items()
    assert (codes(result), result["metrics"]["estimated"]) == ([], False)

    asked = [{"subject": track, "relation": "genre", "limit": 1} for track in hidden]
    best = [reply["answers"][0] for reply in batch(http, graph, "query", "queries", asked)]
    right = sum(answer["name"] == genre for answer, genre in zip(best, hidden.values(), strict=True)) / len(best)
    assert right > 0.55 > 0.3 > gap["baseline"]["hits_at_1"]
    assert gap["hits_at_1"] == pytest.approx(right, abs=0.15)
    assert sum(answer["probability"] for answer in best) / len(best) == pytest.approx(right, abs=0.15)


def test_a_poor_model_says_so_and_if_better_keeps_it_from_answering(http, graph):
    facts, genres = shop(random.Random(0))
    post_facts(http, graph, facts + [(track, "genre", genre) for track, genre in genres.items()])
    good = train(http, graph, activate="if_better")
    assert (good["activated"], codes(good)) == (True, [])
    poor = train(http, graph, activate="if_better", max_seconds=0.001, rules=False)
    assert (poor["activated"], codes(poor)) == (False, ["cut_short", "no_better_than_baseline", "worse_than_active"])
    assert ok(http.get(f"/v1/graphs/{graph}"))["model_version"] == 1
    assert codes(ok(http.get(f"/v1/graphs/{graph}/models/2"))) == codes(poor)

    post_facts(http, graph, [("track 0.9", "on", "album 0")])
    extended = run_job(http, f"/v1/graphs/{graph}/extend")["result"]
    assert extended["metrics"]["estimated"]


def test_a_model_no_better_than_guessing_answers_only_if_told_to_and_then_says_so(http, graph):
    facts, genres = shop(random.Random(0), albums=80)
    post_facts(http, graph, facts + [(track, "genre", genre) for track, genre in genres.items()])
    question = {"subject": "track 0.0", "relation": "genre"}
    statement = question | {"object": "album 7"}
    assert train(http, graph)["activated"]
    assert codes(ask(http, graph, **question)) == []
    # Its targets differ, so the two MRRs do not compare.
    useless = {"max_seconds": 0.001, "rules": False, "targets": ["on"]}
    kept_out = train(http, graph, **useless)
    assert (kept_out["activated"], codes(kept_out)[-2:]) == (False, ["no_better_than_baseline", "not_activated"])

    assert train(http, graph, **useless, activate=True)["activated"]
    post_facts(http, graph, [("track 0.9", "on", "album 0")])
    assert codes(run_job(http, f"/v1/graphs/{graph}/extend")["result"]) == ["no_better_than_baseline"]
    assert http.delete(f"/v1/graphs/{graph}/models/3").is_success
    (verdict,) = batch(http, graph, "check", "facts", [statement])
    assert codes(ask(http, graph, **question)) == codes(verdict) == ["no_better_than_baseline"]


def test_validation_facts_are_counted_and_measured_on_but_stored_nowhere(http, graph):
    facts, genres = shop(random.Random(0), albums=80)
    genre_facts = [(track, "genre", genre) for track, genre in genres.items()]
    given = genre_facts[::4]
    post_facts(http, graph, stored := facts + [fact for fact in genre_facts if fact not in given])
    result = train(http, graph, validation=as_facts([*given, stored[0], ("nobody", "genre", "genre 0")]))
    assert result["validation"] == {"facts": 122, "used": 120, "unknown": 1, "already_stored": 1}
    assert (result["metrics"]["held_out"], codes(result)) == (120, [])
    assert ok(http.get(f"/v1/graphs/{graph}"))["facts"] == len(stored)
    assert "nobody" not in http.get(f"/v1/graphs/{graph}/models/1").text
    assert b"nobody" not in http.get(f"/v1/graphs/{graph}/models/1/export").content

    assert "validation_unused" in codes(train(http, graph, validation=as_facts(stored[:5]), epochs=1))
    false = [as_facts(given)[0] | {"holds": False}]
    problem(http.post(f"/v1/graphs/{graph}/train", json={"validation": false}), 422, "invalid_request")


def test_an_entity_of_which_nothing_is_known_is_not_believed_in_until_it_has_facts(http, graph):
    post_facts(http, graph, facts := family_facts())
    run_job(http, f"/v1/graphs/{graph}/train", {"epochs": 150, "restarts": 2})
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": [{"name": "Zed"}]}))
    run_job(http, f"/v1/graphs/{graph}/extend")
    statements = {("Zed", *fact[1:]) for fact in facts} | {(*fact[:2], "Zed") for fact in facts}
    verdicts = batch(http, graph, "check", "facts", as_facts(sorted(statements)))
    assert {(verdict["holds"], *codes(verdict)) for verdict in verdicts} == {(False, "nothing_known")}
    father = ask(http, graph, subject="Zed", relation="has_father")
    assert (codes(father), father["answers"][0]["probability"] < 0.2) == (["nothing_known"], True)
    assert "Zed" not in names(ask(http, graph, subject="Colin", relation="has_wife"))

    post_facts(http, graph, [("Zed", *fact[1:]) for fact in facts if fact[0] == "Colin" and fact[1] != "has_father"])
    run_job(http, f"/v1/graphs/{graph}/extend")
    father = ask(http, graph, subject="Zed", relation="has_father", limit=1)
    assert (codes(father), names(father)) == ([], ["James"])


def test_a_graph_too_small_to_measure_says_so_and_an_unknown_target_is_refused(http, graph):
    post_facts(http, graph, [("a", "likes", "b")])
    assert codes(train(http, graph)) == ["too_few_facts"]
    refused = problem(http.post(f"/v1/graphs/{graph}/train", json={"targets": ["like"]}), 404, "unknown_name")
    assert refused["suggestions"] == ["likes"]


def test_false_statements_lower_an_answer_for_other_subjects_and_a_new_relation_gets_rules(http, graph):
    people = [f"person {number}" for number in range(300)]
    facts = [(name, "born_in", f"town {number % 30}") for number, name in enumerate(people)]
    facts += [(f"town {town}", "part_of", f"land {town % 10}") for town in range(30)]
    facts += [(name, "drinks", ("tea", "coffee")[number // 30 % 2]) for number, name in enumerate(people[:120])]
    post_facts(http, graph, facts)
    train(http, graph)
    favourite, other = names(ask(http, graph, subject=people[-1], relation="drinks", limit=2))
    post_facts(http, graph, [(name, "drinks", favourite) for name in people[120:-1]], holds=False)
    post_facts(http, graph, [(name, "citizen_of", f"land {number % 10}") for number, name in enumerate(people[:25])])
    run_job(http, f"/v1/graphs/{graph}/extend")
    assert names(ask(http, graph, subject=people[-1], relation="drinks", limit=1)) == [other]

    statement = {"subject": people[-1], "relation": "citizen_of", "object": "land 9"}
    assert names(ask(http, graph, subject=people[-1], relation="citizen_of", limit=1)) == ["land 9"]
    (explained,) = batch(http, graph, "explain", "facts", [statement])
    assert "born_in(X, A) ∧ part_of(A, Y)" in [one["rule"].partition("⇐ ")[2] for one in explained["evidence"]]


def test_an_entity_with_attributes_and_no_links_gets_answers_of_the_right_type_after_an_extend(http, graph):
    def person(number):
        return {"name": f"p{number}", "type": "Person", "attributes": {"trade": f"trade {number % 8}", "note": "text"}}

    guilds = [{"name": f"guild {number}", "type": "Guild"} for number in range(8)]
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": [*map(person, range(400)), *guilds]}))
    post_facts(http, graph, [(f"p{number}", "member_of", f"guild {number % 8}") for number in range(400)])
    train(http, graph)
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": [person(403)]}))
    run_job(http, f"/v1/graphs/{graph}/extend")
    first, *others = ask(http, graph, subject="p403", relation="member_of", limit=8)["answers"]
    assert (first["name"], {one["name"][:5] for one in others}) == ("guild 3", {"guild"})
    assert first["probability"] > 0.7 > 0.1 > others[0]["probability"]
    assert names(ask(http, graph, object="guild 3", relation="member_of", known="exclude", limit=1)) == ["p403"]
