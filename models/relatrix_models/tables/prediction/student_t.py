"""Student's t distribution around 0, as a model of errors with heavy tails."""

import math
from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Doubles

# By the degrees of freedom: the sizes that 80% and 96% of the draws stay within, from ``scipy.stats.t``.
_QUANTILES = {1: (3.078, 15.895), 1.5: (2.196, 7.008), 2: (1.886, 4.849), 3: (1.638, 3.482), 4: (1.533, 2.999)}


@dataclass(frozen=True)
class StudentT:
    scale: float
    degrees_of_freedom: float

    @classmethod
    def fit(cls, absolute_errors: Doubles) -> "StudentT":
        """The one whose 80% and 96% points best match. Beyond those, the errors may be wrong entries themselves."""
        usual, large = np.quantile(absolute_errors, [0.8, 0.96]) + 1e-9
        mismatches = {freedom: abs(outer / inner - large / usual) for freedom, (inner, outer) in _QUANTILES.items()}
        freedom = min(mismatches, key=mismatches.__getitem__)
        return cls(float(large / _QUANTILES[freedom][1]), freedom)

    def log_density(self, values: Doubles) -> Doubles:
        freedom = self.degrees_of_freedom
        log_normaliser = math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2) - math.log(freedom * math.pi) / 2
        log_kernel = -(freedom + 1) / 2 * np.log1p(np.square(values / self.scale) / freedom)
        return np.asarray(log_normaliser - math.log(self.scale) + log_kernel)
