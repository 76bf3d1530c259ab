import copy
import json

import pytest

from tvmreg.tvms.choice import record_of


@pytest.fixture
def acme():
    """The profile of a vendor's fork: it has a kind, a tag and CPUs of its own, and lacks much."""
    profile = copy.deepcopy(record_of(27))
    kinds = profile["kinds"]
    del kinds["metal"], kinds["llvm"]["options"]["jit"]
    options = {"banks": {"type": "int", "default": 4}, "modes": {"type": "list[str]"}}
    kinds["acme_npu"] = {"device_type": 12, "keys": ["acme"], "options": options}
    kinds["cuda"]["options"]["cluster"] = {"type": "int"}
    kinds["cuda"]["options"]["max_num_threads"]["default"] = 512
    arm = {
        "cpus": ["generic", "cortex-a53", "acme-1"],
        "features": ["neon", "dotprod", "acme-mm"],
        "cpu_features": {"acme-1": ["neon", "dotprod"]},
        "implies": {"acme-mm": ["i8mm"]},
    }
    profile["llvm"] = {"version": "19", "backends": {"aarch64": arm, "acme32": {"bits": 32}}}
    profile["codegens"] = ["c", "acme_cuda", "llvm", "rocm"]
    profile["tags"] = {"acme/devkit": {"kind": "acme_npu", "banks": 8}}
    profile["pass_options"]["acme.tiles"] = "int"
    return profile


@pytest.fixture
def saved(acme, folder):
    """Saves the profile as it then is, and gives its path."""

    def save(name="acme.json"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(acme))
        return name

    return save
