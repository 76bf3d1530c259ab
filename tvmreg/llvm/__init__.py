"""What LLVM makes of a triple, a CPU and its features, from packaged tables.

`registry.llvm`, `target.llvm` and a rule's `context.llvm` each give an `Llvm` that includes what
plugins add. `STOCK` has no additions. For one target's CPU, use `target.cpu`.
"""

from tvmreg.llvm.triples import Architecture, Triple
from tvmreg.llvm.view import STOCK, Cpu, Llvm, flags_in

__all__ = ["STOCK", "Architecture", "Cpu", "Llvm", "Triple", "flags_in"]
