"""Searching for the rules that conclude one statement, and weighing each."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from relatrix.engine import routes
from relatrix.engine.evidence import wording
from relatrix.engine.evidence.records import PICKED_FROM_MANY, Record, counts_of
from relatrix.engine.numbering import ABSENT
from relatrix.engine.routes import Path
from relatrix.engine.view import View
from relatrix_models.data import Ids, Mask

Step = tuple[int, int, int]  # start, link, end

_MOST_RULES_TRIED, _MOST_RULES_WEIGHED, _MOST_SHORT_PATHS = 100, 16, 12
_MOST_WAYS_OUT, _MOST_NEIGHBOURS, _FEW = 12, 64, 3
_MOST_PEERS = 5000
_NEARBY_SHARE = 1 / 16  # of a number's or a date's holders, on either side


class Reason(NamedTuple):
    kind: Literal["rule", "path", "text"]
    rule: str
    record: Record
    steps: list[Step]
    merit: float
    is_tied: bool  # a rival answer has just as much of it


class Search:
    """For one statement. It cites neither that nor ``doubted``."""

    def __init__(self, view: View, fact: tuple[int, int, int], doubted: Step | None = None) -> None:
        self._view, self._stored, self._counts = view, view.snapshot.stored, counts_of(view.snapshot)
        self._names, self._doubted = view.snapshot.names, doubted
        self._link, self._ends = 2 * fact[1], (fact[0], fact[2])
        self._own = int(view.snapshot.truth(*fact) is True)

    def reasons(self) -> list[Reason]:
        """The best first. A tied one is kept only where there is no other, and its rule holds as often as not."""
        subject, target = self._ends
        if subject == target:  # every route would come back to its start
            return []
        found: list[Reason | None] = []
        mined = self._mined()
        found += islice(filter(None, (self._by_path("rule", path) for path in mined)), _MOST_RULES_WEIGHED)
        paths = [path for path in routes.short_paths(self._stored, subject, target) if self._may_cite(path)]
        del paths[_MOST_SHORT_PATHS:]
        for link in (self._link, self._link + 1):
            if (peers := self._peers(link)).any():
                found += self._by_value(link, peers)
                for way in islice(self._ways_out(self._ends[link & 1]), _MOST_WAYS_OUT):
                    around = (*way, *routes.backwards(way), link)
                    for reason in self._by_neighbour(link, way, peers):
                        found.append(reason)
                        paths.append(routes.backwards(around) if link & 1 else around)
        found += (self._by_path("path", path) for path in dict.fromkeys(paths) if path not in mined)
        ranked = sorted(filter(None, found), key=lambda one: (-one.merit, len(one.steps), one.rule))
        return [one for one in ranked if not one.is_tied] or [one for one in ranked if one.record.confidence >= 0.5]

    def _mined(self) -> dict[Path, None]:
        """The paths of the model's rules, the best first, whichever way round they were mined."""
        view = self._view
        if view.loaded is None or (link := view.model_link(self._link)) == ABSENT:
            return {}
        rules, relations = view.loaded.model.ranker.context.path_rules, view.loaded.numbering.relations.ids.tolist()
        ranked = [(at, rule.path) for at, rule in enumerate(rules.for_link(link))]
        ranked += [(at, routes.backwards(rule.path)) for at, rule in enumerate(rules.for_link(link + 1))]
        paths = (tuple(2 * relations[step >> 1] + (step & 1) for step in path) for _, path in sorted(ranked))
        return dict.fromkeys(islice(filter(self._may_cite, paths), _MOST_RULES_TRIED))

    def _may_cite(self, path: Path) -> bool:
        """Facts about relations are no part of a chain for an ordinary statement."""
        slots = self._view.snapshot.kinds.slots
        return bool(slots[self._link >> 1].any()) or not slots[[link >> 1 for link in path]].any()

    def _by_path(self, kind: Literal["rule", "path"], path: Path) -> Reason | None:
        if path == (self._link,):
            return None
        steps = self._first(routes.between(self._stored, self._ends[0], path, self._ends[1]), path)
        if not steps or not (record := self._counts.of_path(self._link, path)).merit(self._own):
            return None
        link = self._counts.narrower(self._link)
        reached = routes.spread(
            self._stored, np.array([self._ends[link & 1]]), routes.backwards(path) if link & 1 else path
        )
        rule = f"{wording.chain(self._names, [self._link], 'X', 'Y')} ⇐ {wording.chain(self._names, path, 'X', 'Y')}"
        return self._weighed(Reason(kind, rule, record, steps, record.merit(self._own), False), link, reached[:, -1])

    def _first(self, found: Ids, path: Path) -> list[Step]:
        barred = {self._doubted, self._doubted and (self._doubted[2], self._doubted[1] ^ 1, self._doubted[0])}
        each = (list(zip(stops, path, stops[1:], strict=False)) for stops in found[:_MOST_NEIGHBOURS].tolist())
        return next(filter(barred.isdisjoint, each), [])

    def _weighed(self, reason: Reason, link: int, votes: Ids) -> Reason | None:
        """``votes`` has the answer that each use of the rule gives to this question. Rivals' votes count against it."""
        anchor, answer = self._ends[link & 1], self._ends[~link & 1]
        is_single, own = self._counts.usage(link).is_single, max(int((votes == answer).sum()), 1)
        others = votes[votes != answer]
        if not is_single:
            others = others[~np.isin(others, self._stored.to(anchor, link))]
        best = int(np.unique(others, return_counts=True)[1].max(initial=0))
        if not is_single:
            return reason._replace(merit=reason.merit * own / max(own, best))
        share = own / (own + len(others))
        return reason._replace(merit=reason.merit * share, is_tied=best == own) if best <= own else None

    def _peers(self, link: int) -> Mask:
        """For each name, whether it is another that has this answer."""
        peers = np.zeros(len(self._names), dtype=bool)
        peers[self._stored.to(self._ends[~link & 1], link ^ 1)] = True
        peers[self._ends[link & 1]] = False
        return peers

    def _ways_out(self, anchor: int) -> Iterator[Path]:
        """To its neighbours, and on from those that it has few of to theirs."""
        firsts = sorted(routes.links_from(self._stored, anchor).items(), key=lambda fan: fan[1])
        firsts = [fan for fan in firsts if self._may_cite(fan[:1])][: 2 * _MOST_WAYS_OUT // 3]
        yield from ((link,) for link, _ in firsts)
        for link, size in firsts:
            middles = self._stored.to(anchor, link).tolist() if size <= _FEW else []
            fans = {fan for middle in middles for fan in routes.links_from(self._stored, middle).items()}
            seconds = sorted({second for second, count in fans if count <= _FEW} - {link ^ 1})
            yield from filter(self._may_cite, ((link, second) for second in seconds))

    def _by_neighbour(self, link: int, way: Path, peers: Mask) -> Iterator[Reason | None]:
        """Others that reach the same name this way have the answer. Nothing is yielded unless at least one has."""
        anchor, answer = self._ends[link & 1], self._ends[~link & 1]
        reached = np.unique(routes.spread(self._stored, np.array([anchor]), way)[:, -1])
        reached = reached[reached != answer]
        sizes = self._stored.count(reached, np.full_like(reached, way[-1] ^ 1))
        back = routes.spread(self._stored, reached[np.argsort(sizes)[:_MOST_NEIGHBOURS]], routes.backwards(way))
        back = back[(back != answer).all(axis=1)]
        if not (agrees := peers[back[:, -1]]).any():
            return
        neighbours, places, totals = np.unique(back[:, 0], return_inverse=True, return_counts=True)
        shared = int(neighbours[(np.bincount(places, agrees) / (totals + _FEW)).argmax()])
        back = back[back[:, 0] == shared]
        body = wording.chain(self._names, way, wording.variable(link), wording.constant(self._names[shared]))
        cases = len(np.unique(back[peers[back[:, -1]], 1]))
        if reason := self._by_holders(link, body, np.unique(back[:, -1]), peers, cases, []):
            path = (*way, *routes.backwards(way), link)
            found = routes.between(self._stored, anchor, path, answer)
            reason = reason._replace(steps=self._first(found[found[:, len(way)] == shared], path))
        yield reason if reason and reason.steps else None

    def _by_value(self, link: int, peers: Mask) -> Iterator[Reason | None]:
        """Others with the same value of an attribute, or a nearby number or date, have the answer."""
        anchor, answer = self._ends[link & 1], self._ends[~link & 1]
        for name, stored in self._view.snapshot.entities.columns.items():
            self._view.work.check()
            if self._view.starts_at_relation(link) or (own := stored.value_of(anchor)) is None:
                continue
            column, low, high = stored.by_id, own, own
            if not column.levels:
                below, above = (column.values < own).mean(), (column.values <= own).mean()
                if above - below < _NEARBY_SHARE:
                    shares = np.clip([below - _NEARBY_SHARE, above + _NEARBY_SHARE], 0, 1)
                    low, high = np.quantile(column.values, shares, method="nearest")
            holders = column.entities[(column.values >= low) & (column.values <= high)]
            holders = holders[holders != answer]
            if len(agreeing := holders[peers[holders]]):
                ends = column.entities[[(column.values == end).argmax() for end in (low, high)]]
                first, last = map(wording.constant, stored.given(ends))
                subject = wording.variable(link)
                body = f"{name}({subject}, {first})" if low == high else f"{first} ≤ {name}({subject}) ≤ {last}"
                yield self._by_holders(link, body, holders, peers, len(agreeing), [(int(agreeing[0]), link, answer)])

    def _by_holders(
        self, link: int, body: str, holders: Ids, peers: Mask, cases: int, steps: list[Step]
    ) -> Reason | None:
        """A rule that ends in a constant: those of whom ``body`` is true have this very answer."""
        anchor, answer = self._ends[link & 1], self._ends[~link & 1]
        others = holders[(holders != anchor) & (holders != answer)]
        answers = self._stored.count(others, np.full_like(others, link))
        base_rate = (answers * peers.sum() / self._counts.usage(link).facts).clip(max=1).sum() / (
            len(others) + 1 - self._own
        )
        record = Record(int(peers[others].sum()) + self._own, len(others) + 1, cases, float(base_rate))
        if not (merit := record.merit(self._own, PICKED_FROM_MANY)):
            return None
        head = wording.chain(self._names, [link], wording.variable(link), wording.constant(self._names[answer]))
        votes = routes.spread(self._stored, others[:: len(others) // _MOST_PEERS + 1], [link])[:, -1]
        return self._weighed(Reason("path", f"{head} ⇐ {body}", record, steps, merit, False), link, votes)
