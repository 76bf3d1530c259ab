"""What LLVM makes of a triple, a CPU and its features. docs/llvm.md describes these names.

A registry has one `Llvm`, which includes what its plugins add. `STOCK` has no additions.
"""

from tvmreg.llvm.triples import Architecture, Triple
from tvmreg.llvm.view import STOCK, Cpu, Llvm, flags_in

__all__ = ["STOCK", "Architecture", "Cpu", "Llvm", "Triple", "flags_in"]
