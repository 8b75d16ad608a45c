"""Tables 1 to 5 of Sutskever and Hinton (2008), which count Matrix Relational Embedding's errors on held-out facts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from relatrix_models.data.direction import forward_link
from relatrix_models.data.graph import Graph, Triples
from relatrix_models.data.ranks import Scorer
from relatrix_models.embedding import Embedding, fit_definitions
from relatrix_models.embedding.fit import fit_embedding
from relatrix_models.fitting.control import Control
from relatrix_models.options import TrainOptions
from relatrix_models.papers import tasks
from relatrix_models.papers.experiment import Experiment, PaperTable, Preset
from relatrix_models.papers.tasks import Fact, Numbering
from relatrix_models.train import train


def tables() -> dict[str, PaperTable]:
    """By the names ``mre-1`` to ``mre-5``. Each row is given with its published mean errors."""
    addition = tasks.addition_facts() + tasks.addition_definitions()
    family = tasks.family_facts() + tasks.family_definitions()

    def at_random(facts: Sequence[Fact], published: dict[int, float]) -> list[Experiment]:
        return [
            Experiment(f"{count} held out", figure, partial(errors_on_random_facts, facts, count))
            for count, figure in published.items()
        ]

    def defined(facts: Sequence[Fact], published: dict[str, float], frozen: bool = False) -> list[Experiment]:
        return [
            Experiment(relation, figure, partial(errors_on_defined_relation, facts, relation, frozen))
            for relation, figure in published.items()
        ]

    rows_by_title = {
        "modular arithmetic": at_random(tasks.arithmetic_facts(), {30: 0.0, 60: 6.8, 90: 24.0}),
        "family trees": at_random(tasks.family_facts(), {10: 0.4, 20: 1.2, 30: 2.0}),
        "higher-order arithmetic": defined(addition, {"+1": 1.0, "+4": 2.6, "+6": 2.8, "+10": 3.6}),
        "higher-order family trees": defined(
            family, {"has_father": 2.4, "has_aunt": 4.0, "has_sister": 0.4, "has_nephew": 1.6}
        ),
        "a relation added after freezing": [
            *defined(addition, {"+1": 1.2, "+4": 5.8, "+6": 2.6, "+10": 4.4}, frozen=True),
            *defined(family, {"has_father": 2.0, "has_aunt": 1.6, "has_sister": 0.0, "has_nephew": 0.0}, frozen=True),
        ],
    }
    return {
        f"mre-{number}": PaperTable(f"Sutskever and Hinton, table {number}: {title}", "errors", tuple(rows))
        for number, (title, rows) in enumerate(rows_by_title.items(), start=1)
    }


def errors(score: Scorer, world: Graph, tested: Triples) -> int:
    """How many ``tested`` facts are wrong, where ``world`` holds every true one.

    A fact is right if its object is among the k best, where its question has k true answers. A tie is wrong.
    """
    subjects, relations, objects = tested.T
    links = forward_link(relations)
    scores = score(subjects, links)
    own_scores = scores[np.arange(len(tested)), objects]
    worst_ranks = (scores >= own_scores[:, None]).sum(axis=1)
    return int((worst_ranks > world.answers.count(subjects, links)).sum())


def errors_on_random_facts(facts: Sequence[Fact], count: int, preset: Preset, seed: int) -> int:
    """The errors on ``count`` of the facts, chosen at random, after training on the rest."""
    world = Numbering.of(facts).graph(facts)
    is_tested = np.random.default_rng([seed, count]).permutation(len(facts)) < count
    tested = world.facts[is_tested]
    _, score = _train(world.without(tested), TrainOptions(preset, seed))
    return errors(score, world, tested)


def errors_on_defined_relation(facts: Sequence[Fact], relation: str, frozen: bool, preset: Preset, seed: int) -> int:
    """The errors on all facts of ``relation``, after training on the rest, where only higher-order facts name it.

    With ``frozen``, those too arrive only after all other matrices are trained and fixed.
    """
    options = TrainOptions(preset, seed, rules=False)  # path rules never touch a relation that has no facts
    numbering = Numbering.of(facts, last=relation)
    world = numbering.graph(facts)
    is_defined = np.arange(world.relations) == world.relations - 1
    tested = world.facts[is_defined[world.facts[:, 1]]]
    if not frozen:
        _, score = _train(world.without(tested), options)
        return errors(score, world, tested)

    earlier_facts = numbering.triples(fact for fact in facts if relation not in fact)
    earlier, _ = _train(Graph(world.entities, world.relations - 1, earlier_facts, world.slots[:-1]), options)
    extended = fit_definitions(_with_one_more_relation(earlier), world.without(tested), is_defined)
    return errors(extended.scores, world, tested)


def _train(graph: Graph, options: TrainOptions) -> tuple[Embedding, Scorer]:
    """The matrices and the ranking that a training job gives."""
    if options.preset == "paper":  # the job's second run would only calibrate, which changes no rank
        embedding = fit_embedding(graph, (), options, Control()).embedding
        return embedding, embedding.scores
    model, _ = train(graph, options, Control())
    return model.ranker.embedding, model.ranker.scores


def _with_one_more_relation(embedding: Embedding) -> Embedding:
    """Its matrices are zeros."""
    padding = [(0, 1), (0, 0), (0, 0), (0, 0)]
    reverses = None if embedding.reverses is None else np.pad(embedding.reverses, padding)
    return replace(embedding, relations=np.pad(embedding.relations, padding), reverses=reverses)
