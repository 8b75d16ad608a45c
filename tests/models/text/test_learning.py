import random
from functools import cache

import numpy as np

from relatrix_models.extend import extend
from relatrix_models.fitting.control import Control
from relatrix_models.fitting.threads import single_threaded_maths
from relatrix_models.model import Model
from relatrix_models.options import TrainOptions
from relatrix_models.papers.tasks import Numbering
from relatrix_models.text import EntityText, TextInput
from relatrix_models.train import train
from tests.support.pantry import pantry

DESCRIPTIONS, FACTS = pantry()
NAMES = Numbering.of(FACTS)
QUICK = {"form": "block_diagonal", "blocks": 4, "epochs": 10, "max_seconds": 600}


def reading(descriptions, names=NAMES):
    return TextInput([EntityText("", descriptions.get(name, "")) for name in names.entities])


def trained(descriptions, **options):
    return train(NAMES.graph(FACTS), TrainOptions(**QUICK | options), Control(), NAMES.relations, reading(descriptions))


@cache
def shop():
    return trained(DESCRIPTIONS)


def test_text_ranks_what_links_cannot_and_a_stored_model_scores_alike():
    (model, report), (_, without) = shop(), trained(DESCRIPTIONS, text=False)
    assert (report["chosen"]["text_ranks"], without["chosen"]["texts"]) == (True, 0)
    assert report["metrics"]["mrr"] > without["metrics"]["mrr"] + 0.05
    question, stored = (np.arange(30), np.arange(30) % 4), Model.from_tensors(model.to_tensors())
    with single_threaded_maths():  # as in the service, for the last bit depends on the threads
        np.testing.assert_array_equal(stored.predict(*question), model.predict(*question))


def test_text_that_says_nothing_is_left_out():
    shuffled = random.Random(0).sample(list(DESCRIPTIONS.values()), len(DESCRIPTIONS))
    model, report = trained(dict(zip(DESCRIPTIONS, shuffled, strict=True)))
    assert (report["chosen"]["text_ranks"], model.ranker.context.tower_weights) == (False, {})
    assert "shared_words" not in report["chosen"]["signals"]


def test_an_entity_with_only_a_text_gets_answers_and_later_learns_from_its_facts():
    parent, names = shop()[0], Numbering((*NAMES.entities, "new"), NAMES.relations)
    texts = reading(DESCRIPTIONS | {"new": "a second-hand violin"}, names)
    model, report = extend(parent, names.graph(FACTS), "frozen", 0, Control(), texts)
    new, aisle = np.array([len(NAMES.entities)]), np.array([2 * names.relations.index("aisle")])
    chances = model.predict(new, aisle)[0]
    assert (names.entities[chances.argmax()], report["new_texts"]) == ("instruments", 1)
    assert chances.max() > 0.5
    np.testing.assert_array_equal(model.ranker.embedding.entities[:-1], parent.ranker.embedding.entities)

    linked, report = extend(model, names.graph([*FACTS, ("new", "supplier", "s3")]), "frozen", 0, Control(), texts)
    assert (report["added_facts"], report["unabsorbed_facts"]) == (1, 0)
    assert not np.array_equal(linked.ranker.embedding.entities[-1], model.ranker.embedding.entities[-1])
