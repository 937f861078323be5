"""Translation of C++ macros into Python on hepinfer.root. See docs/porting.md.

`listing`, `preprocess` and `syntax` read the macro. `translator` sends each node to a handler in the other modules,
which return a typed `Value` or write lines to the `Output`. `macro` runs this twice: the first pass finds out which
variables need a cell, and the second writes the code.
"""

from hepinfer.root.port.macro import Ported, port, translate

__all__ = ["Ported", "port", "translate"]
