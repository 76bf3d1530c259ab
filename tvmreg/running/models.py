"""A library's function as a Python callable on NumPy's arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tvmreg.artifacts.manifest import Manifest
from tvmreg.artifacts.reading import read_with_manifest
from tvmreg.base.data import Config
from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.input_faults import InputFault
from tvmreg.base.wording import counted, one_of, series, show
from tvmreg.bridge.failures import describe_failure
from tvmreg.bridge.interfaces import Interface
from tvmreg.bridge.running.libraries import Loaded
from tvmreg.catalog.catalog import Catalog
from tvmreg.devices import verdicts
from tvmreg.devices.code import code_in
from tvmreg.devices.device import read_device
from tvmreg.model.build_config import Artifact
from tvmreg.registry import default
from tvmreg.running.c_functions import CFunction

_MAIN = "main"
_MOST_THREADS = 1024


def load_model(path: str, threads: object) -> "LoadedModel":
    """For `Artifact.load`. The file is read again, since it may have been built anew."""
    catalog = default().catalog
    artifact, manifest = read_with_manifest(catalog, path)
    try:
        return _loaded(catalog, artifact, manifest, threads)
    except ConfigError as error:
        raise ConfigError(replace(finding, file=path) for finding in error.findings) from None


def _loaded(
    catalog: Catalog, artifact: Artifact, manifest: Manifest | None, threads: object
) -> "LoadedModel":
    path, build, code = artifact.path, artifact.build, code_in(catalog, artifact)
    if code.faults:
        raise ConfigError(code.faults)
    if threads is not None and not (isinstance(threads, int) and 0 < threads <= _MOST_THREADS):
        raise refusal(
            "bad-value", f"threads must be from 1 to {_MOST_THREADS}, not {show(threads)}"
        )
    if path.endswith((".tar", ".a")):
        raise refusal("does-not-run", "this is an archive, which must be linked first")
    name, device = _MAIN, (1, 0)
    if build and manifest:
        verdict = verdicts.compare(catalog, code, read_device(catalog, None, code.kinds()))
        if verdict.answer == "no":  # Loading it could end the process.
            raise ConfigError(verdict.findings)
        last = (code.host, *code.accelerators)[-1].target or build.host
        name = str(build.functions.get(_MAIN, {}).get("global_symbol", _MAIN))
        device = last.device_type, verdict.number
    interfaces = manifest.get("functions") if manifest else None
    if manifest and interfaces and "c_interface" in manifest:
        try:
            function = CFunction(path, manifest, threads)
        except (OSError, AttributeError, ImportError) as error:
            raise refusal("run-failed", f"it does not load: {error}") from None
        return LoadedModel(function, interfaces[manifest["c_interface"]["function"]])
    if manifest and not artifact.needs.tvm:
        raise refusal("run-failed", "its executor does not say how to call it")
    if interfaces is not None and name not in interfaces:
        if len(interfaces) != 1:
            hint = "Load it with tvm.runtime.load_module, and call its functions by name."
            raise refusal("run-failed", f"it has no Relax function {show(name)}", hint)
        (name,) = interfaces
    try:
        return LoadedModel(Loaded(path, name, *device, threads), (interfaces or {}).get(name))
    except ImportError as error:
        raise refusal("missing-tool", str(error)) from error
    except Exception as error:
        raise refusal("run-failed", f"TVM cannot load it: {describe_failure(error)}") from error


class LoadedModel:
    """Takes arrays by position or by name, and gives an array or a tuple of them."""

    def __init__(self, loaded: Loaded | CFunction, interface: Interface | None) -> None:
        self._loaded, self._interface = loaded, interface

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        """Raises ConfigError."""
        if self._interface:
            inputs, sizes = self._interface["inputs"], dict[str, tuple[int, str]]()
            given = _in_order([each["name"] for each in inputs], args, named)
            arguments = [_checked(*pair, sizes) for pair in zip(inputs, given, strict=True)]
        elif named:
            hint = "Pass them by position, or build it again."
            raise refusal("bad-input", "this library does not record its inputs' names", hint)
        else:
            arguments = list(map(np.asarray, args))
        try:
            return self._loaded.call(arguments)
        except ConfigError:
            raise
        except Exception as error:
            if str(error) in (fault.message for fault in InputFault):
                raise refusal("bad-input", str(error)) from error
            # The checks that the importer put in say it all, and TVM adds its own terms.
            own, mark, _ = str(error).partition(" match_cast error")
            is_ours = mark and "fails for these inputs" in own
            cause = own.rpartition(" : ")[2].rstrip(".") if is_ours else describe_failure(error)
            raise refusal("bad-input" if is_ours else "run-failed", cause) from error


def _in_order(names: Sequence[str], args: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
    if len(args) > len(names):
        message = f"the model takes {counted(len(names), 'input')}, not {len(args)}"
        raise refusal("bad-input", message, f"It has {show(names)}.")
    for name in named:
        if name not in names:
            raise refusal(
                "bad-input", f"the model has no input {show(name)}", one_of(name, names, "It")
            )
        if name in names[: len(args)]:
            raise refusal("bad-input", f"the input {show(name)} is given twice")
    if missing := [name for name in names[len(args) :] if name not in named]:
        raise refusal("bad-input", f"no array is given for {series(map(show, missing), 'and')}")
    return [*args, *(named[name] for name in names[len(args) :])]


def _checked(entry: Config, given: Any, sizes: dict[str, tuple[int, str]]) -> Any:
    """`sizes` has each open size that is settled, with the input that settled it."""
    name, shape = entry["name"], entry["shape"]
    if "kind" in entry:
        return tuple(given) if entry["kind"] == "shape" else given
    array = _typed(name, given, entry["dtype"])
    if shape is None:
        return array
    message = f"the shape {show(list(array.shape))} does not fit the input {show(name)}"
    hint = f"Its shape is [{', '.join(map(str, shape))}]"
    if len(shape) != array.ndim:
        raise refusal("bad-input", message, f"{hint}.")
    for wanted, size in zip(shape, array.shape, strict=True):
        known, source = (
            (wanted, "") if isinstance(wanted, int) else sizes.setdefault(wanted, (size, name))
        )
        if size != known:
            origin = f", and {wanted} is {known} in {show(source)}" if source else ""
            raise refusal("bad-input", message, f"{hint}{origin}.")
    return array


def _typed(name: str, given: Any, dtype: str | None) -> Any:
    """Python's own numbers and lists take the input's type, if it can hold them."""
    try:
        array = np.asarray(given)
        if dtype and not hasattr(given, "dtype"):
            is_whole = array.dtype.kind == "i" and "int" in dtype
            if is_whole or np.can_cast(array.dtype, dtype, "same_kind"):
                array = np.asarray(given, dtype)  # It raises for a number that does not fit.
    except Exception as error:  # Another library's tensor may raise anything.
        raise refusal("bad-input", f"the input {show(name)} is no array: {error}") from None
    if dtype and array.dtype.name != dtype:
        message = f"the input {show(name)} takes {dtype}, not {array.dtype.name}"
        raise refusal("bad-input", message, f'Pass it after astype("{dtype}").')
    return array.astype(array.dtype.newbyteorder("="), order="C", copy=False)
