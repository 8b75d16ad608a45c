"""Mining every kind of rule from a graph, within a time."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from relatrix_models.data.features import Features
from relatrix_models.data.gaps import Gap
from relatrix_models.data.graph import Graph
from relatrix_models.fitting.control import Clock
from relatrix_models.fitting.threads import in_parallel
from relatrix_models.links.rules.classifiers import Classifier, fit_classifiers
from relatrix_models.links.rules.constants import Constants, mine_constants
from relatrix_models.links.rules.mining import mine
from relatrix_models.links.rules.table import Rules

_SECONDS_A_STEP = 0.15e-6
_STEPS_A_FACT, _FEWEST_STEPS, _MOST_STEPS = 700, 200_000, 60_000_000
_SAMPLED_FACTS, _USUAL_FACTS, _MOST_TIMES = 50_000, 9, 4.5  # the second is for each entity
_MOST_CLASSIFIER_SECONDS = 15.0


def mining_steps(facts: int, seconds: float, times: float = 1) -> int:
    return int(min(times * np.clip(_STEPS_A_FACT * facts, _FEWEST_STEPS, _MOST_STEPS), seconds / _SECONDS_A_STEP))


def _sparseness(graph: Graph) -> float:
    """A large graph is surveyed from a sample of anchors, and the fewer facts each has, the more of them it takes."""
    facts = len(graph.ordinary)
    return float(np.clip(_USUAL_FACTS * graph.entities / facts, 1, _MOST_TIMES)) if facts > _SAMPLED_FACTS else 1


def learn_rules(
    graph: Graph, gaps: Sequence[Gap], seconds: float, seed: int, clock: Clock, paths: Rules | None = None
) -> dict[str, Any]:
    """Fields of ``ScoringContext``, planned for ``seconds``, cut short by ``clock``. Given ``paths``, mines none."""

    def from_features() -> tuple[Constants, dict[int, Classifier]]:
        constants, classifiers = mine_constants(graph, Features.of(graph), seconds / 2, lambda: clock.go_on(0)), {}
        if (gaps or len(graph.descriptors)) and clock.go_on(0):
            inherited = Features.of(graph, inherited=True)
            classifiers = fit_classifiers(graph, inherited, gaps, min(seconds, _MOST_CLASSIFIER_SECONDS))
        return constants, classifiers

    steps = mining_steps(len(graph.ordinary), seconds, _sparseness(graph)) if paths is None else 0
    tasks: list[Callable[[], Any]] = [partial(mine, graph, steps, seed, clock.go_on), from_features]
    found = in_parallel(lambda task: task(), tasks)
    return {"rules": found[0] if paths is None else paths, "constants": found[1][0], "classifiers": found[1][1]}
