"""What the network reads of a pair. Nothing depends on which is on the left. The order is part of the stored format.

Two names that share traits may be one thing, or two things of a kind. What tells them apart is the *peers*: if
the shared traits are those that all the peers have too, they show only the kind. And where one entity was
entered twice, each name lacks traits that its peers have, and the other name has them.
"""

import numpy as np
from scipy.sparse import csr_array

from relatrix_models.data.graph import Doubles, Floats, Ids, Mask
from relatrix_models.matching.traits import NOBODY, PEERS, Described, Traits, row_sums

INPUTS = 58
RECTIFIERS = 13  # the last of the inputs: the pooled DR units
_BANDS = 10  # of 0, 1, 2 to 3, 4 to 7 ... other entities with the trait
_COPY_TRAITS = 4  # a near copy shares at least so many traits
_COPY_SHARE = 0.75  # and this share of all that either has
_FAINT = 0.02  # the share of peers below which a trait is as good as unexpected


def compare(traits: Traits, left: Described, right: Described) -> tuple[Doubles, Doubles]:
    """The network's inputs, and its DR units.

    There is a DR unit ``|x − y|`` for every trait, too many to weigh one by one, so they are pooled by rarity.
    """
    shared = left.vectors.multiply(right.vectors)
    only_left = left.vectors - shared
    only_right = right.vectors - shared
    differing = only_left + only_right
    owners = 1 + (left.entities != right.entities)

    # Two birthplaces speak against one person far more than two occupations do.
    conflicts = (only_left @ traits.by_link).minimum(only_right @ traits.by_link)
    lacking = abs((left.vectors @ traits.by_link).sign() - (right.vectors @ traits.by_link).sign())
    surprise = traits.surprise_of_two
    pooled = _by_rarity(differing, traits.holders[differing.indices] - 1)
    rectified = np.log1p(np.column_stack([pooled, conflicts @ surprise, conflicts @ surprise**3, lacking.sum(axis=1)]))

    same = shared.sum(axis=1)
    other = differing.sum(axis=1)
    evidence = shared @ traits.rarity
    sizes = _unordered(left.vectors.sum(axis=1), right.vectors.sum(axis=1))
    weights = _unordered(left.vectors @ traits.rarity, right.vectors @ traits.rarity)
    rarer = evidence / np.maximum(same, 1) - differing @ traits.rarity / np.maximum(other, 1)
    overlap = [
        *np.log1p([same, same + other, evidence, *sizes, *weights]),
        np.log1p(_by_rarity(shared, traits.holders[shared.indices] - owners.repeat(np.diff(shared.indptr)))),
        *(same / np.maximum([same + other, *sizes], 1)),
        *(evidence / np.maximum(weights, 1e-3)),
        _significance(rarer, same, other),
        traits.linked(left.entities, right.entities),
    ]

    cosine = shared @ traits.rarity**2 / (traits.norms(left.vectors) * traits.norms(right.vectors))
    left_rivals, left_expected = _peers(traits, left, right)
    right_rivals, right_expected = _peers(traits, right, left)
    margins = (cosine - _unordered(left_rivals, right_rivals)).reshape(-1, len(cosine))
    expectations = _expectations(left_expected, right_expected, shared, only_left, only_right)
    return np.column_stack([*overlap, cosine, *margins, *expectations, rectified]), rectified


def shared_traits(inputs: Doubles | Floats) -> Doubles:
    """How many traits each pair shares, read back from its inputs."""
    return np.expm1(inputs[:, 0], dtype=np.float64).round()


def near_copies(inputs: Floats) -> Mask:
    """Which pairs share several traits, and most of those that they have."""
    shared = shared_traits(inputs)
    union = np.expm1(inputs[:, 1])
    return np.asarray((shared >= _COPY_TRAITS) & (shared >= _COPY_SHARE * union))


