"""Searching for the rules that conclude one statement, and weighing each. All numbers are the store's.

A *path rule* says that the link holds wherever some path leads. A *constant rule* says that whoever has some neighbour
or some value has this very answer. The statement's *peers* are the other names that have its answer.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

import numpy as np

from relatrix.engine import routes
from relatrix.engine.evidence import wording
from relatrix.engine.evidence.reason import Fact, Reason, Step, read_both_ways
from relatrix.engine.evidence.rule_counts import Z_99, RuleCounts, counter_of
from relatrix.engine.numbering import ABSENT
from relatrix.engine.routes import Path
from relatrix.engine.view import View
from relatrix_models.data import AttributeColumn, Ids, Mask, direction_of, forward_link, relation_of, reverse_link

# Bounds on the work for one statement.
_MOST_MINED_TRIED = 100
_MOST_MINED_KEPT = 16
_MOST_SHORT_PATHS = 12
_MOST_OUTWARD_PATHS = 12
_MOST_OUTWARD_LINKS = 8  # of those, the ones of a single link
_MOST_NEIGHBOURS = 64
_MOST_VOTERS = 5000

_FEW_ANSWERS = 3  # a link with no more is narrow enough to go on from
_PSEUDO_COUNT = 3  # added to a neighbour's holders, so that one with very few does not win by luck
_NEARBY_SHARE = 1 / 16  # of a number's or a date's holders, on either side


class RuleSearch:
    """For one statement. It cites neither that nor ``doubted``, a stored fact that is in question."""

    def __init__(self, view: View, fact: Fact, doubted: Step | None = None) -> None:
        self._view = view
        self._stored = view.snapshot.stored
        self._names = view.snapshot.names
        self._counter = counter_of(view.snapshot)
        self._forwards, self._backwards = read_both_ways(fact)
        self._not_to_cite = {doubted, doubted.reversed()} if doubted else set()
        self._own_support = int(view.snapshot.truth(*fact) is True)

    def find_reasons(self) -> list[Reason]:
        """The best first. A tied one is kept only where there is no other, and its rule holds as often as not."""
        subject, _, target = self._forwards
        if subject == target:  # every route would come back to its start
            return []
        mined_paths = self._list_mined_paths()
        by_mined_rules = filter(None, (self._weigh_path_rule("rule", path) for path in mined_paths))
        found: list[Reason | None] = list(islice(by_mined_rules, _MOST_MINED_KEPT))

        short_paths = filter(self._may_cite, routes.find_short_paths(self._stored, subject, target))
        other_paths = list(islice(short_paths, _MOST_SHORT_PATHS))
        for step in (self._forwards, self._backwards):
            by_constants, paths_through_peers = self._search_peers(step)
            found += by_constants
            other_paths += paths_through_peers
        found += (self._weigh_path_rule("path", path) for path in dict.fromkeys(other_paths) if path not in mined_paths)

        ranked = sorted(filter(None, found), key=lambda reason: (-reason.strength, len(reason.steps), reason.rule))
        decisive = [reason for reason in ranked if not reason.is_tied]
        return decisive or [reason for reason in ranked if reason.counts.confidence >= 0.5]

    def _list_mined_paths(self) -> list[Path]:
        """The paths of the model's rules, the best first, whichever way round they were mined."""
        loaded = self._view.loaded
        link = self._view.model_link(self._forwards.link)
        if loaded is None or link == ABSENT:
            return []
        rules = loaded.model.ranker.context.path_rules
        ranked = [(rank, rule.path) for rank, rule in enumerate(rules.for_link(link))]
        for rank, rule in enumerate(rules.for_link(reverse_link(link))):
            ranked.append((rank, routes.reverse_path(rule.path)))

        relation_ids = loaded.numbering.relations.ids.tolist()

        def to_store(path: Path) -> Path:
            return tuple(forward_link(relation_ids[relation_of(one)]) + direction_of(one) for one in path)

        citable = filter(self._may_cite, (to_store(path) for _, path in sorted(ranked)))
        return list(dict.fromkeys(islice(citable, _MOST_MINED_TRIED)))

    def _may_cite(self, path: Path) -> bool:
        """Facts about relations are no part of a chain for an ordinary statement."""
        slots = self._view.snapshot.kinds.slots
        statement_is_higher_order = bool(slots[relation_of(self._forwards.link)].any())
        return statement_is_higher_order or not slots[[relation_of(link) for link in path]].any()

    def _weigh_path_rule(self, kind: Literal["rule", "path"], path: Path) -> Reason | None:
        """None unless the path leads from the subject to the object, and its rule does better than luck."""
        subject, link, target = self._forwards
        if path == (link,):
            return None
        steps = self._pick_route(routes.between(self._stored, subject, path, target), path)
        if not steps:
            return None
        counts = self._counter.of_path_rule(link, path)
        strength = counts.strength(self._own_support)
        if not strength:
            return None

        rule = f"{wording.chain(self._names, [link], 'X', 'Y')} ⇐ {wording.chain(self._names, path, 'X', 'Y')}"
        step = self._forwards
        if self._counter.pick_narrower(link) != link:
            step = self._backwards
            path = routes.reverse_path(path)
        votes = routes.follow(self._stored, np.array([step.anchor]), path)[:, -1]
        return self._discount_by_rivals(Reason(kind, rule, counts, steps, strength), step, votes)

    def _pick_route(self, found: Ids, path: Path) -> list[Step]:
        """The facts of the first of these routes that may be cited, or none."""
        for stops in found[:_MOST_NEIGHBOURS].tolist():
            steps = [Step(*step) for step in zip(stops, path, stops[1:], strict=False)]
            if self._not_to_cite.isdisjoint(steps):
                return steps
        return []

    def _discount_by_rivals(self, reason: Reason, step: Step, votes: Ids) -> Reason | None:
        """The reason, weakened as far as its rule also speaks for other answers to the step's question.

        ``votes`` has the answer that each use of the rule gives. None if the question can have just one answer, and
        the rule prefers another.
        """
        is_functional = self._counter.of_link(step.link).is_functional
        own_votes = max(int((votes == step.answer).sum()), 1)
        rivals = votes[votes != step.answer]
        if not is_functional:
            rivals = rivals[~np.isin(rivals, self._stored.to(step.anchor, step.link))]
        best_rival_votes = int(np.unique(rivals, return_counts=True)[1].max(initial=0))

        if not is_functional:
            return reason._replace(strength=reason.strength * own_votes / max(own_votes, best_rival_votes))
        if best_rival_votes > own_votes:
            return None
        share = own_votes / (own_votes + len(rivals))
        return reason._replace(strength=reason.strength * share, is_tied=best_rival_votes == own_votes)

    def _search_peers(self, step: Step) -> tuple[list[Reason | None], list[Path]]:
        """The constant rules for a step's answer, and the paths from subject to object that lead through a peer."""
        is_peer = np.zeros(len(self._names), dtype=bool)
        is_peer[self._stored.to(step.answer, reverse_link(step.link))] = True
        is_peer[step.anchor] = False
        if not is_peer.any():
            return [], []

        reasons = list(self._weigh_values(step, is_peer))
        paths = []
        for outward in islice(self._list_outward_paths(step.anchor), _MOST_OUTWARD_PATHS):
            to_holders = self._find_telling_neighbour(step, outward, is_peer)
            if len(to_holders):
                through_peer = (*outward, *routes.reverse_path(outward), step.link)
                reasons.append(self._weigh_neighbour(step, outward, through_peer, to_holders, is_peer))
                paths.append(routes.reverse_path(through_peer) if direction_of(step.link) else through_peer)
        return reasons, paths

    def _list_outward_paths(self, anchor: int) -> Iterator[Path]:
        """The paths to the anchor's neighbours, the narrowest first. Then on to theirs, where both are few."""
        answer_counts = routes.count_answers_by_link(self._stored, anchor)
        narrowest_first = sorted(answer_counts, key=answer_counts.__getitem__)
        first_links = [link for link in narrowest_first if self._may_cite((link,))][:_MOST_OUTWARD_LINKS]
        yield from ((link,) for link in first_links)

        for first in first_links:
            if answer_counts[first] > _FEW_ANSWERS:
                break
            second_links: set[int] = set()
            for middle in self._stored.to(anchor, first).tolist():
                onward = routes.count_answers_by_link(self._stored, middle)
                second_links.update(link for link, count in onward.items() if count <= _FEW_ANSWERS)
            second_links.discard(reverse_link(first))
            yield from filter(self._may_cite, ((first, second) for second in sorted(second_links)))

    def _find_telling_neighbour(self, step: Step, outward: Path, is_peer: Mask) -> Ids:
        """Of the names that ``outward`` leads to from the anchor, the one whose holders are most often peers.

        Its *holders* are all who reach it in that way. Returns the routes from it back to them, as (routes, stops), or
        no routes if no peer shares any such neighbour.
        """
        inward = routes.reverse_path(outward)
        neighbours = np.unique(routes.follow(self._stored, np.array([step.anchor]), outward)[:, -1])
        neighbours = neighbours[neighbours != step.answer]
        degrees = self._stored.count(neighbours, np.full_like(neighbours, inward[0]))
        rarest = neighbours[np.argsort(degrees)[:_MOST_NEIGHBOURS]]
        found = routes.follow(self._stored, rarest, inward)
        to_holders: Ids = found[(found != step.answer).all(axis=1)]

        ends_at_peer = is_peer[to_holders[:, -1]]
        if not ends_at_peer.any():
            return to_holders[:0]
        starts, start_of_route, route_counts = np.unique(to_holders[:, 0], return_inverse=True, return_counts=True)
        peer_shares = np.bincount(start_of_route, ends_at_peer) / (route_counts + _PSEUDO_COUNT)
        return to_holders.compress(to_holders[:, 0] == starts[peer_shares.argmax()], axis=0)

    def _weigh_neighbour(
        self, step: Step, outward: Path, through_peer: Path, to_holders: Ids, is_peer: Mask
    ) -> Reason | None:
        """The rule that the holders of one neighbour have the answer. It cites a route through one who does."""
        neighbour = int(to_holders[0, 0])
        constant = wording.constant(self._names[neighbour])
        body = wording.chain(self._names, outward, wording.variable(step.link), constant)
        holders = to_holders[:, -1]
        cases = len(np.unique(to_holders[is_peer[holders], 1]))
        reason = self._weigh_constant_rule(step, body, np.unique(holders), is_peer, cases)
        if reason is None:
            return None
        found = routes.between(self._stored, step.anchor, through_peer, step.answer)
        steps = self._pick_route(found[found[:, len(outward)] == neighbour], through_peer)
        return reason._replace(steps=steps) if steps else None

    def _weigh_values(self, step: Step, is_peer: Mask) -> Iterator[Reason | None]:
        """For each attribute, the rule that those with the anchor's value, or one nearby, have the answer."""
        if self._view.starts_at_relation(step.link):
            return
        for name, stored in self._view.snapshot.entities.columns.items():
            self._view.work.check()
            own_value = stored.value_of(step.anchor)
            if own_value is None:
                continue
            column = stored.by_id
            low, high = _find_range_around(column, own_value)
            holders = column.entities[(column.values >= low) & (column.values <= high)]
            holders = holders[holders != step.answer]
            peers = holders[is_peer[holders]]
            if not len(peers):
                continue

            at_bounds = column.entities[[(column.values == bound).argmax() for bound in (low, high)]]
            lowest, highest = map(wording.constant, stored.given(at_bounds))
            variable = wording.variable(step.link)
            body = f"{name}({variable}, {lowest})" if low == high else f"{lowest} ≤ {name}({variable}) ≤ {highest}"
            reason = self._weigh_constant_rule(step, body, holders, is_peer, len(peers))
            yield reason and reason._replace(steps=[step._replace(anchor=int(peers[0]))])

    def _weigh_constant_rule(self, step: Step, body: str, holders: Ids, is_peer: Mask, cases: int) -> Reason | None:
        """The rule that ``holders``, those of whom ``body`` is true, have the step's answer. It cites no facts yet."""
        anchor, link, answer = step
        others = holders[(holders != anchor) & (holders != answer)]
        answer_counts = self._stored.count(others, np.full_like(others, link))
        by_popularity = (answer_counts * is_peer.sum() / self._counter.of_link(link).fact_count).clip(max=1)
        counts = RuleCounts(
            support=int(is_peer[others].sum()) + self._own_support,
            conclusions=len(others) + 1,
            cases=cases,
            base_rate=float(by_popularity.sum() / (len(others) + 1 - self._own_support)),
        )
        strength = counts.strength(self._own_support, Z_99)
        if not strength:
            return None

        head = wording.chain(self._names, [link], wording.variable(link), wording.constant(self._names[answer]))
        voters = others[:: len(others) // _MOST_VOTERS + 1]
        votes = routes.follow(self._stored, voters, [link])[:, -1]
        return self._discount_by_rivals(Reason("path", f"{head} ⇐ {body}", counts, [], strength), step, votes)


def _find_range_around(column: AttributeColumn, value: float) -> tuple[float, float]:
    """The lowest and highest value that count as like this one. A category, or a common number, is only like itself."""
    if column.levels:
        return value, value
    share_below = (column.values < value).mean()
    share_up_to = (column.values <= value).mean()
    if share_up_to - share_below >= _NEARBY_SHARE:
        return value, value
    shares = np.clip([share_below - _NEARBY_SHARE, share_up_to + _NEARBY_SHARE], 0, 1)
    low, high = np.quantile(column.values, shares, method="nearest")
    return low, high
