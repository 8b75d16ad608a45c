"""The signals that read text. They are used only where held-out facts show that they help."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from relatrix_models.data.features import entries
from relatrix_models.data.graph import Floats, Ids, spans
from relatrix_models.links.questions import Questions, Values

_COSINE = 5.0  # a factor, so that the weights need be no larger than other signals'
_FAINT = 0.01  # an amount of votes
_MOST_VOTES = 64  # of one entity


def towers(asked: Questions) -> Values:
    return Values(meanings=asked.known.text[1].questions(asked.anchors, asked.links))


def towers_if_cold(asked: Questions) -> Values:
    """With no facts of the anchor's to go by, text counts for more."""
    cold, found = asked.known.is_cold(asked.anchors), np.zeros_like(asked.known.text[1].answers[asked.anchors])
    found[cold] = asked.known.text[1].questions(asked.anchors[cold], asked.links[cold])
    return Values(meanings=found)


def reads_like_anchor(asked: Questions) -> Values:
    return Values(meanings=_COSINE * asked.known.text[1].answers[asked.anchors])


def reads_like_answers(asked: Questions) -> Values:
    return Values(meanings=asked.means(asked.known.text[1].answers, *asked.stored, _COSINE))


def reads_like_neighbours(asked: Questions) -> Values:
    learned = asked.known.text[1]
    rows, places = _some_entries(learned.neighbours, asked.anchors)
    return Values(meanings=asked.means(learned.answers, rows, learned.neighbours.indices[places], _COSINE))


def near_in_text(asked: Questions) -> Values:
    return _votes(asked, *_onwards(asked.known.text[0].alike, *_start(asked)))


def answers_alike_anchors(asked: Questions) -> Values:
    """It answers the same question about entities that read like the anchor."""
    rows, alike, weights = _onwards(asked.known.text[0].alike, *_start(asked))
    index = asked.known.graph.neighbours
    fans = index.find_lists(alike, asked.links[rows])
    voters, edges = spans(index.list_starts[fans], index.list_sizes[fans].clip(max=_MOST_VOTES))
    return _votes(asked, rows[voters], index.edge_ends[edges], weights[voters])


def alike_answer_anchor(asked: Questions) -> Values:
    """Entities that read like it are stored answers."""
    ones = np.ones(len(asked.stored[0]), dtype=np.float32)
    return _votes(asked, *_onwards(asked.known.text[0].alike_backwards, *asked.stored, ones))


def linked_to_alike(asked: Questions) -> Values:
    """Any fact joins it to an entity that reads like the anchor."""
    corpus, learned = asked.known.text
    return _votes(asked, *_onwards(learned.neighbours, *_onwards(corpus.alike, *_start(asked))))


def alike_linked(asked: Questions) -> Values:
    """Any fact joins the anchor to an entity that reads like it."""
    corpus, learned = asked.known.text
    return _votes(asked, *_onwards(corpus.alike_backwards, *_onwards(learned.neighbours, *_start(asked))))


def _overlap(name: str, asked: Questions) -> Values:
    overlap = asked.known.text[0].overlaps[name]
    rows, places = entries(overlap.anchors, asked.anchors)
    terms, holders = entries(overlap.candidates, overlap.anchors.indices[places])
    amounts = _COSINE * overlap.anchors.data[places][terms] * overlap.candidates.data[holders]
    return Values(sparse=(rows[terms] * asked.entities + overlap.candidates.indices[holders], amounts))


def _start(asked: Questions) -> tuple[Ids, Ids, Floats]:
    """Of a walk: the question's position, where it has got to, and its weight."""
    return np.arange(len(asked.anchors)), asked.anchors, np.ones(len(asked.anchors), dtype=np.float32)


def _onwards(step: sparse.csr_array, rows: Ids, ends: Ids, weights: Floats) -> tuple[Ids, Ids, Floats]:
    walks, places = _some_entries(step, ends)
    return rows[walks], step.indices[places].astype(np.int64), weights[walks] * step.data[places]


def _some_entries(matrix: sparse.csr_array, rows: Ids) -> tuple[Ids, Ids]:
    starts = matrix.indptr[rows].astype(np.int64)
    return spans(starts, np.minimum(matrix.indptr[rows + 1] - starts, _MOST_VOTES))


def _votes(asked: Questions, rows: Ids, ends: Ids, weights: Floats) -> Values:
    places, turns = np.unique(rows * asked.entities + ends, return_inverse=True)
    return Values(sparse=(places, np.log1p(np.bincount(turns, weights, len(places)) / _FAINT, dtype=np.float32)))


# Of shared words, which ``Corpus.overlaps`` defines.
OVERLAPS = (
    *("shared_words", "alike_titles"),
    *("named_by_anchor", "named_early_by_anchor", "names_anchor", "names_anchor_early"),
)
OF_TEXTS: dict[str, Callable[[Questions], Values]] = {
    signal.__name__: signal
    for signal in (
        *(towers, towers_if_cold, reads_like_anchor, reads_like_answers, reads_like_neighbours),
        *(near_in_text, answers_alike_anchors, alike_answer_anchor, linked_to_alike, alike_linked),
    )
} | {name: partial(_overlap, name) for name in OVERLAPS}
