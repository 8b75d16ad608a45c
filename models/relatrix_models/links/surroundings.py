"""What the network reads of a shortlist beside its signals. These would cost too much for every entity.

Stored networks read the columns by position, so they keep their order and meaning for good.
"""

import numpy as np
from scipy.special import softmax

from relatrix_models.data.graph import Floats, Ids, matches, pack, spans
from relatrix_models.embedding.mre import flat
from relatrix_models.links.questions import Questions

_STEPS, _FAINT = 6, 1e-3
_WIDEST_FAN, _SLIGHT = 64, 0.01
_LEAST_FLOW = 5e-5  # along one edge, which bounds a step's cost at hubs


def surroundings(asked: Questions, listed: Ids, scores: Floats) -> Floats:
    """(questions, places, columns)."""
    chances = softmax(scores, axis=1)
    among = *_likeness(asked, listed, chances), _ties(asked, listed, chances), *_roles(asked, listed)
    return np.dstack([*_nearness(asked, listed), *among, _shape(asked, listed)])


def _nearness(asked: Questions, listed: Ids) -> list[Floats]:
    """The chance that a random walk from the anchor is at the candidate, after each number of steps from two on.

    It counts the many paths that are each too rare to become a rule.
    """
    graph, starts, found = asked.known.graph, np.arange(len(listed)) * asked.entities, []
    places, chances, wanted = starts + asked.anchors, np.ones(len(listed), np.float32), starts[:, None] + listed
    for _ in range(_STEPS):
        ends = places % asked.entities
        flows: Floats = np.divide(chances, graph.degrees[ends].clip(1), dtype=np.float32)
        going = np.flatnonzero(flows >= _LEAST_FLOW)
        owners, _, edges = graph.neighbours.edges_from(ends[going])
        owners = going[owners]
        places, chances = asked.summed((places - ends)[owners] + graph.neighbours.edge_ends[edges], flows[owners])
        column, (reached, where) = np.zeros(listed.size, np.float32), matches(places, wanted.ravel())
        column[reached] = np.log1p(chances[where] / _FAINT)
        found.append(column.reshape(listed.shape))
    return found[1:]


def _likeness(asked: Questions, listed: Ids, chances: Floats) -> list[Floats]:
    """The length of the candidate's matrix, and its cosine with the anchor's and with the other candidates'."""
    table = flat(asked.known.embedding.entities)
    vectors = table[np.column_stack([asked.anchors, listed])]
    lengths = np.sqrt(np.vecdot(vectors, vectors)).clip(1e-9)
    cosines = vectors[:, 1:] @ vectors.swapaxes(1, 2) / (lengths[:, 1:, None] * lengths[:, None])
    others = cosines[..., 1:] * ~np.eye(listed.shape[1], dtype=bool)
    with_anchor, with_leaders = cosines[..., 0], np.matvec(others, chances) / (1.001 - chances)
    products = with_anchor * lengths[:, 1:] * lengths[:, :1]
    return [lengths[:, 1:], products, with_anchor, with_leaders, others.mean(axis=2), others.max(axis=2)]


def _ties(asked: Questions, listed: Ids, chances: Floats) -> Floats:
    """The chances of the rivals that it is joined to by the asked link, and by its reverse: a parent, or a child."""
    found, index, count = np.zeros((listed.size, 2), np.float32), asked.known.graph.neighbours, listed.shape[1]
    places = (np.arange(len(listed))[:, None] * asked.entities + listed).ravel()
    order = places.argsort()
    for side in (0, 1):
        fans = index.find_lists(listed.ravel(), asked.links.repeat(count) ^ side)
        owners, edges = spans(index.list_starts[fans], index.list_sizes[fans] * (index.list_sizes[fans] <= _WIDEST_FAN))
        tied, rivals = matches(places[order], owners // count * asked.entities + index.edge_ends[edges])
        np.add.at(found[:, side], owners[tied], chances.ravel()[order[rivals]])
    return np.asarray(np.log1p(found / _SLIGHT).reshape(*listed.shape, 2))


def _roles(asked: Questions, listed: Ids) -> list[Floats]:
    """How many answers the candidate has to the same question, and the cosine of its set of links with the anchor's."""
    index, count = asked.known.graph.neighbours, listed.shape[1]
    (rows, fans), (owners, their_fans) = index.lists_of(asked.anchors), index.lists_of(listed.ravel())
    shared = owners[matches(pack(rows, index.links_of(fans)), pack(owners // count, index.links_of(their_fans)))[0]]
    both, theirs, ours = (np.bincount(some, minlength=listed.size) for some in (shared, owners, rows))
    cosines = both / np.sqrt(theirs * ours[: len(listed)].repeat(count)).clip(1)
    answers = np.log1p(index.count(listed.ravel(), asked.links.repeat(count)))
    return [column.astype(np.float32).reshape(listed.shape) for column in (answers, cosines)]


def _shape(asked: Questions, listed: Ids) -> Floats:
    """Of the question, and so the same for each candidate."""
    graph, profile, links = asked.known.graph, asked.known.profile, asked.links
    about: list[Ids | Floats] = [graph.degrees[asked.anchors]]
    about += [graph.neighbours.count(asked.anchors, link) for link in (links, links ^ 1)]
    about += [table[link] for table in (profile.typical, profile.questions) for link in (links, links ^ 1)]
    logged: Floats = np.log1p(np.column_stack(about), dtype=np.float32)
    return logged[:, None].repeat(listed.shape[1], axis=1)
