"""How many answers the questions of each link tend to have."""

from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Doubles, Floats, Graph, Ids, pack, unpack

LEAST_PROBABILITY = 0.01  # counts can never rule an answer out

_PRIOR_CONTINUATIONS = 0.1  # added to each link's count of answers that follow another


@dataclass(frozen=True, eq=False)
class AnswerCounts:
    """For each link, a cumulative histogram of its questions by their number of stored answers."""

    questions: Ids  # (links,): how many questions have answers
    typical: Floats  # (links,): the size of the answer set that a random fact is in
    bins: Ids  # each link with each number of answers that occurs, packed and ascending
    questions_before_bin: Ids  # (bins + 1,)
    questions_through_link: Ids  # (links,): the questions of this link and all earlier ones
    continuation_rates: Doubles  # (links,): the smoothed share of answers that are not their question's first

    @classmethod
    def of(cls, graph: Graph) -> "AnswerCounts":
        _, links = graph.answers.questions
        sizes = graph.answers.answer_counts
        questions = np.bincount(links, minlength=graph.links)
        facts = np.bincount(links, sizes, graph.links)
        typical = np.bincount(links, sizes**2, graph.links) / np.maximum(facts, 1)
        # A link with no facts borrows the graph's median.
        typical[facts == 0] = np.median(typical[facts > 0]) if len(links) else 1
        bins, questions_in_bin = np.unique(pack(links, sizes), return_counts=True)
        return cls(
            questions=questions,
            typical=typical.astype(np.float32),
            bins=bins,
            questions_before_bin=np.append(0, questions_in_bin.cumsum()),
            questions_through_link=questions.cumsum(),
            continuation_rates=(facts - questions + _PRIOR_CONTINUATIONS) / (facts + 1),
        )

    def largest(self, links: Ids) -> Ids:
        """The most answers that a question of each link has."""
        bins = np.append(0, self.bins)  # so that every link has a bin before it
        _, sizes = unpack(bins[self.bins.searchsorted(pack(links + 1, np.zeros_like(links)))])
        return np.where(self.questions[links] > 0, sizes, 0)

    def probability_of_more(self, links: Ids, stored: Ids) -> Floats:
        """For questions with so many ``stored`` answers, the probability of another.

        Of the link's other questions that have at least as many, it is the smoothed share that have more.
        """
        keys = pack(links, stored)
        total = self.questions_through_link[links]
        with_as_many = total - self.questions_before_bin[self.bins.searchsorted(keys)]
        with_more = total - self.questions_before_bin[self.bins.searchsorted(keys + 1)]
        probabilities: Floats = (with_more + self.continuation_rates[links]) / np.maximum(with_as_many, with_more + 1)
        return np.maximum(probabilities, LEAST_PROBABILITY)
