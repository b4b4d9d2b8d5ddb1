"""The methods of `numpy.quantile`, as the rules of `kernels/quantiles/ranks.wesl`."""

from __future__ import annotations

from typing import Any, NamedTuple

import attrs
import numpy as np

# In the order of the shader's constants.
_RULES = ("down", "up", "nearest", "linear", "midpoint", "averaged")


@attrs.frozen
class Fractions:
    """The property `q`, with each distinct fraction listed once."""

    shape: tuple[int, ...]
    # In rising order.
    distinct: tuple[float, ...]
    # Where each q is in `distinct`.
    places: tuple[int, ...]


class Interpolation(NamedTuple):
    """Where q falls among n sorted elements, and the `rule` for a place between two of them.

    The place is `(n - 1) q`, or with an `alpha`, `n q + alpha + q (1 - alpha - beta) - 1`.
    """

    rule: str
    alpha: float | None = None
    beta: float = 0

    @property
    def blends(self) -> bool:
        """Whether the method interpolates between two neighbours, and so gives a float."""
        return self.rule in _RULES[3:]

    def uniform(self) -> dict[str, Any]:
        return {
            "rule": _RULES.index(self.rule),
            "counts_from_one": self.alpha is not None,
            "zero": 0,
        }

    def table(self, q: Fractions) -> np.ndarray[Any, Any]:
        """A row for each distinct q: the q, and the term of its place that does not depend on n."""
        fractions = np.array(q.distinct)
        added = (
            0 * fractions
            if self.alpha is None
            else self.alpha + fractions * (1 - self.alpha - self.beta)
        )
        return np.stack([fractions, added], axis=1)


METHODS = {
    "linear": Interpolation("linear"),
    "lower": Interpolation("down"),
    "higher": Interpolation("up"),
    "nearest": Interpolation("nearest"),
    "midpoint": Interpolation("midpoint"),
    "inverted_cdf": Interpolation("up", 0, 1),
    "averaged_inverted_cdf": Interpolation("averaged", 0, 1),
    "closest_observation": Interpolation("nearest", 0, 1),
    "interpolated_inverted_cdf": Interpolation("linear", 0, 1),
    "hazen": Interpolation("linear", 1 / 2, 1 / 2),
    "weibull": Interpolation("linear", 0, 0),
    "median_unbiased": Interpolation("linear", 1 / 3, 1 / 3),
    "normal_unbiased": Interpolation("linear", 3 / 8, 3 / 8),
}