def _peers(traits: Traits, one: Described, other: Described) -> tuple[Doubles, csr_array]:
    """Leaving ``other`` out: (3, pairs) mean cosines of the nearest 1, 3 and 10, and the peers' mean vector."""
    order = np.argsort(one.peers == other.entities[:, None], axis=1, kind="stable")[:, :PEERS]
    peers = np.take_along_axis(one.peers, order, axis=1)
    cosines = np.take_along_axis(one.cosines, order, axis=1)
    shares = cosines**2 / (np.square(cosines).sum(axis=1, keepdims=True) + 1e-9)
    rows, ranks = np.nonzero(peers != NOBODY)
    shape = (len(peers), traits.vectors.shape[0])
    expected = csr_array((shares[rows, ranks], (rows, peers[rows, ranks])), shape=shape) @ traits.vectors
    return np.stack([cosines[:, :count].mean(axis=1) for count in (1, 3, 10)]), expected


def _expectations(
    left: csr_array, right: csr_array, shared: csr_array, only_left: csr_array, only_right: csr_array
) -> list[Doubles]:
    """How the pair's traits compare with those that the ``left`` and ``right`` names' peers lead one to expect."""
    union = shared + only_left + only_right
    left_square = _squares(left)
    right_square = _squares(right)
    product = left.multiply(right).sum(axis=1)
    totals = _unordered(left.sum(axis=1), right.sum(axis=1))
    left = left.multiply(union)
    right = right.multiply(union)
    both = (left + right) / 2

    def familiarity(expected: csr_array, among: csr_array) -> Doubles:
        """How far the peers have the traits ``among``, summed."""
        expected = expected.multiply(among)
        return row_sums(expected, np.log1p(expected.data / _FAINT))

    # What each name's peers have and it lacks; how much of that the other name has; and what both lack.
    gaps = (
        left_square - _squares(left.multiply(shared + only_left)),
        right_square - _squares(right.multiply(shared + only_right)),
    )
    filled = left.multiply(only_right).sum(axis=1), right.multiply(only_left).sum(axis=1)
    unfilled = (left_square + right_square + 2 * product) / 4 - _squares(both)
    amounts = [*_unordered(*gaps), *_unordered(*filled), unfilled, both.multiply(shared).sum(axis=1), *totals]

    same = shared.sum(axis=1)
    other = (only_left + only_right).sum(axis=1)
    of_shared = familiarity(both, shared) / (same + 0.5)
    of_other = familiarity(both, union - shared) / (other + 0.5)
    return [
        *np.log1p(np.maximum(amounts, 0)),
        of_shared,
        of_other,
        _significance(of_shared - of_other, same, other),
        (familiarity(left, only_right) + familiarity(right, only_left)) / (other + 0.5),
        (familiarity(left, only_left) + familiarity(right, only_right)) / (other + 0.5),
        product / np.sqrt(left_square * right_square + 1e-9),
    ]


def _squares(vectors: csr_array) -> Doubles:
    return row_sums(vectors, vectors.data**2)


def _by_rarity(vectors: csr_array, others: Doubles) -> Doubles:
    """(vectors, bands): how many traits of each vector are held by so many ``others``."""
    rows = np.arange(vectors.shape[0]).repeat(np.diff(vectors.indptr))
    cells = rows * _BANDS + np.minimum(np.frexp(others)[1], _BANDS - 1)
    return np.bincount(cells, minlength=vectors.shape[0] * _BANDS).reshape(-1, _BANDS).astype(np.float64)


def _significance(gap: Doubles, same: Doubles, other: Doubles) -> Doubles:
    """A gap between the means over shared and other traits, scaled as in a t-test. One entity's halves show none."""
    return np.arcsinh(gap * np.sqrt(same * other / np.maximum(same + other, 1)))


def _unordered(left: Doubles, right: Doubles) -> Doubles:
    """The lower values, then the higher, so that it does not matter which name is on the left."""
    return np.sort([left, right], axis=0)


def comparison_costs(traits: Traits, described: Described) -> Ids:
    """How many traits each vector brings into a comparison, its peers' included."""
    peers = traits.sizes[described.peers] * (described.peers != NOBODY)
    costs: Ids = INPUTS + traits.sizes[described.entities] + peers.sum(axis=1)
    return costs
