"""Truth discovery, for a table in which several sources report on the same things and contradict each other.

A source's vote counts by how often it is right, and sources that copy each other share one vote (Dong, Berti-Equille
and Srivastava 2009). The true values and the sources' accuracies are estimated in turn.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from relatrix_models.tables.cleaning.cells import Cells
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.findings import LOWEST_SUSPICION, Finding, Repair, shorten
from relatrix_models.tables.constraints.constraint import Floats, Ints, Mask
from relatrix_models.tables.constraints.grouping import BLANK, Contingency, combine, count_codes

_SOURCE_NAME = re.compile(r"(data.?)?(src|source|feed|reporter|reported.by)(.?(name|id|system))?", re.IGNORECASE)
_MOST_SOURCES = 500
_THINGS_TRIED = 3
_MIN_REPORTS = 3  # on a thing, on average
_MIN_AGREEMENT = 0.2  # of two reports on a thing, beyond chance, in a column that the sources report on
_WRONG_VALUES = 5  # that a source which errs may give
# Votes cannot show that most sources err alike. The chance of that is this share of the reports that are outvoted.
_SHARED_ERROR = 0.25
_ROUNDS = 8
_PRIOR_REPORTS = 3  # a source is taken to be like the average one until it has shown more than so many reports
_EXAMPLE_WEIGHT = 20  # a report whose truth is known tells as much of its source as so many that are only voted on


@dataclass(frozen=True, eq=False)
class Reports:
    """Each row is what one ``source`` says of one ``thing``, in the ``reported`` columns."""

    source: str
    thing: str
    reported: tuple[str, ...]


def find_reports(draft: Draft) -> Reports | None:
    """Shops that differ in their prices look the same. So the column must be named as a source, or show in formats."""
    codes = draft.constraints.codes
    association = draft.constraints.association
    names = np.array(association.names)
    sizes = np.array([len(count_codes(codes[name])) for name in association.names])
    agrees = association.strength >= _MIN_AGREEMENT
    things = np.flatnonzero((sizes >= 10) & (sizes <= len(draft) / _MIN_REPORTS))
    for place, source in enumerate(association.names):
        is_named = bool(_SOURCE_NAME.fullmatch(source))
        if not _MIN_REPORTS <= sizes[place] <= _MOST_SOURCES or (draft[source].is_measure and not is_named):
            continue
        is_reported = agrees & ~agrees[place]
        is_reported[:, place] = False
        # The thing is the column that most others follow, and of those the one with the fewest values.
        ranked = things[np.lexsort((sizes[things], -is_reported[things].sum(axis=1)))]
        for thing in ranked[:_THINGS_TRIED].tolist():
            reported = tuple(names[is_reported[thing]].tolist())
            if thing == place or not reported or not _reports_once(codes[source], codes[names[thing]]):
                continue
            if is_named or sum(_has_own_formats(codes[source], draft[name]) for name in reported) > 1:
                return Reports(source, association.names[thing], reported)
    return None


def _reports_once(sources: Ints, things: Ints) -> bool:
    sample = slice(20_000)
    return len(count_codes(combine(sources[sample], things[sample]))) >= 0.9 * len(sources[sample])


def _mask_codes(cells: Cells) -> Ints:
    """For each text, a code for its format: its words and marks, without its numbers or the letters of short words."""
    masks = pc.replace_substring_regex(pc.replace_substring_regex(cells.distinct, r"\pL+", "a"), r"\d+", "9")
    return np.asarray(pc.dictionary_encode(masks).indices.to_numpy(), dtype=np.int64)


def _has_own_formats(sources: Ints, cells: Cells) -> bool:
    """Whether knowing the source halves the cells whose format we would guess wrongly."""
    formats = np.append(_mask_codes(cells), BLANK)[cells.codes]
    table = Contingency.count(sources, formats)
    unusual = table.sizes.sum() - count_codes(formats).max()
    return bool(unusual > 20 and 2 * (table.sizes - table.majority_counts).sum() < unusual)


def find_conflicts_of_sources(draft: Draft) -> Iterator[Finding]:
    reports = find_reports(draft)
    if reports is None:
        return
    codes = draft.constraints.codes
    sources, things = codes[reports.source], codes[reports.thing]
    ballots = [_Ballot.gather(draft, name, sources, things) for name in reports.reported]
    ballots = [ballot for ballot in ballots if len(ballot.claims)]
    source_count = int(sources.max()) + 1
    shares = _share_votes(ballots, source_count)
    accuracies = np.full((len(ballots), source_count), 0.8)
    for _ in range(_ROUNDS):
        beliefs = [ballot.weigh(*terms) for ballot, *terms in zip(ballots, accuracies, shares, strict=True)]
        accuracies = _estimate_accuracies(ballots, beliefs, source_count)
    for ballot, belief in zip(ballots, beliefs, strict=True):
        draft.settled.add(ballot.name)
        if not ballot.is_known.any():
            belief *= 1 - _SHARED_ERROR * (1 - belief[ballot.claims].mean())
        yield from _report(ballot, belief, reports, things, draft)


@dataclass(frozen=True, eq=False)
class _Ballot:
    """The reports in one column. A *claim* is a thing with a text that some source gives for it."""

    name: str
    # For each report:
    sources: Ints
    claims: Ints
    # For each claim:
    things: Ints
    texts: list[str]
    log_priors: Floats
    is_known: Mask  # whether an example gives its thing's true text

    @classmethod
    def gather(cls, draft: Draft, name: str, sources: Ints, things: Ints) -> "_Ballot":
        """An example's text is a claim too, even if no source makes it."""
        cells = Cells.from_texts(name, _read_reports(draft, name))
        rows = np.flatnonzero(cells.in_rows(~cells.means_no_value) & (sources != BLANK) & (things != BLANK))
        truths = {
            int(things[row]): text
            for (row, column), text in draft.options.examples.items()
            if column == name and text is not None and things[row] != BLANK
        }
        numbers: dict[tuple[int, str], int] = {}
        made = zip(things[rows].tolist(), cells.distinct.take(cells.codes[rows]).to_pylist(), strict=True)
        claims = np.array([numbers.setdefault(claim, len(numbers)) for claim in made], dtype=np.int64)
        for claim in truths.items():
            numbers.setdefault(claim, len(numbers))
        texts = [text for _, text in numbers]
        is_known = np.array([thing in truths for thing, _ in numbers], dtype=bool)
        is_refuted = np.array([truths.get(thing, text) != text for thing, text in numbers], dtype=bool)
        formats = _mask_codes(cells)
        format_shares = np.append(np.bincount(formats, cells.counts)[formats] / max(len(rows), 1), 1)
        log_priors = np.log(format_shares[[cells.code_of(text) for text in texts]]) - 1e4 * is_refuted
        claimed_things = np.array([thing for thing, _ in numbers], dtype=np.int64)
        return cls(name, sources[rows], claims, claimed_things, texts, log_priors, is_known)

    def weigh(self, accuracies: Floats, shares: Floats) -> Floats:
        """The probability of each claim, given each source's accuracy and each report's share of a vote."""
        votes = np.log(_WRONG_VALUES * accuracies / (1 - accuracies))[self.sources] * shares
        scores = np.bincount(self.claims, votes, len(self.things)) + self.log_priors
        unclaimed = np.zeros(self.things.max() + 1)  # the score of a true value that no source gives
        unclaimed[self.things[self.is_known]] = -1e4
        highest = unclaimed.copy()
        np.maximum.at(highest, self.things, scores)
        weights = np.exp(scores - highest[self.things])
        totals = np.bincount(self.things, weights) + np.exp(unclaimed - highest)
        return np.asarray(weights / totals[self.things])


