"""Numbers that carry their first and second derivatives by the free parameters."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hepinfer.arrays import Array


class Jet:
    """Arrays of shape (T,), (T, F) and (T, F, F). What depends on no free parameter stays a plain number or array."""

    __slots__ = ("gradient", "hessian", "value")
    __array_ufunc__ = None  # so that array * jet comes here

    def __init__(self, value: Array, gradient: Array, hessian: Array) -> None:
        self.value, self.gradient, self.hessian = value, gradient, hessian

    def __add__(self, other: Any) -> "Jet":
        if isinstance(other, Jet):
            return Jet(self.value + other.value, self.gradient + other.gradient, self.hessian + other.hessian)
        return Jet(self.value + other, self.gradient, self.hessian)

    def __mul__(self, other: Any) -> "Jet":
        if not isinstance(other, Jet):
            factor = np.asarray(other)[..., None]
            return Jet(self.value * other, self.gradient * factor, self.hessian * factor[..., None])
        a, b = self.value[:, None], other.value[:, None]
        cross = self.gradient[:, :, None] * other.gradient[:, None]
        hessian = self.hessian * b[:, None] + other.hessian * a[:, None] + cross + cross.mT
        return Jet(self.value * other.value, self.gradient * b + other.gradient * a, hessian)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Jet":
        return self * -1.0

    def __sub__(self, other: Any) -> "Jet":
        return self + -other

    def __rsub__(self, other: Any) -> "Jet":
        return -self + other

    def __truediv__(self, other: Any) -> "Jet":
        return self * (1 / other)

    def __rtruediv__(self, other: Any) -> "Jet":
        inverse = 1 / self.value
        return self.through(other * inverse, -other * inverse**2, 2 * other * inverse**3)

    def through(self, value: Array, slope: Array, curvature: Array) -> "Jet":
        """A function of this number, given that function's value and derivatives."""
        outer = (curvature[:, None] * self.gradient)[:, :, None] * self.gradient[:, None]
        return Jet(value, slope[:, None] * self.gradient, slope[:, None, None] * self.hessian + outer)


class Variable(Jet):
    """A free parameter itself, the `index`-th."""

    __slots__ = ("index",)

    def __init__(self, value: Array, gradient: Array, hessian: Array, index: int) -> None:
        self.value, self.gradient, self.hessian, self.index = value, gradient, hessian, index


Number = Any  # a Jet, an array of shape (T,) or a float


def plain(number: Number) -> Any:
    return number.value if isinstance(number, Jet) else number


def through(number: Number, value: Array, slope: Array, curvature: Array) -> Number:
    return number.through(value, slope, curvature) if isinstance(number, Jet) else value


def log(number: Number) -> Number:
    value = plain(number)
    return through(number, np.log(value), 1 / value, -1 / value**2)


def compose(value: Array, gradient: Array, hessian: Array, inner: Sequence[Jet]) -> Number:
    """The chain rule, for a function whose derivatives by the numbers `inner` are given."""
    if not inner:
        return value
    indices, size = [getattr(jet, "index", -1) for jet in inner], inner[0].gradient.shape[1]
    if sorted(indices) == list(range(size)):  # each parameter once
        if indices == list(range(size)):
            return Jet(value, gradient, hessian)
        order = np.array(indices).argsort()
        return Jet(value, gradient[:, order], hessian[:, order[:, None], order])
    jacobian = np.array([jet.gradient for jet in inner]).transpose(1, 0, 2)
    total = jacobian.mT @ hessian @ jacobian
    for k, jet in enumerate(inner):
        if indices[k] < 0:
            total += gradient[:, k, None, None] * jet.hessian
    return Jet(value, (gradient[:, None] @ jacobian)[:, 0], total)


class Expansion(NamedTuple):
    """A function of k numbers at n places. Its second derivatives are only ever needed summed over the places."""

    value: Array  # (T, n)
    slopes: Array  # (k, T, n)
    curvature: Callable[[Array], Array]  # from weights (T, n) to the weighted sum (T, k, k)

    @classmethod
    def linear(cls, value: Array, slopes: Array | None = None) -> "Expansion":
        """Without second derivatives, and by default without any."""
        found = np.empty((0, *value.shape)) if slopes is None else slopes
        return cls(value, found, lambda weights: np.zeros((len(value), len(found), len(found))))

    def exp(self) -> "Expansion":
        value = np.exp(self.value)
        slopes = self.slopes * value
        return Expansion(value, slopes, lambda w: gram(slopes * w, self.slopes) + self.curvature(w * value))

    def times(self, other: "Expansion") -> "Expansion":
        """The product, as a function of the numbers of both."""
        k, slopes = len(self.slopes), np.concatenate([self.slopes * other.value, other.slopes * self.value])

        def curvature(weights: Array) -> Array:
            total = np.empty((len(weights), len(slopes), len(slopes)))
            total[:, :k, :k] = self.curvature(weights * other.value)
            total[:, k:, k:] = other.curvature(weights * self.value)
            total[:, :k, k:] = gram(self.slopes * weights, other.slopes)
            total[:, k:, :k] = total[:, :k, k:].mT
            return total

        return Expansion(self.value * other.value, slopes, curvature)

    def total(self, terms: Array, first: Array, second: Array | None, inner: Sequence[Jet]) -> Number:
        """The sum over the places of a function of the value, given its `terms` and their two derivatives."""
        value = terms.sum(axis=-1)
        if not inner:
            return value
        hessian = self.curvature(first)
        if second is not None:
            hessian = hessian + gram(self.slopes * second, self.slopes)
        return compose(value, sums(self.slopes, first), hessian, inner)

    def weighted(self, weights: Array, inner: Sequence[Jet]) -> Number:
        """The sum over the places with the same weights for every point."""
        return self.total(self.value * weights, np.broadcast_to(weights, self.value.shape), None, inner)


def sums(rows: Array, weights: Array) -> Array:
    """From (k, T, n) and (T, n) to (T, k)."""
    return (rows.transpose(1, 0, 2) @ weights[..., None])[..., 0]


def gram(left: Array, right: Array) -> Array:
    """From (k, T, n) and (m, T, n) to (T, k, m)."""
    return left.transpose(1, 0, 2) @ right.transpose(1, 2, 0)
