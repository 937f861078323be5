"""The base of models whose data are counts in bins, fitted by likelihood or by a chi-square."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError, ModelError, UnsupportedError, unknown
from hepinfer.models.parameters import Point
from hepinfer.models.parametric import jets
from hepinfer.models.parametric.arguments import Variables
from hepinfer.models.parametric.jets import Expansion, Jet
from hepinfer.models.parametric.smooth import UNEQUAL_WEIGHTS, SmoothModel
from hepinfer.stats import costs

COSTS = ("likelihood", "poisson", "pearson", "neyman")


class CountedModel(SmoothModel):
    """Sums of equal weights are counts in a `unit`. Those of unequal weights also keep their `variances`."""

    cost: str
    unit = 1.0
    variances: Array | None = None
    _bins: Array  # the number that the user knows each fitted bin by

    @abstractmethod
    def _predict(self, variables: Variables, observed: Array) -> tuple[Expansion, list[Jet]]:
        """The expected counts (NaN where the model is not defined), and the numbers that they are a function of."""

    def _constants(self, counts: Array) -> Array:
        return costs.saturated(counts).sum(axis=-1)

    def _take(self, counts: Array, variances: Array | None, cost: str) -> None:
        """Check the data against the cost."""
        if (cost := str(cost).lower()) not in COSTS:
            raise InputError(unknown("cost", cost, COSTS))
        self.unit, self.variances = 1.0, None
        if variances is None and (counts < 0).any():
            index = self._bins[np.argmax(counts < 0)]
            raise InputError(f"bin {index} is negative, which no Poisson count is; for sums of weights give variances=")
        if variances is not None and (variances.any() or counts.any()):
            if (variances < 0).any() or not variances.any():
                raise InputError("the bins' variances must not be negative, nor all zero")
            if cost != "neyman" and not counts.sum() > 0:
                raise InputError(f"the bins sum to {counts.sum():g}, which no likelihood describes; use cost='neyman'")
            unit = variances.sum() / counts.sum() if counts.sum() > 0 else 1.0
            self.unit = 1.0 if abs(unit - 1) < 1e-6 else float(unit)
            self.variances = None if np.allclose(variances, unit * counts, rtol=1e-6, atol=0) else variances
        unequal = self.variances is not None
        if (cost == "poisson" and (unequal or self.unit != 1)) or (cost == "pearson" and unequal):
            raise InputError(
                f"the bins hold sums of weights, for which cost={cost!r} gives wrong errors; "
                "the default cost='likelihood' allows for the weights"
            )
        self.cost = "likelihood" if cost == "poisson" else cost
        self.profile_refusal = UNEQUAL_WEIGHTS if unequal and self.cost == "likelihood" else ""
        self.likelihood_refusal = (
            f"{cost.capitalize()}'s chi-square is not a likelihood, which this method needs; use the default cost"
        ) * (self.cost != "likelihood")

    def _cost_notes(self, counts: Array) -> list[str]:
        if self.cost == "likelihood":
            return ["the errors are corrected for the events' weights"] * (self.variances is not None or self.unit != 1)
        skipped = np.count_nonzero(self.bin_variances(counts) == 0) if self.cost == "neyman" else 0
        return [
            f"in place of -2 ln L stands {self.cost.capitalize()}'s chi-square, which is biased at small counts"
            + f"; it skips {skipped} empty bins" * bool(skipped)
        ]

    def bin_variances(self, counts: Array) -> Array:
        return counts * self.unit if self.variances is None else self.variances

    @property
    def observed(self) -> Array:
        """The contents of the fitted bins."""
        return self.data[: len(self._bins)]

    def with_data(self, data: Any) -> Self:
        if self.variances is not None:
            raise InputError("new sums of unequal weights need their variances; build a new model from them")
        changed = super().with_data(data)
        if (changed.observed < 0).any():
            raise InputError(f"bin {self._bins[np.argmax(changed.observed < 0)]} is negative, which no count is")
        return changed

    def _terms(self, observed: Array, expected: Array) -> costs.Terms:
        if self.cost == "neyman":
            return costs.neyman(observed, expected, self.bin_variances(observed))
        terms = (costs.deviance if self.cost == "likelihood" else costs.pearson)(observed, expected)
        return terms if self.unit == 1 else (terms[0] / self.unit, terms[1] / self.unit, terms[2] / self.unit)

    def _main(self, variables: Variables, data: Array, barrier: float) -> jets.Number:
        expected, inner = self._predict(variables, data)
        terms, first, second = self._terms(data, expected.value)
        if barrier and self.cost != "neyman":
            height = np.where((data == 0) & (expected.value > 1e-100), expected.value, np.inf)
            terms = terms - barrier * np.log(np.where(height < np.inf, height, 1.0))
            first, second = first - barrier / height, second + barrier / height**2
        total = expected.total(terms, first, second, inner)
        return total + self._constants(data / self.unit) if self.cost == "likelihood" else total

    @np.errstate(all="ignore")
    def means(self, values: Array, observed: Array | None = None) -> Array:
        counts = self.observed if observed is None else observed
        return self._predict(self.variables(values[None]), counts[None])[0].value[0]

    def _expectation(self, values: Array) -> Array:
        means = self.means(values)
        if not (allowed := means >= -1e-14 * np.nanmax(np.append(means, 0))).all():
            index = int(allowed.argmin())
            raise ModelError(f"bin {self._bins[index]} expects {means[index]:g} at {self.parameters.named(values)}")
        return np.maximum(means, 0)

    def _refuse_weights(self) -> None:
        if self.variances is not None:
            raise UnsupportedError(UNEQUAL_WEIGHTS)

    def counts(self, values: Array, data: Array) -> tuple[Array, Array]:
        observed = data[: len(self._bins)]
        return observed / self.unit, self.means(values, observed) / self.unit

    def chi2(self, point: Point = None) -> float:
        """The chi-square of the bins; for the likelihood, that of Baker and Cousins."""
        return float(self._terms(self.observed, self.means(self.parameters.vector(point)))[0].sum())

    @property
    def ndf(self) -> int:
        """The bins that count, less the free parameters that have no constraint."""
        bins = np.count_nonzero(self.bin_variances(self.observed)) if self.cost == "neyman" else len(self._bins)
        return int(bins) - self.unconstrained

    @np.errstate(all="ignore")
    def _excess_from_weights(self, values: Array) -> Array | None:
        if self.variances is None or self.cost != "likelihood":
            return None
        variables = self.variables(values[None], range(len(values)))
        expected, inner = self._predict(variables, self.observed[None])
        ratios = np.where(expected.value > 0, expected.slopes[:, 0] / expected.value, 0.0)
        scores = ratios.T @ np.array([jet.gradient[0] for jet in inner]) / self.unit
        return scores.T * self.variances @ scores - 0.5 * self._main(variables, self.observed[None], 0.0).hessian[0]

    def _other_starts(self, stacked: tuple[Any, Array], starts: Array, lower: Array, upper: Array) -> Array:
        """Least squares allows negative expectations. Aim it ever higher above the data until none is left."""
        points, free = starts.copy(), np.arange(0)
        for lift in (0.0, 0.1, 1.0, 10.0) if self.cost != "neyman" else ():
            if not len(rows := np.flatnonzero(self._objective(points, stacked, free).value == np.inf)):
                break
            counts = np.maximum(stacked[0][rows], 0)
            raised = counts + 0.5 * self.unit + lift * counts.mean(axis=1, keepdims=True)
            squares = self.replace(cost="neyman", variances=None)
            points[rows] = squares._fit((raised, stacked[1][rows]), starts[rows], lower, upper, 1e-3, False).values
        defined = self._objective(points, stacked, free).value < np.inf
        return np.where(defined[:, None], points, super()._other_starts(stacked, starts, lower, upper))
