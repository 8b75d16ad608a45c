"""How much to learn of an attribute in a given time. It is worked out from sizes, so that results repeat."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

MOST_OUTPUTS = 12
_MOST_ROWS, _MOST_VALUES = 200_000, 10_000_000
MOST_JUDGED = 20_000  # held-out examples that the blend learns from
_COPIES = 1.3  # examples for each row


@dataclass(frozen=True)
class Size:
    rows: int
    width: int  # columns of the matrix
    outputs: int
    votes: int


@dataclass(frozen=True)
class Plan:
    rows: int
    width: int
    outputs: int
    folds: int
    variants: int  # of boosted trees
    rounds: int
    centres: int

    @property
    def rate(self) -> float:
        return min(max(30 / self.rounds, 0.06), 0.3)

    @property
    def leaves(self) -> int:
        return int(min(max(self.rows**0.5 / 2.5, 4), 63 if self.outputs == 1 else 31))

    @property
    def forest(self) -> int:
        return max(min(self.rounds // 6, 64), 8)

    @property
    def forest_leaves(self) -> int:
        return int(min(max(self.rows / 4, 4), 8 * self.rows**0.5))

    @property
    def kernel_rows(self) -> int:
        return min(self.rows, 30 * max(self.centres, 1))

    def seconds(self, size: Size, rounds: int | None = None) -> float:
        """On one core, for all the planned rounds or for so many. The rates were measured, and rounded up."""
        learned = self.rows * _COPIES * (self.folds - 1) / self.folds
        trees = (self.variants * self.rounds if rounds is None else rounds) * (self.outputs if self.outputs > 2 else 1)
        read = min(self.width, 6 * self.width**0.25) if self.width < 54 else 0.3 * self.width
        tree = 4e-5 + self.leaves * (5e-6 + 6e-7 * read) + learned * (7e-8 + 6e-9 * read)
        forest = self.forest * (self.forest_leaves * (5e-6 + 6e-7 * read) + learned * 3e-7) * (self.outputs > 1)
        judging = min(max(self.rows * _COPIES, min(4 * self.rows, 3000)), MOST_JUDGED) * trees * 1e-7
        side = self.centres + self.width
        kernel = (4e-3 + 1e-9 * side**3 + self.kernel_rows * side * (3e-8 + 6e-11 * side)) if self.centres else 0
        reading = size.width * (3e-5 + self.rows * 1e-7) + size.votes * (3e-3 + size.rows * 5e-7)
        binning = self.variants * (2e-3 + self.width * (3e-5 + learned * 1e-7))
        return 0.02 + self.folds * (trees * tree + forest + reading + binning) + judging + (2 * self.folds + 3) * kernel


def plans(size: Size) -> Iterator[Plan]:
    """From the fullest to the least. Each gives up what costs least accuracy for the time that it saves."""
    rows = min(size.rows, _MOST_ROWS, _MOST_VALUES // max(size.width, 1))
    large = rows > 2000
    plan = Plan(
        rows,
        min(size.width, 150),
        size.outputs,
        4 if large else 6,
        2 if size.outputs <= 3 else 1,
        800 if large else 400,
        min(rows, 600),
    )
    yield plan
    for limits in (
        {"folds": 4, "centres": 400, "rounds": 500, "width": 100},
        {"variants": 1},
        {"rounds": 350, "centres": 300, "rows": 100_000},
        {"rounds": 250, "width": 60, "outputs": 16},
        {"rounds": 170, "centres": 200, "rows": 60_000},
        {"rounds": 120, "width": 40, "outputs": 12},
        {"rounds": 80, "centres": 120, "rows": 30_000},
        {"rounds": 60, "width": 24, "rows": 15_000, "outputs": 8},
        {"rounds": 40, "centres": 60, "rows": 6000},
        {"folds": 2, "rounds": 30, "width": 16, "rows": 3000},
        {"rounds": 15, "centres": 0, "rows": 1000, "outputs": 4},
    ):
        plan = replace(plan, **{name: min(getattr(plan, name), limit) for name, limit in limits.items()})
        yield plan


def within(size: Size, seconds: float) -> Plan:
    every = list(plans(size))
    return next((plan for plan in every if plan.seconds(size) <= seconds), every[-1])
