"""From a survey of walks to path rules with strengths.

Each stored fact is treated as if it were missing. The evidence for a candidate, summed over the walks that reach it, is
read as the probability that it is the missing answer. The strengths that make the stored facts likeliest (a Poisson
likelihood, by expectation-maximisation) share the credit among rules that say the same thing, and leave most at zero.
"""

import numpy as np
from scipy import sparse

from relatrix_models.data.direction import NO_LINK, reverse_link
from relatrix_models.data.graph import Doubles, Floats, Graph, Ids, positions_by_id
from relatrix_models.fitting.control import Control
from relatrix_models.links.rules.path_rules import PathRules
from relatrix_models.links.rules.path_survey import MINING, PathSurvey, decode_paths, survey_paths

_STEPS_PER_FACT = 700
_FEWEST_STEPS = 200_000
_MOST_STEPS = 60_000_000
_SAMPLED_GRAPH = 50_000  # facts; a larger graph is surveyed from a sample of its anchors
_USUAL_FACTS_PER_ENTITY = 9
_MOST_STEPS_IF_SPARSE = 200_000_000

_SURVEY_SHARE = 0.6  # of the progress, and of any time limit
_LEAST_SUPPORT = 2
_PRIOR_FAILURES = 3.0  # failed walks credited to every rule in advance, so that a few lucky ones do not make it strong
_POPULARITY_SHARE = 0.3  # of the facts, which the answer's popularity is taken to explain without any rule
_EM_ROUNDS = 30
_LARGEST_DENSE_TABLE = 20_000  # below this, each call into scipy.sparse would cost more than its arithmetic

_LEAST_CREDIT = 0.5  # a rule is walked at query time only if it gets the credit for this many facts
# A question may cost about as much in walks as in matrices, whose cost grows with the entities.
_WALKS_PER_ENTITY = 0.12
_FEWEST_WALKS = 280
_MOST_WALKS = 4000
_WALKS_PER_RULE = 6  # what trying a rule costs even where it leads nowhere

_MOST_EXPLAINING_RULES = 20
_LEAST_EXPLAINING_CONFIDENCE = 0.05
_MERIT_PER_LINK = 0.9  # a factor, since short rules explain better


def steps_for_facts(fact_count: int) -> int:
    """How many steps of walking it takes to find the rules of so many facts."""
    return int(np.clip(_STEPS_PER_FACT * fact_count, _FEWEST_STEPS, _MOST_STEPS))


def steps_for_graph(graph: Graph) -> int:
    """As ``steps_for_facts``. A large graph with few facts for each entity gets more, for a larger sample."""
    fact_count = len(graph.ordinary)
    steps = steps_for_facts(fact_count)
    if fact_count <= _SAMPLED_GRAPH:
        return steps
    sparseness = max(_USUAL_FACTS_PER_ENTITY * graph.entities / fact_count, 1)
    return min(int(sparseness * steps), _MOST_STEPS_IF_SPARSE)


def mine_path_rules(graph: Graph, steps: int, seed: int, control: Control, first_link: int = 0) -> PathRules:
    """Rules for the links from ``first_link`` on, found in about so many steps of walking.

    After the deadline, it returns the rules found so far.
    """
    heads = np.unique(graph.neighbours.questions[1])
    heads = heads[heads >= first_link]
    if not len(heads):
        return PathRules()
    surveying = control.part(0, _SURVEY_SHARE).with_time_share(_SURVEY_SHARE)
    miner = _Miner(graph, survey_paths(graph, first_link, steps, seed, surveying))
    weighing = control.part(_SURVEY_SHARE, 1)
    rules = [PathRules()]
    for done, head in enumerate(heads.tolist()):
        if done and not weighing.within_deadline(MINING, done / len(heads)):
            break
        rules.append(miner.rules_for(head))
    return PathRules.join(rules)


