"""From a survey of walks to rules with strengths.

Each stored fact is treated as if it were missing, and the evidence for a candidate, summed over the walks that reach
it, as the chance that it is the missing answer. The strengths that make the stored facts likeliest (a Poisson
likelihood, by expectation-maximisation) share the credit among rules that say the same thing, and leave most at zero.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from relatrix_models.data.features import NO_LINK
from relatrix_models.data.graph import Doubles, Graph, Ids
from relatrix_models.links.rules.survey import Survey, decode, survey
from relatrix_models.links.rules.table import Rules

_SURVEY_SHARE = 0.6
_LEAST_SUPPORT = 2
_ROUNDS = 30
_LARGEST_DENSE_TABLE = 20_000
# Failed walks credited to every rule in advance, so that a few lucky ones do not make it strong.
_DOUBT = 3.0
# A rule is walked at query time only if it gets the credit for this many facts.
_LEAST_CREDIT = 0.5
# A question may cost about as much in walks as in matrices, whose cost grows with the entities.
_WALKS_AN_ENTITY, _FEWEST_WALKS, _MOST_WALKS = 0.12, 280, 4000
_WALKS_A_RULE = 6  # what trying a rule costs even where it leads nowhere
_MOST_EXPLAINING_RULES = 20
_LEAST_EXPLAINING_CONFIDENCE = 0.05
_EXPLAINING_STEP = 0.9  # the merit of a rule falls by this for each link, since short ones explain better
_POPULARITY_SHARE = 0.3


def mine(
    graph: Graph, budget: int, seed: int, go_on: Callable[[float], bool] = lambda _: True, first: int = 0
) -> Rules:
    """Rules for the links from ``first`` on, found in about ``budget`` steps of walking.

    ``go_on`` is told the share done now and then. Once it says no, the rules found so far are returned.
    """
    heads = np.unique(graph.neighbours.questions[1])
    if not budget or not len(heads := heads[heads >= first]):
        return Rules()
    miner = _Miner(graph, survey(graph, first, budget, seed, lambda done: go_on(_SURVEY_SHARE * done)))
    found = []
    for done, link in enumerate(heads.tolist(), 1):
        found.append(miner.rules_for(link))
        if not go_on(_SURVEY_SHARE + (1 - _SURVEY_SHARE) * done / len(heads)):
            break
    return Rules(*(np.concatenate(column) for column in zip(*found, strict=True)))


class _Miner:
    def __init__(self, graph: Graph, found: Survey) -> None:
        self._graph, self._found, neighbours = graph, found, graph.neighbours
        self._hits = _by_link(neighbours.edge_links[found.hit_edges], graph.links)
        walked = np.flatnonzero(np.isin(neighbours.questions[0], found.anchors))
        self._fans = [walked[part] for part in _by_link(neighbours.questions[1][walked], graph.links)]
        self._link_sizes = np.bincount(neighbours.edge_links, minlength=graph.links)

    def rules_for(self, link: int) -> tuple[np.ndarray, ...]:
        """The columns of ``Rules`` for one link."""
        graph, neighbours, found, fans = self._graph, self._graph.neighbours, self._found, self._fans[link]
        hits = self._hits[link]
        hits = hits[found.hit_codes[hits] != link + 1]  # a link does not predict itself
        codes, columns = np.unique(found.hit_codes[hits], return_inverse=True)
        edges, rows = np.unique(found.hit_edges[hits], return_inverse=True)
        reached = sparse.csr_array((found.hit_weights[hits], (rows, columns)), shape=(len(edges), len(codes)))
        supports = np.bincount(reached.indices, minlength=len(codes))
        kept = np.flatnonzero(supports >= _LEAST_SUPPORT)
        right_walks = np.bincount(columns, minlength=len(codes))[kept]
        codes, supports, reached = codes[kept], supports[kept], reached[:, kept]
        paths = decode(codes, graph.links)

        trails = found.trails[neighbours.questions[0][fans]][:, found.codes.searchsorted(codes)]
        walks = trails.sum(axis=0).real
        # A wrong end competes once for each of the anchor's answers; once less if the walk began by that answer.
        sizes = neighbours.list_sizes[fans]
        edge_sizes = neighbours.list_sizes[neighbours.list_starts.searchsorted(edges, "right") - 1]
        right = reached.sum(axis=0)
        wrong = (sizes @ trails).imag - edge_sizes @ reached
        wrong -= (paths[:, 0] == link) * (trails.sum(axis=0).imag - right)
        exposure = right + wrong.clip(0) + _DOUBT

        taken = neighbours.count(neighbours.edge_ends[edges], np.full(len(edges), link ^ 1))
        background = _POPULARITY_SHARE * ((taken - 1) / self._link_sizes[link] + 1 / graph.entities)
        credits = _strengths(reached, exposure, background) * exposure
        walked = _worth_walking(credits, walks / max(len(fans), 1), graph.entities)
        strengths = np.zeros(len(codes), dtype=np.float32)
        strengths[walked] = _strengths(reached[:, walked], exposure[walked], background)

        confidences = (right_walks / walks).astype(np.float32)
        merits = confidences * supports / (supports + _DOUBT) * _EXPLAINING_STEP ** (paths != NO_LINK).sum(axis=1)
        best = np.argsort(-merits, kind="stable")
        explains = (np.arange(len(best)) < _MOST_EXPLAINING_RULES) & (confidences[best] >= _LEAST_EXPLAINING_CONFIDENCE)
        best = best[explains | (strengths[best] > 0)]
        return np.full(len(best), link), paths[best], confidences[best], supports[best], strengths[best]


def _by_link(links: Ids, count: int) -> list[Ids]:
    """For each link, the positions that hold it."""
    return np.split(np.argsort(links, kind="stable"), np.bincount(links, minlength=count).cumsum()[:-1])


def _strengths(reached: sparse.csr_array, exposure: Doubles, background: Doubles) -> Doubles:
    """``reached`` is (facts, rules). ``background`` is each fact's chance from its answer's popularity alone."""
    reached = reached.astype(np.float64)
    if reached.shape[0] * reached.shape[1] <= _LARGEST_DENSE_TABLE:
        reached = reached.toarray()  # each call into scipy.sparse would cost more than its arithmetic
    by_rule = reached.T
    strengths: Doubles = reached.sum(axis=0) / exposure
    for _ in range(_ROUNDS if len(exposure) else 0):
        strengths *= by_rule @ (1 / (background + reached @ strengths)) / exposure
    return strengths


def _worth_walking(credits: Doubles, costs: Doubles, entities: int) -> Ids:
    """The rules that earn most for their walks, as many as a question can afford."""
    costs = costs + _WALKS_A_RULE
    order: Ids = np.argsort(-credits / costs, kind="stable")
    order = order[credits[order] >= _LEAST_CREDIT]
    affordable = min(max(_WALKS_AN_ENTITY * entities, _FEWEST_WALKS), _MOST_WALKS)
    return order[: costs[order].cumsum().searchsorted(affordable)]
