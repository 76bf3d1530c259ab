"""Write the types of LLVM's own options, which cl-opt sets. It needs clang-22 and TVM.

clang's help names the types. It shows a list of texts like one text, so TVM is asked to set each.
"""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import tvm

from tvmreg.bridge.reflection.forked import ask_each

OUT = Path(__file__).parent.parent / "tvmreg/builtin/cpu/rules/data/llvm_options.json"

# The help's placeholders. An option with one of its own, such as <N>, is left out as unknown.
TYPES = {
    "": "bool",
    "int": "int",
    "uint": "uint",
    "string": "string",
    "filename": "string",
    "value": "other",
}


def survives_text(name: str) -> None:
    os.chdir(tempfile.mkdtemp())  # Some options name a file to write.
    a = tvm.te.placeholder((4,), name="a")
    kernel = tvm.te.create_prim_func([a, tvm.te.compute((4,), lambda i: a[i] + 1)])
    option = f"-{name}:string={'x' * 40}"
    tvm.tirx.build(kernel, target=tvm.target.Target({"kind": "llvm", "cl-opt": [option]}))


def main() -> None:
    command = ["clang-22", "-mllvm", "--help-list-hidden", "-fsyntax-only", "-xc", "/dev/null"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    found = re.findall(r"(?m)^  --?([\w.-]+)(?:=<(\w+)>)? +- ", printed)
    options = {name: TYPES[shown] for name, shown in found if shown in TYPES}
    texts = [name for name, type_ in options.items() if type_ == "string"]
    for name, answer in zip(texts, ask_each(survives_text, texts), strict=True):
        # An option may well refuse this text. Only damaged memory shows that it takes none.
        is_silent = answer.error == "it crashes" and not answer.log.strip()
        said = f"{answer.error} {answer.log}"
        if is_silent or re.search(r"Segfault|bad_alloc|length_error|free\(\)", said):
            options[name] = "other"
    rows = (
        f' "{type_}": {json.dumps(sorted(name for name in options if options[name] == type_))}'
        for type_ in dict.fromkeys(TYPES.values())
    )
    head = '{"generator": "scripts/generate_llvm_options.py", "types": {\n'
    OUT.write_text(head + ",\n".join(rows) + "\n}}\n")


if __name__ == "__main__":
    main()
