"""Models of one measured number: a count, a Gaussian estimate, a fraction or a ratio."""

from hepinfer.models.small import measured as measured
