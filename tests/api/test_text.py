"""With the real encoder, which is fetched from the model hub once."""

import pytest

from relatrix.settings import Settings
from relatrix_models.text.encoders import fetch
from tests.support.calls import as_facts, ask, batch, names, ok, post_facts, run_job
from tests.support.pantry import pantry
from tests.support.processes import Server, free_port

DESCRIPTIONS, FACTS = pantry(each=40)
QUICK = {"form": "block_diagonal", "blocks": 4, "epochs": 10, "max_seconds": 600}
SHOP = "/v1/graphs/shop"
# None of these things is named in any description that the model is trained on.
NEW = {"mango": "a ripe mango", "tuba": "a dented tuba", "hat": "a woollen hat"}


def describe(http, descriptions):
    entities = [{"name": name, "attributes": {"about": text}} for name, text in descriptions.items()]
    ok(http.post(f"{SHOP}/entities", json={"entities": entities}))


def stock(http, facts, labels, attributes=lambda name: {}):
    post_facts(http, "shop", facts)
    entities = [{"name": name, "label": label, "attributes": attributes(name)} for name, label in labels.items()]
    ok(http.post(f"{SHOP}/entities", json={"entities": entities}))
    return run_job(http, f"{SHOP}/train", QUICK)["result"]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Trained and extended with the encoder, and then served with none."""
    try:
        encoder = fetch(Settings.model_fields["text_model"].default)
    except OSError as error:
        pytest.skip(f"no text encoder: {error}")
    folder = tmp_path_factory.mktemp("text") / "data"
    with Server(folder, text_model=encoder) as server:
        result = stock(server.http, FACTS, DESCRIPTIONS, lambda name: {"edible": (name, "aisle", "fruit") in FACTS})
        assert (result["chosen"]["text_model"], result["chosen"]["text_ranks"]) == (str(encoder), True)
        assert result["metrics"]["cold_start"]["mrr"] > result["metrics"]["cold_start"]["baseline"]["mrr"]
        ok(server.http.post(f"{SHOP}/attributes", json={"attributes": [{"name": "about", "kind": "text"}]}))
        describe(server.http, NEW)
        assert run_job(server.http, f"{SHOP}/extend")["result"]["new_texts"] == len(NEW)
    with Server(folder, "--no-worker") as server:
        yield server.http


def test_an_entity_with_only_a_description_is_asked_about_and_offered(shop):
    firsts = [ask(shop, "shop", subject=name, relation="aisle")["answers"][0] for name in NEW]
    assert [first["name"] for first in firsts] == ["fruit", "instruments", "clothes"]
    assert names(ask(shop, "shop", relation="aisle", object="fruit", known="exclude"))[0] == "mango"


def test_evidence_cites_the_stored_facts_of_those_that_read_alike(shop):
    [result] = batch(shop, "shop", "explain", "facts", as_facts([("tuba", "aisle", "instruments")]))
    best = result["evidence"][0]
    assert (best["kind"], best["rule"].partition(' "')[0]) == ("text", "aisle(X,")
    assert best["facts"]
    assert {(fact["subject"], fact["relation"], fact["object"]) for fact in best["facts"]} <= set(FACTS)


def test_similar_entities_and_cells_go_by_meaning(shop):
    alike = names(ok(shop.get(f"{SHOP}/similar", params={"name": "mango", "limit": 20})))
    assert sum((name, "aisle", "fruit") in FACTS for name in alike) > 12
    cells = batch(shop, "shop", "predict", "cells", [{"entity": name, "attribute": "edible"} for name in NEW])
    assert [cell["value"] for cell in cells] == [True, False, False]


def test_with_no_network_it_goes_by_words_and_warns(tmp_path):
    nowhere = {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}", "HF_HOME": str(tmp_path / "hub")}
    with Server(tmp_path / "data", text_model=None, variables=nowhere) as server:
        kinds = {name: text.split()[-1] for name, text in DESCRIPTIONS.items()}
        facts = [(name, "kind", f"k-{kind}") for name, kind in kinds.items()]
        describe(server.http, DESCRIPTIONS)
        result = stock(server.http, facts[1:] + FACTS, {f"k-{kind}": f"A {kind} and such" for kind in kinds.values()})
        assert "no_text_encoder" in [warning["code"] for warning in result["warnings"]]
        assert names(ask(server.http, "shop", subject="i0", relation="kind"))[0] == facts[0][2]
        [explained] = batch(server.http, "shop", "explain", "facts", as_facts(facts[:1]))
        [by_words] = [one["rule"] for one in explained["evidence"] if "the text" in one["rule"]]
        assert by_words.endswith(f' "{kinds["i0"]}"')
        assert by_words.count('"') == 2  # "a" and "and" are shared too, but tell nothing
