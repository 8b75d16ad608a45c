"""Learning one attribute: fit each fold's models, blend them on the rows that they never saw, and measure that."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from relatrix_models.data.graph import Ids, Mask
from relatrix_models.tables.prediction import categories, holdout, numbers
from relatrix_models.tables.prediction.categories import CategoryHead, Classes
from relatrix_models.tables.prediction.features import Feature
from relatrix_models.tables.prediction.folds import Split, fit_folds
from relatrix_models.tables.prediction.inputs import Layout
from relatrix_models.tables.prediction.numbers import Grid, NumberHead
from relatrix_models.tables.prediction.plan import MOST_JUDGED, Plan
from relatrix_models.tables.prediction.predictor import Ensemble, Predictor, Rows, halves_of
from relatrix_models.tables.prediction.scale import bounded
from relatrix_models.tables.prediction.sheet import Sheet, Values
from relatrix_models.tables.prediction.target import Target, fold_bits

_BLANKS_SAMPLED = 2000
_MOST_OPINIONS = 2_000_000  # examples × classes that the blend learns from


@dataclass(frozen=True, eq=False)
class Learned:
    predictor: Predictor
    quality: dict[str, Any]
    rounds: int = 0


def baseline(sheet: Sheet, target: Target, rng: np.random.Generator) -> Learned:
    """The commonest value or the median."""
    ensemble = Ensemble(Layout(target, ()), (), np.empty(0))
    rows = rng.permutation(sheet.columns[target.name].entities)[: _most_judged(target)]
    read = ensemble.read(sheet, rows)
    learned, _ = _blend(sheet, ensemble, rows, read, ensemble.opinions(read), np.ones(len(rows), dtype=bool), 0)
    quality = learned.quality if len(rows) > 1 else dict.fromkeys(learned.quality)
    return Learned(learned.predictor, quality | {"beats_baseline": False})


def learn(
    sheet: Sheet,
    target: Target,
    features: tuple[Feature, ...],
    blanks: Ids,
    plan: Plan,
    rng: np.random.Generator,
    pool: Executor,
    go_on: Callable[[float], bool],
) -> Learned:
    layout = holdout.by_groups(sheet, Layout(target, features), blanks, rng)
    target, seed = layout.target, int(rng.integers(2**30))
    rows = rng.permutation(sheet.columns[target.name].entities)[: plan.rows]
    parts, fixed = target.parts(sheet, rows), layout.fixed(sheet, rows)
    if len(np.unique(parts % plan.folds)) < plan.folds:
        return baseline(sheet, target, rng)
    blanks = rng.permutation(blanks)[:_BLANKS_SAMPLED]
    in_blanks = layout.blank(layout.voted(sheet, blanks, 0 * blanks, layout.fixed(sheet, blanks)))
    in_stored = layout.blank(layout.voted(sheet, rows, 1 << parts, fixed))
    examples = holdout.examples(layout, in_stored, in_blanks, rng)
    folds, labels = parts[examples.rows] % plan.folds, target.read(sheet, rows)[examples.rows]
    copies = np.arange(len(folds)) >= len(rows)

    def split(fold: int) -> Split:
        matrix = layout.voted(sheet, rows, fold_bits(plan.folds)[fold] | 1 << parts, fixed)
        watched = (folds == fold) & examples.judged
        watched[np.flatnonzero(watched)[examples.rows[watched].argsort()[MOST_JUDGED // plan.folds :]]] = False
        matrix = layout.without(matrix[examples.rows], examples.dropped)
        return Split(matrix, labels, folds != fold, (folds != fold) & ~copies, watched)

    models, importance, rounds = fit_folds(layout, split, plan, seed, pool, go_on)
    ensemble = Ensemble(layout, models, importance)
    learned = _judge(sheet, ensemble, rows, holdout.padded(layout, in_stored, examples, rng), pool, seed)
    return replace(learned or baseline(sheet, target, rng), rounds=rounds)


def _judge(
    sheet: Sheet, ensemble: Ensemble, rows: Ids, examples: holdout.Examples, pool: Executor, seed: int
) -> Learned | None:
    """None if it is of no use. Rows are read as any stored cell will be, so what is measured is what is served."""
    target, count = ensemble.layout.target, len(ensemble.folds)
    folds = target.parts(sheet, rows)[examples.rows] % count
    kept = np.argsort(examples.rows, kind="stable")[: _most_judged(target)]
    kept = kept[np.argsort(folds[kept], kind="stable")]
    read = ensemble.without(ensemble.read(sheet, rows[examples.rows[kept]]), examples.dropped[kept])
    pieces = [_taken(read, folds[kept] == fold) for fold in range(count)]
    opinions = np.concatenate(list(pool.map(ensemble.opinions, pieces)), axis=1)
    learned, useful = _blend(sheet, ensemble, rows[examples.rows[kept]], read, opinions, examples.judged[kept], seed)
    return learned if useful else None


def _most_judged(target: Target) -> int:
    return min(MOST_JUDGED, _MOST_OPINIONS // len(target.prior))


def _taken(rows: Rows, some: Mask) -> Rows:
    return Rows(rows.matrix[some], rows.lifts[:, some], rows.parts[some])


def _blend(
    sheet: Sheet, ensemble: Ensemble, rows: Ids, read: Rows, opinions: Values, judged: Mask, seed: int
) -> tuple[Learned, bool]:
    """The predictor with its quality, and whether it is of any use."""
    target, lost = ensemble.layout.target, ensemble.lost(read)
    head: CategoryHead | NumberHead
    if target.scale is None:
        stored = target.read(sheet, rows)
        if ensemble.folds:
            head = CategoryHead.fit(target, opinions, ensemble.models, lost, stored, judged)
        else:
            head = CategoryHead.baseline(len(rows))
    else:
        stored, grid = bounded(sheet.read(target.name, rows)), Grid.fit(sheet.columns[target.name].values)
        context, halves = ensemble.context(read), halves_of(read.parts)
        head = NumberHead.fit(target.scale, grid, opinions, lost, context, halves, stored, judged, seed)
    predictor = Predictor(ensemble, head)
    predicted = predictor.predict(_taken(read, judged), opinions[:, judged])
    if isinstance(predicted, Classes):
        quality, useful = categories.quality(target, predicted, stored[judged])
    else:
        quality, useful = numbers.quality(predicted, stored[judged], np.median(stored[judged], keepdims=True))
    return Learned(predictor, quality), useful
