"""What the methods on a likelihood need first: that it is one."""

from hepinfer.errors import UnsupportedError
from hepinfer.models.model import Model


def require_likelihood(model: Model) -> None:
    """Refuse a model whose fit minimises something else, such as a weighted sum."""
    if reason := model.profile_refusal or model.likelihood_refusal:
        raise UnsupportedError(reason)
