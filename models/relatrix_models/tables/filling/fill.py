"""Filling a table's blanks: first what constraints give exactly, then what can be predicted well, and nothing else."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from relatrix_models.data.database import Database
from relatrix_models.fitting.control import Control
from relatrix_models.tables.changes import Change, TableWarning
from relatrix_models.tables.constraints import mine_constraints
from relatrix_models.tables.constraints.constraint import Floats, Ints, Mask, show_value
from relatrix_models.tables.constraints.domains import round_to
from relatrix_models.tables.filling.dates import find_delay, find_last_date, find_pending
from relatrix_models.tables.filling.identifiers import is_identifier
from relatrix_models.tables.filling.optional import explain_optional
from relatrix_models.tables.filling.options import ColumnFilling, Filling, FillOptions, LeftBlanks, LeftCode
from relatrix_models.tables.filling.solver import Derivation, Estimates, Solver

if TYPE_CHECKING:
    from relatrix_models.tables.filling.guesses import Guess

# With fewer stored values than this, a held-out score says nothing. A column that is mostly blank needs twice as many.
_MIN_STORED = 10
# In a table this small, whether a prediction beats the median is mostly luck. So it does not decide over a few gaps
# in a number column: they get a typical value, with an interval that shows how little is known.
_SMALL_TABLE_ROWS = 60
_FEW_GAPS_SHARE = 0.1

# From the rows that are wanted of each column, and the rows to which it does not apply: guesses for the wanted ones.
Guesser = Callable[[Mapping[str, Mask], Mapping[str, Mask]], dict[str, list["Guess"]]]


def fill_blanks(
    database: Database, name: str, options: FillOptions | None = None, control: Control | None = None
) -> Filling:
    """Values for the blanks of one table of a database, and for each blank that is left, the reason."""
    options = options or FillOptions()
    solver = Solver(mine_constraints(database[name]), options.computed)

    def guess(wanted: Mapping[str, Mask], not_applicable: Mapping[str, Mask]) -> dict[str, list["Guess"]]:
        # The learners take a while to import, and constraints often leave them nothing to do.
        from relatrix_models.tables.filling.guesses import guess_blanks

        return guess_blanks(database, solver, wanted, not_applicable, options.seed, control or Control())

    return fill_with(solver, guess, options)


def fill_with(
    solver: Solver, guess: Guesser, options: FillOptions, blanks: Mapping[str, Mask] | None = None
) -> Filling:
    """As ``fill_blanks``, with any source of guesses. ``blanks`` narrows the gaps that are to be filled."""
    filler = Filler(solver, options, blanks or {})
    filler.derive_all()
    wanted = filler.choose_rows_to_predict()
    if wanted:
        not_applicable = {column: filler.find_explained(column) & ~rows for column, rows in wanted.items()}
        filler.apply_guesses(guess(wanted, not_applicable))
    return filler.finish()


class Filler:
    """The table as filled so far. Each new value is checked against the row's stored cells and its earlier fills."""

    def __init__(self, solver: Solver, options: FillOptions, blanks: Mapping[str, Mask]) -> None:
        self.solver = solver
        self._options = options
        self._constraints = solver.constraints
        self._table = solver.constraints.table
        self._values = {column.name: column.values for column in self._table.columns}
        self._gaps = {name: gaps & blanks.get(name, True) for name, gaps in self._constraints.gaps.items()}
        asked = self._values if options.columns is None else options.columns
        self._names = [name for name in self._values if name in asked and self._gaps[name].any()]
        # For the columns that are being filled:
        self._values |= {name: self._values[name].copy() for name in self._names}
        self._open = {name: self._gaps[name].copy() for name in self._names}
        self._low = {name: self._values[name].copy() for name in self._names}
        self._high = {name: self._values[name].copy() for name in self._names}
        self._probability = {name: np.ones(len(self._table)) for name in self._names}
        self._is_guess = {name: np.zeros(len(self._table), dtype=bool) for name in self._names}
        self._changes: list[Change] = []
        self._left: dict[str, list[tuple[LeftCode, str, Mask]]] = defaultdict(list)
        self._quality: dict[str, dict[str, Any]] = {}

        for name in self._names:
            if name in options.computed:
                self._leave(name, "not_applicable", f"{name} is computed by the sheet's own formulas")
                self._open[name][:] = False
            elif not options.all and (reason := explain_optional(solver, name, self.find_explained(name))):
                self._leave(name, "not_applicable", reason)
                self._open[name][:] = False
            elif not options.all and (delay := find_delay(self._constraints, name)):
                pending = self._open[name] & find_pending(self._constraints, name, delay) & ~self.find_explained(name)
                self._leave(name, "not_yet", self._describe_last_date(name), np.flatnonzero(pending))
                self._open[name] &= ~pending

    def find_explained(self, name: str) -> Mask:
        """The blanks of a column that its rows' other cells explain."""
        explained = np.zeros(len(self._table), dtype=bool)
        if not self._options.all:
            for _, rows in self.solver.doubt_blanks(name, self._values):
                explained |= rows
        return explained & self._gaps[name]

    def derive_all(self) -> None:
        """Fill what constraints give, again and again while one value leads to another."""
        filled = -1
        while filled < len(self._changes):
            filled = len(self._changes)
            for name in self._names:
                wanted = self._open[name] & ~self.find_explained(name)
                if wanted.any():
                    for derivation in self.solver.derive(name, self._values, wanted, np.arange(len(wanted))):
                        self._apply_derivation(name, derivation)

    def choose_rows_to_predict(self) -> dict[str, Mask]:
        """For each column that may be guessed, the blanks that are still open and may turn out to apply."""
        wanted = {}
        for name in self._names:
            rows = self._open[name] & ~self.find_explained(name)
            for condition in self.solver.conditions(name):
                for other in condition.conditions:
                    rows |= self._open[name] & self._open.get(other, False)
            if rows.any() and self._may_guess(name, int(rows.sum())):
                self._leave_expected_blanks(name)
                wanted[name] = rows & self._open[name]
        return {name: rows for name, rows in wanted.items() if rows.any()}

    def apply_guesses(self, guesses: dict[str, list["Guess"]]) -> None:
        """Conditions and operands come before what depends on them, and a coarse category before a finer one."""
        results = {formula.result for formula in self._constraints.formulas} if len(guesses) > 1 else set()

        def rank(name: str) -> tuple[bool, bool, float]:
            return bool(self.solver.conditions(name)), name in results, len(self._table[name].levels) or np.inf

        for name in sorted(guesses, key=rank):
            for guess in guesses[name]:
                self._apply_guess(name, guess)
            self.derive_all()

    def finish(self) -> Filling:
        places = {name: place for place, name in enumerate(self._values)}
        changes = sorted(self._changes, key=lambda change: (change.row, places[change.column]))
        warnings = [
            TableWarning("placeholder", name, found.warning) for name, found in self._constraints.placeholders.items()
        ]
        for name in self._names:
            count = int(np.sum(self._is_guess[name] & ~np.isnan(self._values[name])))
            if count > len(self._table) / 2:
                detail = f"Most values of {name} are now predictions. Check that a blank there does not mean none."
                warnings.append(TableWarning("mostly_predicted", name, detail))
            elif count and self._table[name].kind == "date" and self._follows_another_date(name):
                detail = f"A blank {name} was taken for a gap. If it means that this never happened, leave it out."
                warnings.append(TableWarning("may_not_have_happened", name, detail))
        return Filling(tuple(changes), tuple(map(self._report, self._names)), tuple(warnings))

    def _follows_another_date(self, name: str) -> bool:
        return any(order.upper == name for order in self._constraints.orders)

    def _may_guess(self, name: str, blanks: int) -> bool:
        column = self._table[name]
        stored = int(np.sum(~column.is_blank))
        is_sparse = stored < _MIN_STORED or stored < min(2 * _MIN_STORED, blanks)
        if is_identifier(self._table, column):
            self._leave(name, "identifier", f"{name} holds identifiers or contact details, which are never guessed")
        elif stored == 0 or (is_sparse and not self._options.all):
            self._leave(name, "too_sparse", f"{name} has too few values to measure a prediction on: {stored}")
        elif column.kind == "text" and not self._options.all:
            self._leave(name, "free_text", f"{name} is free text")
        else:
            return True
        return False

    def _leave_expected_blanks(self, name: str) -> None:
        # It needs the learners, which take a while to import.
        from relatrix_models.tables.filling.propensity import find_expected_blanks

        if not self._options.all and (expected := find_expected_blanks(self.solver, name, self.find_explained(name))):
            self._leave(name, "not_applicable", expected.reason, expected.rows)
            self._open[name][expected.rows] = False

    def _has_few_gaps_in_small_table(self, name: str) -> bool:
        row_count = len(self._table)
        is_few = self._gaps[name].sum() <= _FEW_GAPS_SHARE * row_count
        return self._table[name].kind == "number" and row_count <= _SMALL_TABLE_ROWS and bool(is_few)

    def _apply_derivation(self, name: str, derived: Derivation) -> None:
        """A value that is derived from a guess is as uncertain as that guess."""
        rows = derived.rows
        if not len(rows):
            return
        probabilities = np.full(len(rows), derived.probability)
        is_guess = np.zeros(len(rows), dtype=bool)
        for other in set(derived.inputs) & set(self._names):
            probabilities *= self._probability[other][rows]
            is_guess |= self._is_guess[other][rows]
        if derived.formula is None and np.isnan(probabilities).any():
            # A predicted number has no probability to hand on to a value that is looked up by it.
            self._apply_derivation(name, derived.take(~np.isnan(probabilities)))
            return
        reasons = [
            f"{reason}, going by a predicted cell of this row" if guessed else reason
            for reason, guessed in zip(derived.reasons, is_guess.tolist(), strict=True)
        ]
        low, high = self._find_interval(name, derived)
        probabilities[low < high] = np.nan
        self._fill(name, rows, Estimates(derived.values, low, high, probabilities), reasons)
        self._is_guess[name][rows] = is_guess

    def _find_interval(self, name: str, derived: Derivation) -> tuple[Floats, Floats]:
        """The ends that a formula gives from its inputs' intervals, and from the rounding of its result."""
        formula = derived.formula
        if formula is None:
            return derived.values, derived.values
        ends = [derived.values]
        for bounds in (self._low, self._high):
            rows = {other: bounds.get(other, self._values[other])[derived.rows] for other in formula.attributes}
            ends.append(round_to(formula.solve_unrounded(name, rows), formula.steps[name]))
        ends += formula.solve_ends(name, self._take(derived.rows))
        return np.nanmin(ends, axis=0), np.nanmax(ends, axis=0)

    def _apply_guess(self, name: str, guess: "Guess") -> None:
        self._quality.setdefault(name, guess.report())
        column = self._table[name]
        if not (guess.quality.beats_baseline or self._options.all or self._has_few_gaps_in_small_table(name)):
            baseline = "commonest value" if column.levels else "median"
            reason = f"On held-out rows, no prediction of {name} beats its {baseline}"
            self._leave(name, "no_better_than_baseline", reason, guess.rows)
            return

        estimates = self.solver.constrain(name, self._take(guess.rows), guess.prediction, guess.is_forecast)
        is_possible = ~np.isnan(estimates.values)
        self._leave(name, "breaks_constraint", f"Every likely {name} breaks a constraint", guess.rows[~is_possible])
        is_wanted = is_possible & (self._open[name] & ~self.find_explained(name))[guess.rows]
        rows = guess.rows[is_wanted]
        self._fill(name, rows, estimates.take(is_wanted), [guess.describe()] * len(rows))
        self._is_guess[name][rows] = True

    def _fill(self, name: str, rows: Ints, estimates: Estimates, reasons: list[str]) -> None:
        """Record values, but for unlikely ones and dates that are yet to come."""
        column = self._table[name]
        is_kept = np.ones(len(rows), dtype=bool)
        if not self._options.all:
            is_kept = ~(estimates.probabilities < self._options.min_probability)
            reason = f"No value of {name} has a probability of {self._options.min_probability:g} or more"
            self._leave(name, "low_probability", reason, rows[~is_kept])
        if column.kind == "date" and not self._options.all:
            is_future = estimates.values > find_last_date(self._constraints, name)
            self._leave(name, "not_yet", self._describe_last_date(name), rows[is_future])
            self._open[name][rows[is_future]] = False
            is_kept &= ~is_future

        rows = rows[is_kept]
        kept = estimates.take(is_kept)
        self._open[name][rows] = False
        self._values[name][rows] = kept.values
        self._low[name][rows] = kept.low
        self._high[name][rows] = kept.high
        self._probability[name][rows] = kept.probabilities
        for place, reason in enumerate(compress(reasons, is_kept)):
            row = int(rows[place])
            value = column.levels[int(kept.values[place])] if column.levels else float(kept.values[place])
            if np.isnan(kept.probabilities[place]):
                interval = (float(kept.low[place]), float(kept.high[place]))
                self._changes.append(Change(row, name, value, reason, interval=interval))
            else:
                self._changes.append(Change(row, name, value, reason, float(kept.probabilities[place])))

    def _leave(self, name: str, code: LeftCode, reason: str, rows: Ints | None = None) -> None:
        """Note why some rows, or all, are not filled. It is reported for those that stay blank in the end."""
        is_left = np.zeros(len(self._table), dtype=bool)
        is_left[slice(None) if rows is None else rows] = True
        if is_left.any():
            self._left[name].append((code, reason, is_left))

    def _report(self, name: str) -> ColumnFilling:
        gaps = self._gaps[name]
        remaining = gaps & np.isnan(self._values[name])
        is_filled = gaps & ~remaining
        explanations = [] if self._options.all else self.solver.doubt_blanks(name, self._values)
        reasons: list[tuple[LeftCode, str, Mask]] = [("not_applicable", text, rows) for text, rows in explanations]
        reasons += self._left[name]
        reasons.append(("out_of_time", f"There was no time left to predict {name}", gaps))

        left: dict[tuple[LeftCode, str], list[int]] = {}
        for code, reason, rows in reasons:
            if np.any(remaining & rows):
                left.setdefault((code, reason), []).extend(np.flatnonzero(remaining & rows).tolist())
                remaining &= ~rows
        return ColumnFilling(
            column=name,
            blanks=int(gaps.sum()),
            filled=int(is_filled.sum()),
            exact=int(np.sum(is_filled & ~self._is_guess[name])),
            left=tuple(LeftBlanks(code, reason, tuple(sorted(rows))) for (code, reason), rows in left.items()),
            quality=self._quality.get(name),
        )

    def _take(self, rows: Ints) -> dict[str, Floats]:
        return {name: values[rows] for name, values in self._values.items()}

    def _describe_last_date(self, name: str) -> str:
        last = show_value(self._table[name], find_last_date(self._constraints, name))
        return f"{name} would lie after {last}, the table's last date, so it may not have happened yet"
