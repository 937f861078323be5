"""Less work for LLVM. These are private hooks of numba: one that is gone costs time, and never changes a result.

numba optimises each kernel and generates its machine code, and does both again in every kernel that calls it.
"""

from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler

from hepinfer.jit.records import RecordType
from hepinfer.jit.views import View, refuse_negative_indices

UNNEEDED = ("InlineClosureLikes", "NopythonRewrites")  # passes for closures and for expressions of whole arrays


class _Whole(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._final_module.data_layout  # the passes over the whole module include these


class _Part(_Whole):
    """Code that is only ever linked into other code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None)


class Outer(compiler.Compiler):
    library: Any = _Whole

    def define_pipelines(self) -> Any:
        if any(isinstance(argument, RecordType | View) for argument in self.state.args):
            refuse_negative_indices(self.state.func_id.func)
        self.state.library = self.library(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        pipelines: Any = super().define_pipelines()
        for own in pipelines:
            own.passes[:] = [step for step in own.passes if step[0].__name__ not in UNNEEDED]
        return pipelines


class Inner(Outer):
    library = _Part
