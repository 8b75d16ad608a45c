"""The shapes of dense matrices and the weights of their cost, chosen from the graph's size and the options."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from relatrix_models.data.graph import Graph
from relatrix_models.embedding.definitions import NO_DEFINITIONS_IN_LRE
from relatrix_models.embedding.dense.inverses import find_inverting
from relatrix_models.errors import Unsupported
from relatrix_models.options import TrainOptions

# Beyond either, too few restarts are affordable for one of them to find a good minimum.
_MOST_FACTS_IF_SMALL = 2_500
_MOST_VALUES_IF_SMALL = 260_000  # computed in one step of one restart

# An LRE entity is one column, so its matrices need more rows than MRE's to hold as much.
_LRE_SIZE_IF_SMALL = 8
_LRE_SIZE = 16


@dataclass(frozen=True)
class Hyperparameters:
    """The shapes, and the weight of each term of the cost. The defaults are the paper's.

    A model's ``chosen`` stores the numbers under these names.
    """

    matrix_size: int = 4
    columns: int = 4  # of an entity's matrix that are learned; any others stay zero
    start: float = 1.0  # the standard deviation of the initial weights
    regularization: float = 0.01  # weight decay
    backward_share: float = 0.0  # the weight of a fact asked backwards; with 0 there are no reverse matrices
    exactness: float = 0.0  # the weight of ‖RA − B‖² on the facts of a relation that has one answer a question
    sharing: float = 0.0  # the weight of the nuclear norm of all the relations, each taken as one row
    distance: bool = True  # whether the score is −‖RA − C‖², or else ⟨RA, C⟩
    vectors: bool = False  # whether entities are vectors, as in Linear Relational Embedding (LRE)

    @property
    def reverses(self) -> bool:
        """Whether each relation has a second matrix, for questions asked backwards."""
        return self.backward_share > 0

    @property
    def directions(self) -> int:
        return 2 if self.reverses else 1

    def as_chosen(self) -> dict[str, Any]:
        """As JSON values for a model's ``chosen``. ``hyperparameters_of`` reads them back."""
        kind = {
            "model": "lre" if self.vectors else "mre",
            "form": "dense",
            "score": "distance" if self.distance else "inner_product",
            "device": "cpu",
        }
        return kind | {name: getattr(self, name) for name in _NUMBERS}


_NUMBERS = [name for name, value in asdict(Hyperparameters()).items() if not isinstance(value, bool)]

# Both were chosen on the paper's tasks; see docs/papers.md.
# More weights than the graph needs, with penalties that take them back. It finds exact structure, where there is one.
_OVERPARAMETERISED = Hyperparameters(
    matrix_size=8, columns=2, start=0.1, regularization=0.1, backward_share=0.05, exactness=1.0, sharing=0.3
)
# The paper's shape, too small to memorise. Definitions need it: a few examples cannot pin down a larger matrix.
_COMPACT = Hyperparameters(start=0.3, regularization=0.2, backward_share=0.002)


def requires_dense(options: TrainOptions) -> bool:
    """Whether the options leave no other form open."""
    return options.preset == "paper" or options.model == "lre" or options.form == "dense"


def is_small(graph: Graph) -> bool:
    """Whether a step over the whole graph is cheap enough to run many restarts of dense matrices."""
    if len(graph.facts) > _MOST_FACTS_IF_SMALL:
        return False
    return sum(step_size(graph, _OVERPARAMETERISED)) <= _MOST_VALUES_IF_SMALL


def step_size(graph: Graph, hyper: Hyperparameters) -> tuple[int, int]:
    """For one step of one restart, at most: how many logits it computes, and how many other values."""
    size = hyper.matrix_size
    entity_values = size * hyper.columns
    links = hyper.directions * graph.relations
    questions = hyper.directions * min(len(graph.ordinary), graph.relations * graph.entities)

    weights = graph.entities * entity_values + links * size**2
    products = (links * graph.entities + questions) * entity_values
    equations = len(graph.higher_order) * (3 + size) * size**2
    nuclear_norm = graph.relations**2 * size if hyper.sharing else 0
    return questions * graph.entities, weights + products + equations + nuclear_norm


def check_dense_options(graph: Graph, options: TrainOptions) -> None:
    """Raise ``Unsupported`` where dense matrices cannot do what the options ask."""
    if options.model == "lre" and len(graph.higher_order):
        raise Unsupported(NO_DEFINITIONS_IN_LRE)
    conflicts = {
        "form": options.form == "block_diagonal",
        "blocks": options.blocks not in (None, 1),
        "workers": options.workers > 1,
    }
    if options.preset == "paper":
        conflicts["score"] = options.score == "inner_product"
        conflicts["learning_rate"] = options.learning_rate is not None
        conflicts["restarts"] = options.restarts not in (None, 1)
        reason = 'Preset "paper" is one run of conjugate gradient on dense matrices, with the distance score'
    elif options.model == "lre":
        reason = "LRE has dense matrices"
    else:
        reason = "A dense matrix is one block"
    names = [name for name, conflicting in conflicts.items() if conflicting]
    if names:
        raise Unsupported(f"{reason}, which rules out the {' and '.join(names)} given. Leave one or the other out.")


def hyperparameters_for(graph: Graph, options: TrainOptions) -> Hyperparameters:
    """The defaults for this graph and preset, with whatever the options set."""
    distance = options.score != "inner_product"
    if options.preset == "paper":
        defaults = Hyperparameters()
    elif distance and is_small(graph) and not _has_trained_definitions(graph):
        defaults = _OVERPARAMETERISED
    else:
        defaults = _COMPACT

    if options.model == "lre":
        size = options.matrix_size or (_LRE_SIZE_IF_SMALL if is_small(graph) else _LRE_SIZE)
        columns = 1
    else:
        size = options.matrix_size or defaults.matrix_size
        columns = min(defaults.columns, size) if defaults is _OVERPARAMETERISED else size

    return replace(
        defaults,
        matrix_size=size,
        columns=columns,
        regularization=defaults.regularization if options.regularization is None else options.regularization,
        distance=distance,
        vectors=options.model == "lre",
    )


def hyperparameters_of(graph: Graph, chosen: dict[str, Any]) -> Hyperparameters:
    """Those that a model's ``chosen`` records, for a graph that may have grown since."""
    numbers = {name: chosen[name] for name in _NUMBERS}
    hyper = Hyperparameters(**numbers, distance=chosen["score"] == "distance", vectors=chosen["model"] == "lre")
    if _has_trained_definitions(graph):
        # A fact such as (3, plus, +3) makes a relation of an entity, which then needs all its columns.
        return replace(hyper, columns=hyper.matrix_size)
    return hyper


def _has_trained_definitions(graph: Graph) -> bool:
    """Whether gradient descent sees a higher-order fact. It sees none of a relation such as ``inverse``."""
    return not find_inverting(graph)[graph.higher_order[:, 1]].all()
