"""What a test-statistic plugin provides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hepinfer.arrays import Array
from hepinfer.hooks.registry import lookup
from hepinfer.toys.outcomes import Outcomes


@dataclass(frozen=True)
class TestStatistic:
    """A function of outcomes that is larger for those less like the tested value, and what is known of its law.

    A plugin may offer the bare function, which then runs with exact sums and toys. `deviate(q, q_asimov)` adds the
    asymptotic formulae: it maps the statistic to a variable that is a unit Gaussian under the tested value, given
    -2 ln λ on background-only Asimov data. With `two_sided` it is that variable's magnitude.
    """

    __test__ = False  # not a pytest class

    compute: Callable[[Outcomes], Array]
    deviate: Callable[[float, float], float] | None = None
    two_sided: bool = False

    def __call__(self, outcomes: Outcomes) -> Array:
        return self.compute(outcomes)


def find_statistic(name: Any) -> TestStatistic:
    found = lookup("test statistic", name)
    return found if isinstance(found, TestStatistic) else TestStatistic(found)
