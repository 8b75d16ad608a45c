"""Text as a reason: the words that a statement's two ends share, and the stored facts of those who read alike."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from relatrix.engine.evidence import wording
from relatrix.engine.evidence.reasons import Reason
from relatrix.engine.evidence.records import Record, counts_of
from relatrix.engine.loaded import Loaded
from relatrix.engine.numbering import ABSENT
from relatrix.engine.view import View
from relatrix_models.data import among
from relatrix_models.text import Halves, name_as_words, words_by_hash

_ALIKE, _CITED, _MOST_WORDS = 12, 2, 6
_LEAST_LIFT = 2  # over the answer's usual share
_SAMPLED_SUBJECTS, _SAMPLED_FACTS = 400, 10_000
_BODIES = {
    "named_by_anchor": "the text of X names Y by {}",
    "names_anchor": "the text of Y names X by {}",
    "shared_words": "the texts of X and Y share {}",
}
_Tallies = tuple[Halves, NDArray[np.int32]]
_overlaps: WeakKeyDictionary[Loaded, dict[tuple[int, str], _Tallies]] = WeakKeyDictionary()


class TextSearch:
    """For one statement, by the texts as the model read them."""

    def __init__(self, view: View, loaded: Loaded, fact: tuple[int, int, int]) -> None:
        self._view, self._loaded, self._context = view, loaded, loaded.model.ranker.context
        self._names, self._link, self._ends = view.snapshot.names, 2 * fact[1], (fact[0], fact[2])
        self._positions = loaded.numbering.entities.positions(np.array(self._ends))
        self._own = int(view.snapshot.truth(*fact) is True)
        assert self._context.corpus
        self._corpus = self._context.corpus

    @classmethod
    def of(cls, view: View, fact: tuple[int, int, int]) -> "TextSearch | None":
        """None unless text has a say in the statement's score."""
        loaded = view.loaded
        if loaded is None or view.model_link(2 * fact[1]) == ABSENT or view.snapshot.kinds.slots[fact[1]].any():
            return None
        context, positions = loaded.model.ranker.context, loaded.numbering.entities.positions(np.array(fact[::2]))
        counts = (
            fact[0] != fact[2]
            and ABSENT not in positions
            and (context.tower_weights or context.is_cold(positions).any())
        )
        return cls(view, loaded, fact) if counts else None

    def reasons(self) -> list[Reason]:
        by_words = (
            max(self._by_words(), key=lambda reason: reason.merit, default=None)
            if self._context.tower_weights
            else None
        )
        return [reason for reason in (by_words, self._by_alike(0), self._by_alike(1)) if reason]

    def analogies(self) -> tuple[str, list[tuple[int, int, int]]]:
        """What the towers learned from: a rule's text, and the stored facts whose two ends read most like these."""
        facts = self._context.graph.ordinary
        facts = facts[facts[:, 1] == self._view.model_link(self._link) >> 1]
        facts, units = facts[:: len(facts) // _SAMPLED_FACTS + 1], self._corpus.units
        likeness = np.minimum(*(units[facts[:, 2 * end]] @ units[self._positions[end]] for end in (0, 1)))
        best = np.argsort(-likeness, kind="stable")[: min(4 * _CITED, np.count_nonzero(likeness > 0))]
        stored = self._loaded.numbering.to_store(facts[best]).tolist()
        steps = [(fact[0], self._link, fact[2]) for fact in stored if self._view.snapshot.truth(*fact)]
        return f"{self._head()} ⇐ X and Y read like other pairs of this relation", steps[:_CITED]

    def _head(self) -> str:
        return wording.chain(self._names, [self._link], "X", "Y")

    def _by_alike(self, side: int) -> Reason | None:
        """Of those who read most like one end and have this relation, unusually many have the other end."""
        link, answer, position = self._link + side, self._ends[1 - side], self._positions[side]
        stored, corpus = self._view.snapshot.stored, self._corpus
        alike = self._loaded.numbering.entities.ids[corpus.nearest[position][corpus.likeness[position] > 0]]
        alike = alike[(stored.count(alike, np.full_like(alike, link)) > 0) & (alike != answer)][:_ALIKE]
        peers = stored.to(answer, link ^ 1)
        agreeing = alike[np.isin(alike, peers)].tolist()
        usual = (len(peers) - self._own) / max(counts_of(self._view.snapshot).usage(link).questions, 1)
        if not agreeing or len(agreeing) / len(alike) < min(_LEAST_LIFT * usual, (1 + usual) / 2):
            return None
        variable, label = wording.variable(link), self._view.snapshot.entities.label
        shown = " and ".join(wording.constant(label(one) or self._names[one]) for one in agreeing[:_CITED])
        head = wording.chain(self._names, [link], variable, wording.constant(self._names[answer]))
        record = Record(len(agreeing), len(alike), len(agreeing), usual)
        steps = [(one, link, answer) for one in agreeing[:_CITED]]
        merit = record.merit(0) or (record.confidence - usual) / _ALIKE
        return Reason("text", f"{head} ⇐ {variable} reads like {shown}", record, steps, merit, False)

    def _by_words(self) -> Iterator[Reason]:
        subject, target = self._positions.tolist()
        for name, body in _BODIES.items():
            overlap = self._corpus.overlaps[name]
            own = overlap.anchors[[subject]]
            amounts = own.data * overlap.candidates[own.indices][:, [target]].toarray()[:, 0]
            if not amounts.any():
                continue
            levels, tallies = self._sampled(name)
            pairs, support = tallies[:, levels >= np.float16(0.999 * amounts.sum())].sum(axis=1).tolist()
            usage = counts_of(self._view.snapshot).usage(self._link)
            usual = usage.facts / max(usage.questions, 1) / self._context.graph.entities
            record = Record(support, pairs, support, usual)
            order = np.argsort(-amounts, kind="stable")[: min(np.count_nonzero(amounts), _MOST_WORDS)]
            shared = list(map(self._spellings().get, self._corpus.vocabulary[own.indices[order]].tolist()))
            if support > self._own and (merit := record.merit(self._own)) and all(shared):
                rule = f"{self._head()} ⇐ {body.format(', '.join(map(wording.constant, shared)))}"
                yield Reason("text", rule, record, [], merit, False)

    def _sampled(self, name: str) -> _Tallies:
        """The overlaps that some subjects of the relation have with anyone, and for each its pairs and its facts.

        They are rounded, since each relation would otherwise keep millions in memory.
        """
        link, kept = self._view.model_link(self._link), _overlaps.setdefault(self._loaded, {})
        if (link, name) not in kept:
            graph, overlap = self._context.graph, self._corpus.overlaps[name]
            facts = graph.ordinary[graph.ordinary[:, 1] == link >> 1]
            subjects = np.random.default_rng(0).permutation(np.unique(facts[:, 0]))[:_SAMPLED_SUBJECTS]
            found = (overlap.anchors[subjects] @ overlap.candidates).tocoo()
            pairs = np.column_stack([subjects[found.row], np.full(found.nnz, link >> 1), found.col])
            others = pairs[:, 0] != pairs[:, 2]
            levels, places, counts = np.unique(
                found.data[others].astype(np.float16), return_inverse=True, return_counts=True
            )
            true = np.bincount(places[among(pairs[others], facts)], minlength=len(levels))
            kept[link, name] = levels, np.array([counts, true], dtype=np.int32)
        return kept[link, name]

    def _spellings(self) -> dict[int, str]:
        """A model keeps words only as hashes, so they are read from the subject's text of today."""
        subject, entities = self._ends[0], self._view.snapshot.entities
        texts = [name_as_words(self._names[subject]), entities.label(subject), *entities.attributes(subject).values()]
        return {key: word for text in texts if isinstance(text, str) for key, word in words_by_hash(text).items()}
