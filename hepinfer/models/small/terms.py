"""A small model as terms and constraints, for the combinations in which its closed forms are of no use."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from hepinfer import graph
from hepinfer.arrays import Array
from hepinfer.graph import Node, variable
from hepinfer.likelihood.constraints import Constraint, GaussianConstraint, PoissonConstraint
from hepinfer.likelihood.joint import Observations, Summands
from hepinfer.likelihood.points import OBSERVED, PREDICTED, Cost, PointTerm, poisson_cost, saturated
from hepinfer.models.small import measured


def likelihood_of(
    names: Sequence[str], laws: Sequence[Any], slots: Sequence[int], parts: Sequence[Any], signal: Any, data: Array
) -> Summands:
    """For each parameter in turn, `laws` and `data` hold a measurement and `slots` its place among the `parts`."""
    known: dict[Node, float] = {(strength := variable(("signal",))): float(signal)}
    factors = [variable(("part", slot)) for slot in range(3)]
    for slot in range(3):
        if slot in slots:
            factors[slot] = variable(names[slots.index(slot)])
        else:
            known[factors[slot]] = float(parts[slot])
    thetas = [factors[0] * strength * factors[2] + factors[1], *map(variable, names[1:])]
    terms, columns, constraints, measured_columns = [], [], {}, []
    for column, (name, law, theta) in enumerate(zip(names, laws, thetas, strict=True)):
        if column and (constraint := as_constraint(law, float(data[column]))):
            constraints[name] = constraint
            measured_columns.append(column)
            continue
        costs, given = costs_of(law, theta)
        for cost in costs:
            terms.append(term := PointTerm(cost, [name] if column else names, 1, given | known))
            term.measures = (name, repr(law.with_observed(data[column]))) if column else None
            columns.append(column)
    return Summands(terms, constraints, functools.partial(_observations, columns, measured_columns))


def _observations(columns: list[int], measured_columns: list[int], batch: Array) -> Observations:
    return Observations([batch[:, column : column + 1] for column in columns], batch[:, measured_columns])


def as_constraint(law: Any, observed: float) -> Constraint | None:
    if type(law) is measured.Gaussian:
        return GaussianConstraint(observed, float(law.sigma))
    return PoissonConstraint(observed, float(law.tau)) if type(law) is measured.Poisson else None


def costs_of(law: Any, theta: Node) -> tuple[list[Cost], dict[Node, float]]:
    """-ln L of one measurement of theta, and the values of the law's settings."""
    given = {variable(("setting", name)): float(getattr(law, name)) for name in law.settings}
    first, *others = given
    if isinstance(law, measured.Poisson):
        return [poisson_cost(theta * first, OBSERVED)], given
    if isinstance(law, measured.Binomial):  # two counts, conditioned on their total
        chance, rest = (theta / (1 + theta), 1 / (1 + theta)) if isinstance(law, measured.Ratio) else (theta, 1 - theta)
        passed, failed = poisson_cost(first * chance, OBSERVED), poisson_cost(first * rest, first - OBSERVED)
        return [passed, failed._replace(extra=-saturated(first))], given
    if isinstance(law, measured.StudentT):
        (dof,), norm = others, -float(law.log_likelihood(0.0, 0.0))
        spread = dof * first**2 + (PREDICTED - OBSERVED) ** 2
        loss = 0.5 * (dof + 1) * graph.log(spread / (dof * first**2)) + norm
        return [Cost(theta, loss, (dof + 1) / spread)], given
    is_log = isinstance(law, measured.LogNormal)
    predicted, observed = (graph.log(theta), graph.log(OBSERVED)) if is_log else (theta, OBSERVED)
    constant = graph.log(math.sqrt(2 * math.pi) * first * (OBSERVED if is_log else 1))
    return [Cost(predicted, 0.5 * ((PREDICTED - observed) / first) ** 2, constant=constant)], given
