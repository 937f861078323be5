"""Probability densities for `unbinned` and `histogram`.

Each argument of a shape is a number, a `Parameter`, or a name or formula whose parameters the model declares.
"""

from hepinfer.models.shapes.composite import Extended, Product, Sum
from hepinfer.models.shapes.convolution import Convolution
from hepinfer.models.shapes.peaks import (
    BreitWigner,
    CrystalBall,
    DoubleCrystalBall,
    Gaussian,
    Landau,
    RelativisticBreitWigner,
    StudentT,
    Voigtian,
)
from hepinfer.models.shapes.shape import Shape
from hepinfer.models.shapes.spectra import (
    Argus,
    Bernstein,
    Chebyshev,
    Exponential,
    Function,
    Polynomial,
    PowerLaw,
    Template,
    Uniform,
)

__all__ = [
    "Argus", "Bernstein", "BreitWigner", "Chebyshev", "Convolution", "CrystalBall", "DoubleCrystalBall", "Exponential",
    "Extended", "Function", "Gaussian", "Landau", "Polynomial", "PowerLaw", "Product", "RelativisticBreitWigner",
    "Shape", "StudentT", "Sum", "Template", "Uniform", "Voigtian",
]  # fmt: skip
