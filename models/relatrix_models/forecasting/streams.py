"""The events of each entity in the order of time, and sums over those before a moment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data import Doubles, Ids, spans

# Times are compared to the millisecond, so that a sum of days cannot round an event into the wrong window.
_MILLISECONDS_A_DAY = 86_400_000


def _sort_keys(owners: Ids, times: Doubles | float) -> NDArray[np.complex128]:
    """NumPy orders complex numbers by their real part first, so one search finds an owner and a time."""
    keys = owners.astype(np.complex128)
    keys.imag = np.round(times * _MILLISECONDS_A_DAY)
    return keys


@dataclass(frozen=True, eq=False)
class Stream:
    """Events, sorted by the entity that owns them and then by time. ``rows`` are their positions in their table."""

    owners: Ids
    times: Doubles
    rows: Ids

    @classmethod
    def from_unsorted(cls, owners: Ids, times: Doubles, rows: Ids) -> "Stream":
        """Events with no time are left out."""
        dated = np.flatnonzero(~np.isnan(times))
        return cls(owners, times, rows).take(dated[np.lexsort((times[dated], owners[dated]))])

    def __len__(self) -> int:
        return len(self.owners)

    def take(self, positions: Ids) -> "Stream":
        """The positions must ascend."""
        return Stream(self.owners[positions], self.times[positions], self.rows[positions])

    @cached_property
    def _keys(self) -> NDArray[np.complex128]:
        return _sort_keys(self.owners, self.times)

    def starts(self, owners: Ids) -> Ids:
        """The position of each owner's first event."""
        return self.owners.searchsorted(owners)

    def ends(self, owners: Ids, moments: Doubles) -> Ids:
        """For each owner, the position after its last event up to and including a moment."""
        return self._keys.searchsorted(_sort_keys(owners, moments), side="right")

    def between(self, owners: Ids, after: Doubles, up_to: Doubles) -> tuple[Ids, Ids]:
        """The events in each of some windows, as two arrays: the window's number, and the event's position."""
        first = self.ends(owners, after)
        return spans(first, self.ends(owners, up_to) - first)

    def known_at(self, owners: Ids, moment: float) -> "Stream":
        """Just these owners' events, up to and including a moment."""
        owners = np.unique(owners)
        _, positions = self.between(owners, np.full(len(owners), -np.inf), np.full(len(owners), moment))
        return self.take(positions)


class DecayedSums:
    """Sums over each owner's events up to a moment, in which an event's weight halves with every half-life of its age.

    An owner may be asked for at many moments. Each event is added once, to the first of them that sees it, and that
    sum is carried forward. So the work grows with the events plus the questions, and not with their product.
    """

    def __init__(self, stream: Stream, owners: Ids, moments: Doubles, half_lives: Doubles) -> None:
        """An infinite half-life gives plain sums."""
        _, chosen, self._positions = np.unique(_sort_keys(owners, moments), return_index=True, return_inverse=True)
        owners, moments = owners[chosen], moments[chosen]
        ranks = np.arange(len(owners)) - owners.searchsorted(owners)  # among the owner's moments
        before = np.where(ranks > 0, np.roll(moments, 1), -np.inf)
        self._questions, self._events = stream.between(owners, before, moments)
        ages = moments[self._questions] - stream.times[self._events]
        self._weights = np.exp2(-ages / half_lives[:, None])
        gaps = np.where(ranks > 0, moments - before, 0)
        self._decays = np.exp2(-gaps[:, None] / half_lives)
        by_rank = np.argsort(ranks, kind="stable")
        self._later_ranks = np.split(by_rank, np.cumsum(np.bincount(ranks))[:-1])[1:]

    def __call__(self, values: Doubles) -> Doubles:
        """(half-lives, questions), given a number for each event of the stream."""
        values = values[self._events]
        added = [np.bincount(self._questions, weights * values, len(self._decays)) for weights in self._weights]
        sums = np.column_stack(added).astype(np.float64)
        for questions in self._later_ranks:
            sums[questions] += self._decays[questions] * sums[questions - 1]
        return sums[self._positions].T
