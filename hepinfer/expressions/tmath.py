"""ROOT's special functions, over numpy arrays."""

from collections.abc import Callable
from typing import Any

# "Gaus" is called as TMath::Gaus. A key with "::" is a full name, such as "ROOT::Math::crystalball_function".
TMATH: dict[str, Callable[..., Any]] = {}
