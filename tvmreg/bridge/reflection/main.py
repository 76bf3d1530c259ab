"""The child process of `tvmreg learn`. It reads a question file, and writes an answer file."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from importlib import import_module
from typing import Any

from .finding import find_tvm, has_relay, registry_of
from .forked import ask
from .llvm import LlvmSurvey
from .targets import Targets, plain

_CODEGEN = "target.build."


def reflect(tvm: Any, known_llvm: dict[str, Any]) -> dict[str, Any]:
    """Types are in TVM's own words. `gaps` says what could not be learned."""
    gaps: list[str] = []
    targets = Targets(tvm, gaps)
    tags = targets.tags()
    kinds = targets.kinds(tags)
    functions = registry_of(tvm).list_global_func_names()
    options = ask(lambda: plain(tvm.transform.PassContext.list_configs())).value
    return {
        "version": str(getattr(tvm, "__version__", "")),
        "has_relay": has_relay(tvm),
        "takes_feature_keys": targets.takes_feature_keys("c" if "c" in kinds else min(kinds)),
        "kinds": kinds,
        "tags": tags,
        "codegens": sorted(n[len(_CODEGEN) :] for n in functions if n.startswith(_CODEGEN)),
        "llvm": LlvmSurvey(tvm, known_llvm, gaps).facts(),
        "runtimes": targets.components("Runtime"),
        "executors": targets.components("Executor"),
        "pass_options": options and {name: facts["type"] for name, facts in options.items()},
        "pipelines": ask(_pipelines, tvm).value or [],
        "gaps": gaps,
    }


def _pipelines(tvm: Any) -> list[str]:
    return sorted(import_module(f"{tvm.__name__}.relax.pipeline").PIPELINE_MAP)


def main(question_file: str, answer_file: str) -> None:
    with suppress(ImportError):  # A crash that is expected must leave no core file.
        resource = import_module("resource")
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with open(question_file, encoding="utf-8") as file:
        question = json.load(file)
    step = "importing TVM"
    try:
        tvm = find_tvm(question["module"])
        step = "asking TVM"
        answer = reflect(tvm, question["llvm"])
    except Exception as error:
        answer = {"error": f"{step} fails with {type(error).__name__}: {error}"}
    with open(answer_file, "w", encoding="ascii") as file:
        json.dump(answer, file)
    os._exit(0)  # Some builds crash while they are unloaded.
