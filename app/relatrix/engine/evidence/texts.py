"""Text as a reason: the words that a statement's two ends share, and the stored facts of those who read alike."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from relatrix.engine.evidence import wording
from relatrix.engine.evidence.reason import Fact, Reason, Step, read_both_ways
from relatrix.engine.evidence.rule_counts import RuleCounts, counter_of
from relatrix.engine.loaded import Loaded
from relatrix.engine.numbering import ABSENT
from relatrix.engine.view import View
from relatrix_models.data import Triples, among, forward_link, relation_of, reverse_link
from relatrix_models.text import Halves, name_as_words, words_by_hash

_NEAREST_TEXTS = 12
_MOST_CITED = 2
_PAIRS_TRIED = 8  # more than are cited, since some may have been deleted since the model read them
_MOST_WORDS = 6
# A word is rare if at most this share of the texts have it, or at most so many. Over the last share, it says nothing.
_RARE_SHARE = 0.01
_RARE_COUNT = 3
_STOP_WORD_SHARE = 0.5
_LEAST_CONFIDENCE_SHARE = 0.5  # of its rule's, that a word between those must reach alone
_LEAST_LIFT = 2  # over the answer's usual share
_SAMPLED_SUBJECTS = 400
_SAMPLED_FACTS = 10_000
_ROUNDING_ALLOWANCE = 0.999  # overlaps are kept in half precision

# For each kind of overlap between two texts that a model measures, the body of its rule.
_RULE_BODIES = {
    "named_by_anchor": "the text of X names Y by {}",
    "names_anchor": "the text of Y names X by {}",
    "shared_words": "the texts of X and Y share {}",
}


class _OverlapHistogram(NamedTuple):
    """Of the pairs between some subjects of a relation and anyone whose text overlaps theirs."""

    overlaps: Halves  # each distinct one, rounded, since a relation would otherwise keep millions in memory
    pair_counts: NDArray[np.int32]
    fact_counts: NDArray[np.int32]  # the pairs that the relation joins


# By the model's link and the kind of overlap.
_histograms: WeakKeyDictionary[Loaded, dict[tuple[int, str], _OverlapHistogram]] = WeakKeyDictionary()


class TextSearch:
    """For one statement, by the texts as the model read them. A *position* is the model's number for an entity."""

    def __init__(self, view: View, loaded: Loaded, fact: Fact) -> None:
        self._view = view
        self._loaded = loaded
        self._names = view.snapshot.names
        self._context = loaded.model.ranker.context
        assert self._context.corpus
        self._corpus = self._context.corpus
        self._forwards, self._backwards = read_both_ways(fact)
        self._model_link = view.model_link(self._forwards.link)
        self._subject_position = loaded.numbering.entities.position(fact[0])
        self._object_position = loaded.numbering.entities.position(fact[2])
        self._own_support = int(view.snapshot.truth(*fact) is True)
        self._head = wording.chain(self._names, [self._forwards.link], "X", "Y")

    @classmethod
    def of(cls, view: View, fact: Fact) -> "TextSearch | None":
        """None unless text has a say in the statement's score."""
        subject, relation, target = fact
        loaded = view.loaded
        if loaded is None or view.model_link(forward_link(relation)) == ABSENT:
            return None
        is_higher_order = view.snapshot.kinds.slots[relation].any()
        positions = loaded.numbering.entities.positions(np.array([subject, target]))
        if is_higher_order or subject == target or ABSENT in positions:
            return None
        context = loaded.model.ranker.context
        text_ranks = context.tower_weights or context.is_cold(positions).any()
        return cls(view, loaded, fact) if text_ranks else None

    def find_reasons(self) -> list[Reason]:
        """At most one by shared words, and one from each end by those who read like it."""
        by_words = None
        if self._context.tower_weights:
            by_words = max(self._weigh_shared_words(), key=lambda reason: reason.strength, default=None)
        by_subject = self._weigh_nearest_texts(self._forwards, self._subject_position)
        by_object = self._weigh_nearest_texts(self._backwards, self._object_position)
        return [reason for reason in (by_words, by_subject, by_object) if reason]

    def find_similar_pairs(self) -> tuple[str, list[Step]]:
        """What the text model learned from: a rule's text, and the stored facts whose two ends read most like these."""
        facts = self._facts_of_relation()
        facts = facts[:: len(facts) // _SAMPLED_FACTS + 1]
        unit_vectors = self._corpus.units
        subject_cosines = unit_vectors[facts[:, 0]] @ unit_vectors[self._subject_position]
        object_cosines = unit_vectors[facts[:, 2]] @ unit_vectors[self._object_position]
        similarities = np.minimum(subject_cosines, object_cosines)
        best = np.argsort(-similarities, kind="stable")[:_PAIRS_TRIED]
        best = best[similarities[best] > 0]

        steps = [
            Step(subject, self._forwards.link, target)
            for subject, relation, target in self._loaded.numbering.to_store(facts[best]).tolist()
            if self._view.snapshot.truth(subject, relation, target)
        ]
        return f"{self._head} ⇐ X and Y read like other pairs of this relation", steps[:_MOST_CITED]

    def _facts_of_relation(self) -> Triples:
        """Those that the model learned from, in its numbers."""
        facts = self._context.graph.ordinary
        return facts.compress(facts[:, 1] == relation_of(self._model_link), axis=0)

    def _weigh_nearest_texts(self, step: Step, anchor_position: int) -> Reason | None:
        """Of those who read most like the anchor and have this link, unusually many have the same answer."""
        _, link, answer = step
        snapshot = self._view.snapshot
        nearest_positions = self._corpus.nearest[anchor_position][self._corpus.likeness[anchor_position] > 0]
        nearest = self._loaded.numbering.entities.ids[nearest_positions]
        has_link = snapshot.stored.count(nearest, np.full_like(nearest, link)) > 0
        nearest = nearest[has_link & (nearest != answer)][:_NEAREST_TEXTS]

        with_answer = snapshot.stored.to(answer, reverse_link(link))
        agreeing = nearest[np.isin(nearest, with_answer)].tolist()
        base_rate = (len(with_answer) - self._own_support) / max(counter_of(snapshot).of_link(link).anchor_count, 1)
        counts = RuleCounts(support=len(agreeing), conclusions=len(nearest), cases=len(agreeing), base_rate=base_rate)
        least_confidence = min(_LEAST_LIFT * base_rate, (1 + base_rate) / 2)
        if not agreeing or counts.confidence < least_confidence:
            return None

        cited = agreeing[:_MOST_CITED]
        variable = wording.variable(link)
        head = wording.chain(self._names, [link], variable, wording.constant(self._names[answer]))
        examples = " and ".join(wording.constant(snapshot.entities.label(one) or self._names[one]) for one in cited)
        steps = [step._replace(anchor=one) for one in cited]
        # With too few cases to beat luck, it still shows what the model went by, but after the other reasons.
        strength = counts.strength() or (counts.confidence - base_rate) / _NEAREST_TEXTS
        return Reason("text", f"{head} ⇐ {variable} reads like {examples}", counts, steps, strength)

    def _weigh_shared_words(self) -> Iterator[Reason]:
        """For each kind of overlap, the rule that pairs whose texts overlap at least as much have the relation."""
        for kind, body in _RULE_BODIES.items():
            overlap = self._corpus.overlaps[kind]
            subject_words = overlap.anchors[[self._subject_position]]
            object_weights = overlap.candidates[subject_words.indices][:, [self._object_position]].toarray()[:, 0]
            by_word = subject_words.data * object_weights
            if not by_word.any():
                continue

            counts = self._count_overlap_rule(kind, by_word.sum())
            strength = counts.strength(self._own_support)
            if not strength:
                continue
            heaviest = np.argsort(-by_word, kind="stable")[: np.count_nonzero(by_word)]
            terms = subject_words.indices[heaviest].tolist()
            telling = islice((term for term in terms if self._is_telling(kind, term, counts)), _MOST_WORDS)
            words = list(map(self._spell_subject_words().get, self._corpus.vocabulary[list(telling)].tolist()))
            if words and all(words):
                rule = f"{self._head} ⇐ {body.format(', '.join(map(wording.constant, words)))}"
                yield Reason("text", rule, counts, [], strength)

    def _is_telling(self, kind: str, term: int, rule: RuleCounts) -> bool:
        """Whether a shared word is rare, or else says by itself about as much as the whole overlap. "Or" is neither."""
        text_count = np.count_nonzero(self._corpus.has_text)
        document_count = self._corpus.document_counts[term]
        if document_count <= max(_RARE_SHARE * text_count, _RARE_COUNT):
            return True
        if document_count > _STOP_WORD_SHARE * text_count:
            return False
        overlap = self._corpus.overlaps[kind]
        subjects, _, objects = self._facts_of_relation().T
        subject_has_word = np.isin(subjects, overlap.anchors[:, [term]].nonzero()[0])
        candidates = overlap.candidates[[term]].indices
        support = np.count_nonzero(subject_has_word & np.isin(objects, candidates))
        pair_count = len(np.unique(subjects[subject_has_word])) * len(candidates)
        return bool(support > _LEAST_CONFIDENCE_SHARE * rule.confidence * pair_count)

    def _count_overlap_rule(self, kind: str, least_overlap: float) -> RuleCounts:
        """Of the rule that the relation joins every pair whose texts overlap at least so much."""
        histograms = _histograms.setdefault(self._loaded, {})
        if (self._model_link, kind) not in histograms:
            histograms[self._model_link, kind] = self._sample_overlaps(kind)
        histogram = histograms[self._model_link, kind]
        is_enough = histogram.overlaps >= np.float16(_ROUNDING_ALLOWANCE * least_overlap)
        support = int(histogram.fact_counts[is_enough].sum())
        of_link = counter_of(self._view.snapshot).of_link(self._forwards.link)
        base_rate = of_link.fact_count / max(of_link.anchor_count, 1) / self._context.graph.entities
        return RuleCounts(support, int(histogram.pair_counts[is_enough].sum()), support, base_rate)

    def _sample_overlaps(self, kind: str) -> _OverlapHistogram:
        overlap = self._corpus.overlaps[kind]
        facts = self._facts_of_relation()
        subjects = np.random.default_rng(0).permutation(np.unique(facts[:, 0]))[:_SAMPLED_SUBJECTS]
        found = (overlap.anchors[subjects] @ overlap.candidates).tocoo()
        pairs = np.column_stack([subjects[found.row], np.full(found.nnz, relation_of(self._model_link)), found.col])
        is_of_two = pairs[:, 0] != pairs[:, 2]
        rounded = found.data[is_of_two].astype(np.float16)
        overlaps, bin_of_pair, pair_counts = np.unique(rounded, return_inverse=True, return_counts=True)
        fact_counts = np.bincount(bin_of_pair[among(pairs[is_of_two], facts)], minlength=len(overlaps))
        return _OverlapHistogram(overlaps, pair_counts.astype(np.int32), fact_counts.astype(np.int32))

    def _spell_subject_words(self) -> dict[int, str]:
        """The words of the subject's texts of today, by hash. A model keeps only the hashes."""
        subject = self._forwards.anchor
        entities = self._view.snapshot.entities
        texts = [name_as_words(self._names[subject]), entities.label(subject), *entities.attributes(subject).values()]
        return {key: word for text in texts if isinstance(text, str) for key, word in words_by_hash(text).items()}
