"""The course of one training: learn without the held-out facts, watching them, and then with every fact."""

import math
import time
from dataclasses import replace

import numpy as np

from relatrix_models.control import Control, Progress, Tensors
from relatrix_models.data.graph import Triples
from relatrix_models.embedding.blocks.batches import Batches
from relatrix_models.embedding.blocks.plan import CHECKS, FOLD_SHARE, TRIAL_FACTORS, TRIAL_SHARE, TRIAL_START, Plan
from relatrix_models.embedding.blocks.trainer import Trainer
from relatrix_models.embedding.blocks.validation import Validation, mean_log
from relatrix_models.embedding.mre import Embedding
from relatrix_models.ranking.evaluation import clearly_better, metrics

_PATIENCE = 4  # checks in a row that are no better than the best
_ERRORS_TO_SWITCH = 2  # the lead, in standard errors, that another regularisation needs
_CURVE_COLUMNS = ("epoch", "seconds", "loss", "validation_mrr")
_TRIED_COLUMNS = ("regularization", "mean_log_rank", "validation_mrr")
_SCALARS = ("folding", "cut_short", "stopped_early", "epochs", "_best_log_rank", "_best_check", "_checks")


class Course:
    """Everything that it has done so far goes into its checkpoints, so a resumed course ends with the same weights."""

    def __init__(self, trainer: Trainer, plan: Plan, seed: int, control: Control, seconds: float) -> None:
        self.trainer = trainer
        self.began = time.monotonic()  # earlier, once resumed
        self.folding = self.cut_short = self.stopped_early = False
        self.epochs = 0.0  # of the stages that have ended
        self.best: Embedding | None = None  # by the held-out facts, which it never saw
        self.curve: list[dict[str, float]] = []
        self.tried: list[dict[str, float]] = []
        self._plan, self._seed, self._control, self._seconds = plan, seed, control, seconds
        self._best_log_rank, self._best_check, self._checks = math.inf, 0, 0
        self._progress = Progress(0, "training")
        self._trials_share = TRIAL_SHARE * len(TRIAL_FACTORS) if plan.tunes else 0
        if control.restored is not None:
            self._restore(control.restored)

    def learn(self, held_out: Triples, validation: Validation) -> Embedding:
        """The matrices learned from all the facts."""
        seen = validation.graph.ordinary
        if not len(held_out):
            self._finish(seen, self._plan.epochs)
            return self.trainer.embedding()
        if not self.folding:
            self._watch(seen, validation)
            self.folding = True
        epochs = self._plan.epochs * FOLD_SHARE * (self._best_check / CHECKS if self.stopped_early else 1)
        if epochs < 1:
            # There is no time for a whole pass, and the held-out facts must not be the ones to miss it.
            share = np.random.default_rng(self._seed).random(len(seen)) < epochs
            self._finish(np.concatenate([seen[share], held_out]), 1, epochs)
        else:
            self._finish(np.concatenate([seen, held_out]), epochs)
        return self.trainer.embedding()

    def _watch(self, seen: Triples, validation: Validation) -> None:
        trainer = self.trainer
        batches = self._batches(seen, self._seed)
        steps = max(math.ceil(self._plan.epochs * (1 - FOLD_SHARE) * batches.per_epoch), 1)
        share = 1 - FOLD_SHARE + self._trials_share
        deadline = self._deadline(share)
        while self._checks < CHECKS and not (self.stopped_early or self.cut_short):
            end = math.ceil(steps * (self._checks + 1) / CHECKS)
            if trainer.steps < end:
                if self._plan.tunes and not self.tried and self._checks >= CHECKS * TRIAL_START / (1 - FOLD_SHARE):
                    self._tune(batches, steps, validation, deadline)
                    continue
                for loss in trainer.run(batches, end, steps, deadline):
                    done = (1 - FOLD_SHARE) * trainer.steps / steps + (self._trials_share if self.tried else 0)
                    self._report(done, "training", trainer.steps / batches.per_epoch, loss)
                    if trainer.steps < end:
                        self._control.checkpoint(self._state)
                self._check(validation, trainer.steps / batches.per_epoch, loss)
                self.cut_short = time.monotonic() > deadline and trainer.steps < steps
            self._checks += 1
        assert self.best is not None
        if self.stopped_early:
            trainer.go_back_to(self.best)
        self.epochs = trainer.steps / batches.per_epoch
        trainer.steps = 0
        trainer.restart_average()

    def _check(self, validation: Validation, epoch: float, loss: float) -> None:
        embedding = self.trainer.embedding()
        found = validation.alone(embedding)
        mrr, log_rank = metrics(found)["mrr"], mean_log(found)
        self._progress = replace(self._progress, validation_mrr=mrr)
        self._note(epoch, loss, mrr)
        if log_rank < self._best_log_rank or self.best is None or not self._plan.stops_early:
            self.best, self._best_log_rank, self._best_check = embedding, log_rank, self._checks + 1
        self.stopped_early = self._checks + 1 - self._best_check >= _PATIENCE

    def _tune(self, batches: Batches, span: int, validation: Validation, deadline: float) -> None:
        """Go on for a while with each regularisation in turn, from the same weights, and keep the best branch.

        Branching from weights that are nearly trained is fairer than short fresh runs, which favour too little.
        """
        trainer = self.trainer
        fork, usual = trainer.to_tensors(), trainer.settings.regularization
        start, steps = trainer.steps, math.ceil(self._plan.epochs * TRIAL_SHARE * batches.per_epoch)
        winner, leading = fork, None
        for number, factor in enumerate((1, *TRIAL_FACTORS)):
            trainer.restore(fork)
            trainer.set_regularization(round(usual * factor, 6))
            trainer.restart_average()
            for loss in trainer.run(batches, start + steps, span, deadline):
                done = TRIAL_START + TRIAL_SHARE * (number + (trainer.steps - start) / steps)
                self._report(done, "trying regularisations", start / batches.per_epoch, loss)
            found = validation.as_served(trainer.embedding())
            row = (trainer.settings.regularization, mean_log(found), metrics(found)["mrr"])
            self.tried.append(dict(zip(_TRIED_COLUMNS, row, strict=True)))
            if leading is None or (
                trainer.steps == start + steps and clearly_better(found, leading, _ERRORS_TO_SWITCH)
            ):
                winner, leading = trainer.to_tensors(), found
            if time.monotonic() > deadline:
                break
        trainer.restore(winner)
        if trainer.settings.regularization != usual:
            self._best_log_rank = math.inf  # the earlier checks are no longer comparable

    def _finish(self, facts: Triples, epochs: float, counts_as: float | None = None) -> None:
        trainer = self.trainer
        batches = self._batches(facts, self._seed + 1)
        steps = max(math.ceil(epochs * batches.per_epoch), 1)
        worth = counts_as or steps / batches.per_epoch
        share = FOLD_SHARE if self.folding else 1
        notes = max(round(CHECKS * share), 1)
        for loss in trainer.run(batches, steps, steps, self.began + self._seconds):
            done = trainer.steps / steps
            stage = "training on every fact" if self.folding else "training"
            self._report((1 + self._trials_share) - share * (1 - done), stage, self.epochs + worth * done, loss)
            if trainer.steps * notes // steps > (trainer.steps - 1) * notes // steps:
                self._note(self.epochs + worth * done, loss)
            self._control.checkpoint(self._state)
        self.cut_short |= trainer.steps < steps
        self.epochs += worth * trainer.steps / steps

    def _batches(self, facts: Triples, seed: int) -> Batches:
        return Batches(facts, len(self.trainer.entities.values), self.trainer.settings, seed)

    def _deadline(self, share: float) -> float:
        return self.began + self._seconds * share / (1 + self._trials_share)

    def _report(self, done: float, stage: str, epoch: float, loss: float) -> None:
        """A course that the clock will cut short is as far along as the clock is."""
        elapsed = (time.monotonic() - self.began) / self._seconds
        fraction = min(max(self._progress.fraction, done / (1 + self._trials_share), elapsed), 1)
        self._progress = Progress(fraction, stage, math.ceil(epoch), loss, self._progress.validation_mrr)
        self._control.report(self._progress)

    def _note(self, epoch: float, *figures: float) -> None:
        row = (round(epoch, 3), round(time.monotonic() - self.began, 3), *figures)
        self.curve.append(dict(zip(_CURVE_COLUMNS, row, strict=False)))

    def _state(self) -> Tensors:
        best = {} if self.best is None else self.best.to_tensors()
        return {
            **self.trainer.to_tensors(),
            **{f"best.{name}": tensor for name, tensor in best.items()},
            **{name: np.array([getattr(self, name)]) for name in _SCALARS},
            "elapsed": np.array([time.monotonic() - self.began]),
            "curve": _table(self.curve, _CURVE_COLUMNS),
            "tried": _table(self.tried, _TRIED_COLUMNS),
        }

    def _restore(self, state: Tensors) -> None:
        self.trainer.restore(state)
        best = {name.removeprefix("best."): tensor for name, tensor in state.items() if name.startswith("best.")}
        self.best = Embedding.from_tensors(best) if best else None
        for name in _SCALARS:
            setattr(self, name, state[name].item())
        self.began -= state["elapsed"].item()
        self.curve, self.tried = _rows(state["curve"], _CURVE_COLUMNS), _rows(state["tried"], _TRIED_COLUMNS)


def _table(rows: list[dict[str, float]], columns: tuple[str, ...]) -> np.ndarray:
    return np.array([[row.get(column, np.nan) for column in columns] for row in rows]).reshape(-1, len(columns))


def _rows(table: np.ndarray, columns: tuple[str, ...]) -> list[dict[str, float]]:
    return [
        {name: value for name, value in zip(columns, row, strict=True) if not math.isnan(value)}
        for row in table.tolist()
    ]
