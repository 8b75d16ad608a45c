"""Tables 1 to 5 of Sutskever and Hinton (2008)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from relatrix_models.data.graph import Graph, Triples
from relatrix_models.embedding.definitions import fit_definitions
from relatrix_models.embedding.dense.fit import fit_dense
from relatrix_models.embedding.mre import Embedding
from relatrix_models.fitting.control import Control
from relatrix_models.links.evaluation import Scorer
from relatrix_models.options import TrainOptions
from relatrix_models.papers import tasks
from relatrix_models.papers.experiment import Experiment, Preset, Table
from relatrix_models.papers.tasks import Fact, Numbering
from relatrix_models.train import train


def errors(score: Scorer, world: Graph, tested: Triples) -> int:
    """A fact is right if its answer is among the k best, where its question has k true answers. A tie is wrong."""
    anchors, links, answers = tested[:, 0], 2 * tested[:, 1], tested[:, 2]
    scores = score(anchors, links)
    places = (scores >= scores[np.arange(len(tested)), answers, None]).sum(axis=1)
    return int((places > world.answers.count(anchors, links)).sum())


def _learned(graph: Graph, options: TrainOptions) -> tuple[Embedding, Scorer]:
    """The matrices and the ranking that a training job gives."""
    if options.preset == "paper":  # the job's second run would only calibrate, which changes no rank
        embedding = fit_dense(graph, (), options, Control()).embedding
        return embedding, embedding.scores
    ranker = train(graph, options, Control())[0].ranker
    return ranker.embedding, ranker.scores


def held_out_at_random(facts: Sequence[Fact], count: int, preset: Preset, seed: int) -> int:
    world = Numbering.of(facts).graph(facts)
    tested = world.facts[np.random.default_rng([seed, count]).permutation(len(facts)) < count]
    return errors(_learned(world.without(tested), TrainOptions(preset, seed))[1], world, tested)


def defined(facts: Sequence[Fact], relation: str, afterwards: bool, preset: Preset, seed: int) -> int:
    """Only higher-order facts speak of ``relation``. They arrive with the rest, or after all else is frozen.

    Path rules never touch a relation that has no facts, so no time is spent on mining them.
    """
    numbering, options = Numbering.of(facts, last=relation), TrainOptions(preset, seed, rules=False)
    world = numbering.graph(facts)
    last = np.arange(world.relations) == world.relations - 1
    tested = world.facts[last[world.facts[:, 1]]]
    if not afterwards:
        return errors(_learned(world.without(tested), options)[1], world, tested)
    earlier = numbering.triples(fact for fact in facts if relation not in fact)
    old, _ = _learned(Graph(world.entities, world.relations - 1, earlier, world.slots[:-1]), options)
    one_more = [(0, 1), (0, 0), (0, 0), (0, 0)]
    reverses = None if old.reverses is None else np.pad(old.reverses, one_more)
    padded = replace(old, relations=np.pad(old.relations, one_more), reverses=reverses)
    return errors(fit_definitions(padded, world.without(tested), last).scores, world, tested)


def _random_rows(facts: Sequence[Fact], published: dict[int, float]) -> tuple[Experiment, ...]:
    return tuple(
        Experiment(f"{count} held out", figure, partial(held_out_at_random, facts, count))
        for count, figure in published.items()
    )


def _defined_rows(facts: Sequence[Fact], afterwards: bool, published: dict[str, float]) -> tuple[Experiment, ...]:
    return tuple(
        Experiment(relation, figure, partial(defined, facts, relation, afterwards))
        for relation, figure in published.items()
    )


def tables() -> dict[str, Table]:
    addition = tasks.addition_facts() + tasks.addition_definitions()
    family = tasks.family_facts() + tasks.family_definitions()
    rows = {
        "modular arithmetic": _random_rows(tasks.arithmetic_facts(), {30: 0.0, 60: 6.8, 90: 24.0}),
        "family trees": _random_rows(tasks.family_facts(), {10: 0.4, 20: 1.2, 30: 2.0}),
        "higher-order arithmetic": _defined_rows(addition, False, {"+1": 1.0, "+4": 2.6, "+6": 2.8, "+10": 3.6}),
        "higher-order family trees": _defined_rows(
            family, False, {"has_father": 2.4, "has_aunt": 4.0, "has_sister": 0.4, "has_nephew": 1.6}
        ),
        "a relation added after freezing": _defined_rows(addition, True, {"+1": 1.2, "+4": 5.8, "+6": 2.6, "+10": 4.4})
        + _defined_rows(family, True, {"has_father": 2.0, "has_aunt": 1.6, "has_sister": 0.0, "has_nephew": 0.0}),
    }
    return {
        f"mre-{number}": Table(f"Sutskever and Hinton, table {number}: {title}", "errors", experiments)
        for number, (title, experiments) in enumerate(rows.items(), start=1)
    }
