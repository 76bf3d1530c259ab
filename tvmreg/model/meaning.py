"""Targets and builds by what they mean, where a fingerprint goes by how they are spelt.

In doubt two spellings differ: to take two targets for one would drop the records of one of them.
"""

from tvmreg.base.data import Difference, Json, Table, differences, fingerprint
from tvmreg.llvm import Llvm, aliases
from tvmreg.llvm.view import flags_in
from tvmreg.model.build_config import BuildConfig, without_host
from tvmreg.model.target import Target

# TVM derives it from the triple's spelling: it is false for arm64.
_OF_THE_SPELLING = "feature.is_aarch64"


def meaning_of(target: Target) -> str:
    """A digest that all spellings of a target share. It is for comparing, and never stored."""
    return fingerprint(_table(target.export(), target.llvm))


def target_differences(old: Target, new: Target) -> list[Difference]:
    """The differences that matter, with their values as they are written."""
    return _differences(old.export(), new.export(), old.llvm)


def build_differences(old: BuildConfig, new: BuildConfig) -> list[Difference]:
    """Those of the main target and its host, by their paths in a target. Then all the others."""
    others = _differences(_beside_target(old), _beside_target(new), old.target.llvm)
    with_values = [each for each in others if not _is_of_empty_part(each)]
    return target_differences(old.target, new.target) + with_values


def _beside_target(build: BuildConfig) -> Table:
    export = build.export()
    del export["host"]
    # The main target leaves its place empty, so that the others keep their numbers.
    export["target"] = [
        {} if target is build.target else without_host(target).export() for target in build.targets
    ]
    return export


def _is_of_empty_part(difference: Difference) -> bool:
    """As when one build's `attrs` is empty. What the other has there is listed on its own."""
    steps, old, new = difference
    is_a_part = len(steps) == 1 or (len(steps) == 2 and steps[0] == "target")
    return is_a_part and not old and not new


def _differences(old: Table, new: Table, llvm: Llvm) -> list[Difference]:
    matter = {each.steps for each in differences(_table(old, llvm), _table(new, llvm))}
    return [each for each in differences(old, new) if each.steps in matter]


def _table(table: Table, llvm: Llvm) -> Table:
    """A copy of a table in an export, with each target in it in one spelling."""
    table = {key: _item(item, llvm) for key, item in table.items()}
    return _target(table, llvm) if "kind" in table and "keys" in table else table


def _item(item: Json, llvm: Llvm) -> Json:
    if isinstance(item, list):
        return [_item(each, llvm) for each in item]
    return _table(item, llvm) if isinstance(item, dict) else item


def _target(target: Table, llvm: Llvm) -> Table:
    triple, name = target.get("mtriple", ""), target.get("mcpu", "")
    if libs := _texts(target.get("libs")):
        target["libs"] = sorted(set(libs))
    # A plugin's kind may have options of these names with other types.
    if isinstance(triple, str) and isinstance(name, str):
        if mattr := _texts(target.get("mattr")):
            target["mattr"] = _flags(llvm, triple, name, flags_in(mattr))
        if llvm.triple(triple).architecture:
            target["mtriple"] = aliases.usual_triple(llvm.triple(triple))
            target.pop(_OF_THE_SPELLING, None)
        if name in aliases.CPUS:
            target["mcpu"] = aliases.CPUS[name]
    return {key: item for key, item in target.items() if item != []}


def _texts(item: Json) -> list[str]:
    """The items of a list of text, or none for any other value."""
    if isinstance(item, list) and all(isinstance(each, str) for each in item):
        return item
    return []


def _flags(llvm: Llvm, triple: str, name: str, flags: list[str]) -> list[str]:
    """Which flags there are always counts, since TVM looks for some by their text."""
    named = sorted(set(flags))
    if len({flag[0] for flag in flags}) <= 1:
        return named
    # Flags that switch on and off may undo each other, so what is on in the end counts too.
    cpu = llvm.cpu(triple, name, flags)
    if cpu is None or not cpu.is_known:
        return flags
    known = llvm.features(cpu.architecture.family)
    return [*named, *sorted(cpu.features)] if all(flag[1:] in known for flag in flags) else flags
