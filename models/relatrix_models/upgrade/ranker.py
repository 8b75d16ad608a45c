"""Reading the ranker of a model file of format 1 or 2. What format 1 lacks is left empty."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

from relatrix_models.data.graph import Graph
from relatrix_models.data.indexed import GraphIndexes, IndexedGraph
from relatrix_models.embedding import Embedding
from relatrix_models.fitting.storage import Tensors, json_from_tensor, select_prefix
from relatrix_models.links.context import Precomputed, ScoringContext
from relatrix_models.links.ivf_index import IvfIndex
from relatrix_models.links.ranker import Ranker
from relatrix_models.links.rerank_network import RerankNetwork
from relatrix_models.links.reranker import Reranker
from relatrix_models.links.rules.classifiers import LinkClassifier
from relatrix_models.links.rules.constant_matching import ConstantRuleIndex
from relatrix_models.links.rules.constant_rules import ConstantRules
from relatrix_models.links.rules.path_rules import PathRules
from relatrix_models.links.statistics import GraphStatistics
from relatrix_models.links.statistics.answer_counts import AnswerCounts
from relatrix_models.links.statistics.entity_types import EntityTypes
from relatrix_models.links.statistics.link_propensity import LinkPropensity
from relatrix_models.text import Corpus
from relatrix_models.upgrade.adjacency import read_adjacency_lists

Part = TypeVar("Part")

# A format 1 file has one column of weights for each of these, in this order.
_FORMAT_1_SIGNALS = (
    "matrices",
    "faint_paths",
    "strong_paths",
    "itself",
    "linked_along",
    "linked_against",
    "like_answers",
    "taken",
    "times_taken",
    "degree",
)

# For each class, the fields whose arrays had another name in format 2.
_OLD_NAMES: Mapping[type, Mapping[str, str]] = {
    RerankNetwork: {
        "means": "centres",
        "deviations": "spreads",
        "skip_weights": "direct",
        "hidden_weights": "inner",
        "hidden_biases": "shifts",
        "output_weights": "outer",
    },
    ConstantRuleIndex: {"forward_keys": "by_feature", "backward_keys": "by_answer", "backward_rules": "backwards"},
    IvfIndex: {
        "row_of_link": "rows",
        "biases": "terms",
        "most_biased": "favourites",
        "log_masses": "masses",
        "highest_biases": "peaks",
        "centroids": "centres",
        "radii": "spreads",
        "list_sizes": "sizes",
        "list_starts": "starts",
    },
    AnswerCounts: {
        "bins": "_counts",
        "questions_before_bin": "_below",
        "questions_through_link": "_ends",
        "continuation_rates": "_continues",
    },
    EntityTypes: {"keys": "_kinds", "of_entity": "types", "link_and_type": "_typed", "anchor_counts": "_typed_counts"},
    LinkPropensity: {
        "is_modelled": "_by_entity",
        "input_traits": "_clue_columns",
        "inputs": "_clues",
        "weights": "_weights",
        "intercepts": "_intercepts",
        "population_inputs": "_basis",
        "floors": "_floors",
    },
}


def read_ranker(tensors: Tensors) -> Ranker:
    """From the file's tensors under ``ranker.``, without that prefix."""
    indexes = select_prefix("indexes.", tensors)
    constants = select_prefix("constants.", tensors)
    corpus = select_prefix("corpus.", tensors)
    classifiers = select_prefix("classifiers.", tensors)
    classified_links = sorted({int(name.partition(".")[0]) for name in classifiers})
    context = ScoringContext(
        graph=_read_graph(select_prefix("graph.", tensors), select_prefix("facts.", indexes)),
        embedding=_read_embedding(select_prefix("embedding.", tensors)),
        path_rules=_read(PathRules, select_prefix("rules.", tensors)),
        constant_rules=_read(ConstantRules, constants) if constants else ConstantRules(),
        classifiers={link: _read(LinkClassifier, select_prefix(f"{link}.", classifiers)) for link in classified_links},
        gap_links=tuple(map(int, tensors.get("gaps", ()))),
        corpus=_read_corpus(corpus) if corpus else None,
        tower_weights=select_prefix("towers.", tensors),
        precomputed=_read_precomputed(indexes) if indexes else None,
    )
    return Ranker(context, _read_reranker(tensors, context.graph))


def _read(kind: type[Part], tensors: Mapping[str, Any]) -> Part:
    """A dataclass whose every field was one array."""
    old_names = _OLD_NAMES.get(kind, {})
    names = [part.name for part in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: tensors[old_names.get(name, name)] for name in names})


def _read_graph(tensors: Tensors, indexes: Tensors) -> Graph:
    entities, relations = tensors.pop("size").tolist()
    parts: dict[str, Any] = {"slots": tensors.pop("slots")}
    parts |= {name: ids.astype(np.int64, copy=False) for name, ids in tensors.items()}
    if not indexes:
        return Graph(entities, relations, **parts)
    answers = read_adjacency_lists(select_prefix("answers.", indexes))
    neighbours = select_prefix("neighbours.", indexes)
    graph_indexes = GraphIndexes(indexes["degrees"], answers, read_adjacency_lists(neighbours) if neighbours else None)
    return IndexedGraph(entities, relations, **parts, indexes=graph_indexes)


def _read_embedding(tensors: Tensors) -> Embedding:
    return Embedding(
        entities=tensors["entities"],
        relations=tensors["relations"],
        reverses=tensors.get("reverses"),
        distance=bool(tensors["distance"].item()),
        offsets=tensors["offsets"],
        scale=float(tensors["scale"].item()),
        readings=dict(tensors["readings"].tolist()),
    )


def _read_corpus(tensors: Tensors) -> Corpus:
    parts: dict[str, Any] = dict(tensors)
    for name in parts.keys() & {"encoder", "sources"}:
        parts[name] = json_from_tensor(tensors[name])
    return Corpus(**parts)


def _read_precomputed(indexes: Tensors) -> Precomputed:
    profile = select_prefix("profile.", indexes)
    statistics = GraphStatistics(
        answer_counts=_read(AnswerCounts, profile),
        types=_read(EntityTypes, profile),
        propensity=_read(LinkPropensity, profile),
        is_defined=profile["is_defined"],
        self_loop_penalties=profile["_against_loops"],
    )
    of_entities = select_prefix("entities.", indexes)
    ivf_index = _read(IvfIndex, {**of_entities, "budget": of_entities["budget"].item()}) if of_entities else None
    return Precomputed(statistics, _read(ConstantRuleIndex, select_prefix("constants.", indexes)), ivf_index)


def _read_reranker(tensors: Tensors, graph: Graph) -> Reranker:
    if "reranker.notes" in tensors:
        notes = json_from_tensor(tensors["reranker.notes"])
        stored_network = select_prefix("reranker.network.", tensors)
        network = _read(RerankNetwork, stored_network) if stored_network else None
        return Reranker(tuple(notes["signals"]), tensors["reranker.weights"], network, notes["listed"])
    if not len(tensors["rules.blend"]):
        return Reranker()
    # Format 1 has no weights for the links that an extension added. It left them to their matrices.
    return Reranker(_FORMAT_1_SIGNALS, tensors["rules.blend"]).with_new_links(np.zeros(graph.links, dtype=bool))
