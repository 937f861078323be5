"""What the models of a shape share, whether it is fitted to events or to a histogram."""

from hepinfer import expressions as ex
from hepinfer.arrays import Array
from hepinfer.models.parametric.mixture import Mixture
from hepinfer.models.parametric.peaks import Peak
from hepinfer.models.parametric.shape import Shape
from hepinfer.models.parametric.smooth import SmoothModel
from hepinfer.models.parametric.spectra import Function
from hepinfer.models.parametric.template_errors import template_refusal, template_spread


class ShapedModel(SmoothModel):
    shape: Shape
    mixture: Mixture
    _has_noisy_templates = False

    @property
    def peak_locations(self) -> set[str]:
        """The parameters that say where a peak is."""
        return {name for part in self.shape.walk() if isinstance(part, Peak) for name in ex.names(part.nodes[0])}

    @property
    def has_curve(self) -> bool:
        return any(isinstance(part, Function) for part in self.shape.walk())

    def _judge_templates(self) -> None:
        """If the templates are too imprecise to count as exact, offer only the fit."""
        refusal = template_refusal(self, self._summary(self.data))
        self._has_noisy_templates, self.profile_refusal = bool(refusal), self.profile_refusal or refusal
        self.notes += ("the errors include those of the templates' statistics",) * bool(refusal)

    def excess_information(self, values: Array) -> Array | None:
        excess = super().excess_information(values)
        if not self._has_noisy_templates:
            return excess
        return template_spread(self, values, self._summary(self.data)) + (0.0 if excess is None else excess)