def _read_reports(draft: Draft, name: str) -> pa.Array:
    """A column's texts, with even the unlikely repairs of format made: "9:52 (estimated)" is a vote for 9:52."""
    texts = draft[name].column.texts.to_pylist()
    for (row, column), finding in draft.findings.items():
        if column == name and finding.repair is not None and "typo" not in finding.pattern:
            texts[row] = finding.repair.text
    return pa.array(texts, pa.string())


def _share_votes(ballots: list[_Ballot], source_count: int) -> list[Floats]:
    """Each report's share of a vote: one over the number of its source's copies that make the same claim."""
    made = [
        sparse.csr_array((np.ones(len(one.claims)), (one.claims, one.sources)), shape=(len(one.things), source_count))
        for one in ballots
    ]
    shares = []
    for ballot, claims in zip(ballots, made, strict=True):
        shape = (ballot.things.max() + 1, source_count)
        covered = sparse.csr_array(
            (np.ones(len(ballot.claims)), (ballot.things[ballot.claims], ballot.sources)), shape=shape
        )
        agreement = (claims.T @ claims).toarray() / ((covered.T @ covered).toarray() + 1)
        usual = np.average(agreement, weights=(covered.T @ covered).toarray() + 1e-9)
        copying = ((agreement - usual) / (1 - usual)).clip(0, 1)
        np.fill_diagonal(copying, 1)
        shares.append(1 / (claims @ copying)[ballot.claims, ballot.sources])
    return shares


def _estimate_accuracies(ballots: list[_Ballot], beliefs: list[Floats], source_count: int) -> Floats:
    """For each column and source. A source is expected to do in one column as it does in the others."""
    right = np.zeros((len(ballots), source_count))
    total = np.zeros_like(right)
    for place, (ballot, belief) in enumerate(zip(ballots, beliefs, strict=True)):
        weights = np.where(ballot.is_known[ballot.claims], 1, 1 / _EXAMPLE_WEIGHT if ballot.is_known.any() else 1)
        right[place] = np.bincount(ballot.sources, weights * belief[ballot.claims], source_count)
        total[place] = np.bincount(ballot.sources, weights, source_count)
    overall = (right.sum(axis=0) + _PRIOR_REPORTS * right.sum() / total.sum()) / (total.sum(axis=0) + _PRIOR_REPORTS)
    return np.asarray(((right + _PRIOR_REPORTS * overall) / (total + _PRIOR_REPORTS)).clip(0.02, 0.98))


def _report(ballot: _Ballot, belief: Floats, reports: Reports, things: Ints, draft: Draft) -> Iterator[Finding]:
    cells = draft[ballot.name]
    order = np.argsort(belief, kind="stable")
    best = dict(zip(ballot.things[order].tolist(), order.tolist(), strict=True))
    beliefs = dict(zip(zip(ballot.things.tolist(), ballot.texts, strict=True), belief.tolist(), strict=True))
    backers = np.bincount(ballot.claims, minlength=len(belief))
    reporters = np.bincount(ballot.things, backers)
    for row, thing in enumerate(things.tolist()):
        if thing not in best:
            continue
        claim = best[thing]
        own, text = cells.text_at(row), ballot.texts[claim]
        suspicion = 1 - beliefs.get((thing, str(own)), 0.0)
        if own == text or suspicion < LOWEST_SUSPICION:
            continue
        subject = f"{reports.thing} {shorten(str(draft[reports.thing].text_at(row)))}"
        if ballot.is_known[claim]:
            reason = f"The examples give {shorten(text)} for {subject}"
        else:
            reason = (
                f"{backers[claim]} of the {reporters[thing]:.0f} sources for {subject} have {shorten(text)}, "
                "which leads once each is weighed by how often it is right"
            )
        yield Finding(row, ballot.name, subject, suspicion, reason, Repair(text, float(belief[claim])))
