"""How likely an entity is to have a link at all, judged by its type and by the other links that it has."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from relatrix_models.data.graph import Floats, Graph, Ids, Mask
from relatrix_models.data.mapped import amended
from relatrix_models.links.statistics.answer_counts import LEAST_PROBABILITY
from relatrix_models.links.statistics.entity_types import EntityTypes

_MOST_INPUTS = 128
_L2_PENALTY = 1.0
_NEARLY_ALL = 0.9


@dataclass(frozen=True, eq=False)
class LinkPropensity:
    """A ridge regression for each link.

    A *trait* is having some link, or having some type. The links are numbered first. The commonest traits are the
    regressions' *inputs*. A link's *population* is the broadest input that nearly all of its anchors have.
    """

    is_modelled: Mask  # (links,): it has facts, and its anchors are entities
    input_traits: Ids  # (inputs,)
    inputs: Mask  # (entities, inputs)
    weights: Floats  # (traits, inputs)
    intercepts: Floats  # (traits,)
    population_inputs: Ids  # (traits,)
    coverage: Floats  # (traits,): the share of its population that has it; 0 if it has no population
    floors: Floats  # (traits,): the least probability, for a member of the population

    @classmethod
    def of(cls, graph: Graph, types: EntityTypes, gap_links: Collection[int]) -> "LinkPropensity":
        """``gap_links`` are those that every entity of their population is taken to need."""
        _, links = graph.answers.questions
        has_facts = np.bincount(links, minlength=graph.links) > 0
        is_modelled = has_facts & ~graph.anchor_is_relation(np.arange(graph.links))
        traits = _tabulate_traits(graph, types, is_modelled)
        holder_counts = traits.sum(axis=0)
        input_traits = np.argsort(-holder_counts, kind="stable")[:_MOST_INPUTS]
        inputs = traits[:, input_traits]
        cooccurrences = (inputs.T @ traits).toarray()
        weights, intercepts = _fit_ridge(cooccurrences, holder_counts, input_traits, traits.shape[0])
        population_inputs, coverage = _find_populations(cooccurrences, holder_counts, input_traits)
        # Links that go missing together vouch for each other's absence, so a gap is judged by its population alone.
        is_gap = np.isin(np.arange(len(coverage)), list(gap_links))
        return cls(
            is_modelled=is_modelled,
            input_traits=input_traits,
            inputs=inputs.astype(bool).toarray(order="C"),
            weights=weights,
            intercepts=intercepts,
            population_inputs=population_inputs,
            coverage=coverage,
            floors=coverage.clip(max=1) * is_gap,
        )

    def after(self, graph: Graph, types: EntityTypes, changed: Ids) -> "LinkPropensity":
        """For a later graph, in which only the ``changed`` entities are new or have other links. The weights stay."""
        spare_column = len(self.input_traits)  # it takes the traits that are no input
        column_of_trait = np.full(graph.links + len(types.keys) + 1, spare_column)
        column_of_trait[self.input_traits] = np.arange(spare_column)
        rows, lists = graph.answers.lists_of(changed)
        links = graph.answers.links_of(lists)
        new_inputs = np.zeros((len(changed), spare_column + 1), dtype=bool)
        new_inputs[rows, column_of_trait[links]] = self.is_modelled[links]
        new_inputs[np.arange(len(changed)), column_of_trait[graph.links + types.of_entity[changed]]] = True

        inputs = amended(self.inputs, graph.entities, changed)
        inputs[changed] = new_inputs[:, :spare_column]
        return replace(self, inputs=inputs)

    def population(self, link: int) -> Mask:
        """For each entity, whether it is of the kind that has this link."""
        return np.asarray(self.inputs[:, self.population_inputs[link]])

    def probability(self, anchors: Ids, links: Ids) -> Floats:
        """The probability that each anchor has its link at all. It is 1 for a link that is not modelled."""
        is_modelled = self.is_modelled[links]
        entities = np.where(is_modelled, anchors, 0)  # the other anchors may be relations
        predicted = np.einsum("...c,...c->...", self.inputs[entities], self.weights[links]) + self.intercepts[links]
        in_population = self.inputs[entities, self.population_inputs[links]]
        predicted = np.maximum(predicted, self.floors[links] * in_population)
        return np.where(is_modelled, np.minimum(np.maximum(predicted, LEAST_PROBABILITY), 1), 1)


def _tabulate_traits(graph: Graph, types: EntityTypes, is_modelled: Mask) -> sparse.csc_array:
    """(entities, traits), of ones."""
    anchors, links = graph.answers.questions
    kept = is_modelled[links]
    typed = np.flatnonzero(types.of_entity < len(types.keys))
    rows = np.append(anchors[kept], typed)
    columns = np.append(links[kept], graph.links + types.of_entity[typed])
    shape = (max(graph.entities, 1), graph.links + len(types.keys))
    return sparse.csc_array((np.ones(len(rows)), (rows, columns)), shape=shape)


def _fit_ridge(
    cooccurrences: Floats, holder_counts: Floats, input_traits: Ids, entity_count: int
) -> tuple[Floats, Floats]:
    """The weights and the intercept of every trait, from the (inputs, traits) counts. No trait reads itself."""
    means = holder_counts / entity_count
    covariance = cooccurrences - entity_count * np.outer(means[input_traits], means)
    identity = np.eye(len(input_traits))
    precision = np.linalg.inv(covariance[:, input_traits] + _L2_PENALTY * identity)
    weights = precision @ covariance
    # Leaving an input out of its own regression has a closed form (Steck 2019, EASE).
    weights[:, input_traits] = identity - precision / precision.diagonal()
    intercepts = means - means[input_traits] @ weights
    return np.ascontiguousarray(weights.T, dtype=np.float32), intercepts.astype(np.float32)


def _find_populations(cooccurrences: Floats, holder_counts: Floats, input_traits: Ids) -> tuple[Ids, Floats]:
    """For each trait: the input that is its population, and its coverage of that."""
    trait_count = len(holder_counts)
    if not len(input_traits):
        return np.zeros(trait_count, dtype=np.int64), np.zeros(trait_count, dtype=np.float32)
    input_sizes = holder_counts[input_traits]
    is_another_trait = input_traits[:, None] != np.arange(trait_count)
    covers = (cooccurrences >= _NEARLY_ALL * holder_counts) & is_another_trait & (holder_counts > 0)
    broadest = (covers * input_sizes[:, None]).argmax(axis=0)
    coverage = covers.any(axis=0) * holder_counts / np.maximum(input_sizes[broadest], 1)
    return broadest, coverage.astype(np.float32)
