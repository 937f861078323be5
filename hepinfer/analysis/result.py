"""The result of a whole analysis."""

from dataclasses import dataclass, field
from typing import Any, Self

import hepinfer
from hepinfer.errors import InputError, unknown
from hepinfer.results.codec import decode
from hepinfer.results.result import Result, format_value

_MOST_PRINTED = 10  # of the checks, and of the ranking


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class AnalysisResult(Result):
    """Each step's result is an item and an attribute: `result["limit"]` or `result.limit`."""

    name: str
    blinded: tuple[str, ...]
    checks: tuple[str, ...]
    pruned: tuple[str, ...]
    inputs: dict[str, str]  # with their checksums
    versions: dict[str, str]
    configuration: str
    folder: str
    files: tuple[str, ...]  # the outputs, from `folder`
    _results: dict[str, Result] = field(default_factory=dict)
    _model: Any = None

    @property
    def results(self) -> dict[str, Result]:
        return dict(self._results)

    @property
    def model(self) -> Any:
        """The fitted model, for further calls. A result file does not hold it."""
        return self._model

    def __getitem__(self, name: str) -> Any:
        if name not in self._results:
            raise InputError(unknown("result", name, self._results))
        return self._results[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._results:
            raise AttributeError(name)
        return self._results[name]

    @property
    def intervals(self) -> tuple[Any, ...]:
        return tuple(result for name, result in self._results.items() if name.startswith("interval "))

    def to_dict(self) -> dict[str, Any]:
        kinds = {name: type(result).__name__ for name, result in self._results.items()}
        return {name: result.to_dict() for name, result in self._results.items()} | super().to_dict() | {"kinds": kinds}

    @classmethod
    def from_dict(cls, plain: dict[str, Any]) -> Self:
        own = dict(plain)
        results = {name: getattr(hepinfer, kind).from_dict(own.pop(name)) for name, kind in own.pop("kinds").items()}
        return cls(**vars(decode(cls, own)) | {"_results": results})

    def _shown(self) -> list[Result]:
        return [result for name, result in self._results.items() if name not in ("prefit", "scan")]

    def __str__(self) -> str:
        """Per-bin parameters and the tail of the ranking are left to the report."""
        blocks = [format_value(self.name)]
        for result in self._shown():
            lines = str(result).splitlines()
            if isinstance(result, hepinfer.ImpactsResult):
                end = len(lines) - len(result.notes)
                del lines[end - len(result.ranking[_MOST_PRINTED:]) : end]
            elif isinstance(result, hepinfer.FitResult):
                lines = [line for line in lines if not line.startswith("  staterror_")]
            blocks.append("\n".join(lines))
        remarks = [f"Check: {check}" for check in self.checks[:_MOST_PRINTED]]
        remarks += [f"Check: and {len(more)} more" for more in [self.checks[_MOST_PRINTED:]] if more]
        remarks += [*(f"Note: {note}" for note in self.notes), f"The outputs are in {self.folder}"]
        return "\n\n".join([*blocks, "\n".join(map(format_value, remarks))])

    def rows(self) -> list[tuple[Any, ...]]:
        return [("check", check) for check in self.checks]

    def _repr_html_(self) -> str:
        return "".join(result._repr_html_() for result in self._shown()) + super()._repr_html_()