class _Miner:
    """Turns a survey into rules, one head at a time."""

    def __init__(self, graph: Graph, survey: PathSurvey) -> None:
        adjacency = graph.neighbours
        anchors, links = adjacency.questions
        self._graph = graph
        self._survey = survey
        self._hits_by_head = positions_by_id(adjacency.edge_links[survey.hits.edges], graph.links)
        walked_lists = np.flatnonzero(np.isin(anchors, survey.anchors))
        self._lists_by_head = [walked_lists[own] for own in positions_by_id(links[walked_lists], graph.links)]
        self._facts_by_head = np.bincount(adjacency.edge_links, minlength=graph.links)

    def rules_for(self, head: int) -> PathRules:
        """The rules that are worth walking for this link, and those that explain it best."""
        hits = self._survey.hits[self._hits_by_head[head]]
        hits = hits[hits.codes != head + 1]  # a link does not predict itself
        codes, rule_of_hit = np.unique(hits.codes, return_inverse=True)
        edges, fact_of_hit = np.unique(hits.edges, return_inverse=True)
        # (facts, rules): the weight of each rule's walks that reach each stored fact.
        evidence = sparse.csr_array((hits.weights, (fact_of_hit, rule_of_hit)), shape=(len(edges), len(codes)))
        supports = np.bincount(evidence.indices, minlength=len(codes))
        right_walks = np.bincount(rule_of_hit, minlength=len(codes))

        kept = np.flatnonzero(supports >= _LEAST_SUPPORT)
        evidence = evidence[:, kept]
        supports = supports[kept]
        paths = decode_paths(codes[kept], self._graph.links)
        lists = self._lists_by_head[head]
        anchors = self._graph.neighbours.questions[0][lists]
        trails = self._survey.trails[anchors][:, self._survey.codes.searchsorted(codes[kept])]
        all_walks = trails.sum(axis=0).real

        exposure = self._measure_exposure(lists, edges, evidence, trails, starts_by_head=paths[:, 0] == head)
        background = self._explain_by_popularity(head, edges)
        credits = _fit_strengths(evidence, exposure, background) * exposure
        walked = _choose_rules_to_walk(credits, all_walks / max(len(lists), 1), self._graph.entities)
        strengths = np.zeros(len(kept), dtype=np.float32)
        strengths[walked] = _fit_strengths(evidence[:, walked], exposure[walked], background)

        confidences = (right_walks[kept] / all_walks).astype(np.float32)
        return _keep_useful(PathRules(np.full(len(kept), head), paths, confidences, supports, strengths))

    def _measure_exposure(
        self, lists: Ids, edges: Ids, evidence: sparse.csr_array, trails: sparse.csr_array, starts_by_head: np.ndarray
    ) -> Doubles:
        """For each rule, the weight of all its walks, right and wrong, over the facts that are treated as missing."""
        adjacency = self._graph.neighbours
        list_of_edge = adjacency.list_starts.searchsorted(edges, "right") - 1
        right = evidence.sum(axis=0)
        # A wrong end competes once for each of the anchor's answers; once less if the walk began by that answer.
        wrong = (adjacency.list_sizes[lists] @ trails).imag - adjacency.list_sizes[list_of_edge] @ evidence
        wrong -= starts_by_head * (trails.sum(axis=0).imag - right)
        exposure: Doubles = right + wrong.clip(0) + _PRIOR_FAILURES
        return exposure

    def _explain_by_popularity(self, head: int, edges: Ids) -> Doubles:
        """Each fact's probability with no rule, from how often its answer answers the link for other anchors."""
        adjacency = self._graph.neighbours
        other_anchors = adjacency.count(adjacency.edge_ends[edges], np.full(len(edges), reverse_link(head))) - 1
        popularity: Doubles = other_anchors / self._facts_by_head[head] + 1 / self._graph.entities
        return _POPULARITY_SHARE * popularity


def _fit_strengths(evidence: sparse.csr_array, exposure: Doubles, background: Doubles) -> Doubles:
    """Each rule's strength, by expectation-maximisation. ``evidence`` is (facts, rules)."""
    table = evidence.astype(np.float64)
    if table.shape[0] * table.shape[1] <= _LARGEST_DENSE_TABLE:
        table = table.toarray()
    by_rule = table.T
    strengths: Doubles = table.sum(axis=0) / exposure
    for _ in range(_EM_ROUNDS if len(exposure) else 0):
        likelihoods = background + table @ strengths
        strengths *= by_rule @ (1 / likelihoods) / exposure
    return strengths


def _choose_rules_to_walk(credits: Doubles, walks_per_question: Floats, entity_count: int) -> Ids:
    """The rules that earn the most credit for their walks, as many as a question can afford."""
    costs = walks_per_question + _WALKS_PER_RULE
    order: Ids = np.argsort(-credits / costs, kind="stable")
    order = order[credits[order] >= _LEAST_CREDIT]
    affordable = min(max(_WALKS_PER_ENTITY * entity_count, _FEWEST_WALKS), _MOST_WALKS)
    return order[: costs[order].cumsum().searchsorted(affordable)]


def _keep_useful(rules: PathRules) -> PathRules:
    """One head's rules, those that explain best first, without those that neither score nor explain."""
    lengths = (rules.paths != NO_LINK).sum(axis=1)
    merits = rules.confidences * rules.supports / (rules.supports + _PRIOR_FAILURES) * _MERIT_PER_LINK**lengths
    rules = rules[np.argsort(-merits, kind="stable")]
    explains = (np.arange(len(rules)) < _MOST_EXPLAINING_RULES) & (rules.confidences >= _LEAST_EXPLAINING_CONFIDENCE)
    return rules[explains | (rules.strengths > 0)]
