"""The reference: a model as it is written, with a kernel for each operator."""

from typing import Any

from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.parts import part
from tvmreg.codegen.reference import local, probes
from tvmreg.codegen.reference.local import Reference


def plain(mod: Any) -> Reference:
    """It has a probe after each value that `probes.named` has named."""
    relax = part("relax")
    with load_tvm().transform.PassContext(), local.target():
        if local.relax_functions(mod):
            mod = relax.backend.DispatchSortScan()(relax.backend.DispatchSampling()(mod))
            mod, _ = probes.probed(relax.transform.LegalizeOps()(mod))
            mod = relax.get_pipeline("default_build")(mod)
    return local.compiled(mod)
