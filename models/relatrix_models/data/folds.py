"""A graph with some of its facts held out."""

from dataclasses import dataclass, field

from relatrix_models.data.graph import Graph, Ids, Triples, no_triples

# Under this many facts, more folds cost little, and each has few held-out facts to learn from.
MODEST_GRAPH = 50_000


@dataclass(frozen=True, eq=False)
class GraphFold:
    """One way of holding facts out. The folds of one training hold out different facts."""

    graph: Graph  # without ``validation``, ``held_out`` and the false statements, which checking is measured on
    validation: Triples  # for the trainer of the matrices: its learning curve, and which form to keep
    held_out: Triples  # for the reranker, the calibration and the report
    groups: Ids  # for each of ``held_out``, a random number that it shares with the facts held out together with it
    cold: Triples = field(default_factory=no_triples)  # the facts held out only to leave an entity with none
    is_given: bool = False  # the user gave its facts, which were never in the graph
