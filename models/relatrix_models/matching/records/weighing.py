"""From likeness in each field to the odds that two records are one thing, learned with no labels.

Texts that can identify a thing are averaged, since they tend to repeat each other. The *minor* fields add Fellegi and
Sunter's log-likelihood ratios. EM finds how often each field agrees between duplicates and between records that are
merely near, and how common duplicates are.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from relatrix_models.data.graph import Doubles, Floats, Ids, Mask
from relatrix_models.matching.records.comparison import Comparisons
from relatrix_models.matching.records.fields import Field, Records
from relatrix_models.matching.rivals import are_best, probabilities

# Chosen for the best mean F1 over the sets of `benchmarks.matching` and cases derived from them.
_SLOPE = 12  # log-odds for the whole range of likeness
_EVEN_IN_ONE, _EVEN_IN_TWO = 0.6, 0.5  # the likeness that proves nothing, in one source and between two
_BESIDE_LABEL = 1.5  # the most that the other texts weigh together, so that a shared address is not enough
_MOST_OF_MINOR = 3  # log-odds
_ALL_AGREE, _NOTHING_RARE = 2, 6  # log-odds for and against
# Every field is taken to agree in nine duplicates of ten, as firmly as if a tenth of the records had shown it. So a
# few look-alikes cannot pass the one field that tells them apart off as noise.
_AGREEING, _FIRMNESS = 0.9, 0.1
_RANDOM_PAIRS = 100  # counted with the candidates, which in a small table are only those that share a value
_FEWEST_DUPLICATES = 0.02  # for each record, as far as the prior goes
_CUTS, _CUT_SPREAD, _CUT_WIDTH = np.arange(-4, 2.1, 0.25), 3.5, 1.5  # log-odds
_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Weights:
    fields: Sequence[Field]
    most_rarity: float
    even: float
    importance: Doubles  # of each field in the average; 0 for a minor one
    coverage: Doubles  # the share of duplicates that have each field on both sides
    among_same: Doubles  # each field's mean likeness between duplicates: Fellegi and Sunter's m
    among_near: Doubles  # and between other candidates: their u
    prior: float = 0.0

    def parts(self, compared: Comparisons) -> Floats:
        """(fields, pairs): what each field adds to the log-odds."""
        present, nameless = compared.present, self.nameless(compared)
        weight = np.einsum("f,fp->p", self.importance, present)
        # A missing value is no disagreement, but what is left proves less.
        total = np.maximum(weight, np.sqrt(weight * (self.importance @ self.coverage))) + 1e-9
        parts = np.zeros(present.shape, dtype=np.float32)
        for place, (likeness, rarity) in enumerate(zip(compared.likeness, compared.rarity, strict=True)):
            if self.importance[place]:
                parts[place] = _SLOPE * self.importance[place] * (likeness - self.even) / total
                continue
            same, near, agrees = self.among_same[place], self.among_near[place], likeness.clip(0, 1)
            usual_rarity = self.fields[place].entropy * np.log(len(self.fields[place].codes))
            by_chance = np.minimum(near * np.exp((usual_rarity * agrees - rarity) / 2), same)
            ratio = (agrees * same + (1 - agrees) * (1 - same)) / (agrees * by_chance + (1 - agrees) * (1 - near))
            alone = np.maximum(rarity - 1, 0) - _MOST_OF_MINOR * (1 - agrees)
            parts[place] = np.where(nameless, alone, np.minimum(np.log(ratio), _MOST_OF_MINOR))
        parts[~present] = 0
        return parts

    def nameless(self, compared: Comparisons) -> Mask:
        """The pairs with no identifying text on both sides."""
        return np.asarray(~compared.present[self.importance > 0].any(axis=0))

    def log_odds(self, compared: Comparisons) -> Doubles:
        texts = self.importance > 0
        rarity = compared.rarity[texts].sum(axis=0) + np.maximum(compared.rarity[~texts] - 1, 0).sum(axis=0) / 2
        worst = np.fmin.reduce(compared.likeness, axis=0)
        rest = _ALL_AGREE * ((worst - 0.7) / 0.3).clip(0, 1) - _NOTHING_RARE * np.exp(-1.5 * rarity / self.most_rarity)
        # With no name to go by, values must be too rare for any two of so many records to share them by chance.
        rest = np.where(self.nameless(compared), -1.5 * self.most_rarity, rest + self.prior)
        return np.asarray(self.parts(compared).sum(axis=0) + rest, dtype=np.float64)


def fit_weights(records: Records, fields: Sequence[Field], compared: Comparisons, second: Mask | None) -> Weights:
    present, agrees = compared.present, np.nan_to_num(compared.likeness).clip(0, 1)
    sources = None if second is None else (int((~second).sum()), int(second.sum()))
    firmness = _FIRMNESS * (2 * min(sources) if sources else records.count)
    even = _EVEN_IN_TWO if sources else _EVEN_IN_ONE
    at_random = np.array([field.shares[field.present].mean() for field in fields])
    chances, importance, prior = _by_label(records, fields, compared), None, 0.0
    for _ in range(_ROUNDS):
        filled, agreeing = (np.einsum("fp,p->f", some, chances) for some in (present, agrees))
        coverage = (filled + 1) / (chances.sum() + 1)
        same = (agreeing + firmness * coverage * _AGREEING) / (filled + firmness * coverage)
        others = present.sum(axis=1) - filled + _RANDOM_PAIRS
        near = np.minimum((agrees.sum(axis=1) - agreeing + _RANDOM_PAIRS * at_random) / others, same)
        importance = _importance(fields, same) if importance is None else importance
        weights = Weights(fields, records.most_rarity, even, importance, coverage, same, near)
        # Minor fields repeat the texts in part, so half of what they add to a duplicate is taken back.
        expected = (np.log(same / near).clip(0, _MOST_OF_MINOR) * present.mean(axis=1))[importance == 0].sum()
        added = weights.parts(compared)[importance == 0].sum(axis=0) @ (chances * ~weights.nameless(compared))
        weights = replace(weights, prior=-(added + firmness * expected) / (chances.sum() + firmness) / 2)
        log_odds, named = weights.log_odds(compared), ~weights.nameless(compared)
        for _ in range(4):
            chances = probabilities(compared.keys, log_odds + prior * named, sources is not None, rounds=8)
            prior = _prior(chances.sum(), records.count, sources)
    prior -= _valley(compared.keys[named], log_odds[named] + prior, sources is not None)
    return replace(weights, prior=weights.prior + prior)


def _by_label(records: Records, fields: Sequence[Field], compared: Comparisons) -> Doubles:
    """A first guess from one text alone, so that the other fields are judged on pairs that they did not choose."""
    identifying = compared.present & np.array([field.identifies for field in fields])[:, None]
    first = identifying.argmax(axis=0), np.arange(len(compared.keys))
    alike = np.where(identifying.any(axis=0), expit(_SLOPE * (compared.likeness[first] - 0.7)), 0)
    chances = (alike * expit(compared.rarity[first] - records.most_rarity)).astype(np.float64)  # not mere namesakes
    return np.asarray(chances * are_best(compared.keys, chances))


def _importance(fields: Sequence[Field], among_same: Doubles) -> Doubles:
    """The first field is the label, which is trusted. The others count as far as they agree where it does."""
    importance = np.array([field.identifies * max(field.entropy, 0.5) for field in fields])
    importance[1:] *= (among_same[1:] / among_same[importance > 0].max(initial=1e-9)) ** 2
    importance[1:] *= min(_BESIDE_LABEL * importance[0] / (importance[1:].sum() + 1e-9), 1)
    return importance


def _prior(pairs: float, count: int, sources: tuple[int, int] | None) -> float:
    """The more duplicates there are, the less it takes. Between sources, what counts is how few records are left."""
    if sources is None:
        return float(np.log((pairs + 1) / count + _FEWEST_DUPLICATES))
    left = [size * (1 + 2 * _FEWEST_DUPLICATES) - min(pairs, size) + 1 for size in sources]
    return float(np.log((pairs + 1 + _FEWEST_DUPLICATES * min(sources)) * max(sources) / (left[0] * left[1])))


def _valley(keys: Ids, log_odds: Doubles, one_each: bool) -> float:
    """Where near 0 the pairs are sparsest. Duplicates lie beyond a gap, while look-alikes only thin out."""
    cuts = _CUTS
    if one_each:  # every record has a best pair, so those thin out at the low end too, which is no gap
        log_odds, cuts = log_odds[are_best(keys, log_odds)], cuts[cuts >= -cuts[-1]]
    else:
        log_odds = logit(probabilities(keys, log_odds, one_each))
    log_odds = log_odds[abs(log_odds) < 12]
    density = np.array([np.exp(-(((log_odds - cut) / _CUT_WIDTH) ** 2) / 2).sum() for cut in cuts])
    return float(cuts[np.argmin(np.log(density + 5) + (cuts / _CUT_SPREAD) ** 2 / 2)])
