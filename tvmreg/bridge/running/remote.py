"""A library on a device as a module of this machine's runtime.

Its bytecode and weights are loaded here, and each call of its code goes to the program of
running/servers/runtime_server.c. A message starts with its sort:

    CALL     name, count, values       from either side; the other may call before it answers
    RETURN   value                     to the device, after the content of each tensor that it sent
    ERROR    text                      from the device
    CHANGED  id, content               from the device, before any other message
    SIGNAL   name                      from the device, which then ends
    OVERRUN                            the same, after a write outside a tensor

A value is a TVMFFIAny. A tensor's rank, type, shape and content follow it, and a text's bytes.
An object of the runtime travels as a handle with an id.
"""

import ctypes
import struct
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from tvmreg.bridge.failures import describe_failure
from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.running import tensors
from tvmreg.processes import lines
from tvmreg.processes.lines import Line

PREFIX = "__tvm_ffi_"
EMBEDDED = f"{PREFIX}_library_bin"

_NONE, _INT, _BOOL, _FLOAT, _HANDLE, _DTYPE, _DEVICE, _TENSOR, _TEXT = range(9)
_ANY_BYTES = 16
_FUNCTION = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int32, ctypes.c_void_p
)


def is_function(symbol: str) -> bool:
    """Whether an exported symbol is a function that the runtime can call."""
    return symbol.startswith(PREFIX) and not symbol.startswith(f"{PREFIX}_library_")


class Remote:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._objects: dict[int, Any] = {}
        self._last_id = 0
        self._kept: list[object] = []

    def wait_until_loaded(self) -> None:
        self._line.wait_for_the_greeting()
        self._result()

    def module(self, names: Iterable[str], embedded: int | None) -> Any:
        """What `load_module` would give. `embedded` is the address of the library's packed data."""
        import tvm_ffi

        register = tvm_ffi.LIB.TVMFFIEnvModRegisterSystemLibSymbol
        for name in names:
            function = tvm_ffi.convert(partial(self._call_or_stop, name))
            entry = _FUNCTION(partial(_forward, function))
            self._kept.append(entry)
            register(f"{PREFIX}tvmreg_{name}".encode(), entry)
        if embedded:
            register(f"tvmreg_{EMBEDDED}".encode(), ctypes.c_void_p(embedded))
        return tvm_ffi.system_lib("tvmreg_")

    def _call_or_stop(self, name: str, *args: Any) -> Any:
        first = self._last_id
        try:
            self._line.write(
                lines.numbers(lines.CALL), lines.text(PREFIX + name), lines.numbers(len(args))
            )
            for value in args:
                self._put(value)
            return self._result()
        finally:
            for key in range(first + 1, self._last_id + 1):
                self._objects.pop(key, None)

    def _result(self) -> Any:
        self._line.write()
        while (sort := self._line.number()) != lines.RETURN:
            if sort == lines.CHANGED and tensors.is_tensor(
                tensor := self._objects.get(self._line.number())
            ):
                self._line.read_into(tensors.bytes_of(tensor).data)
            elif sort == lines.CALL:
                self._answer(self._line.text(), [self._get() for _ in range(self._line.number())])
            else:
                raise self._line.ended_by(sort)
        return self._get()[0]

    def _answer(self, name: str, values: Sequence[tuple[Any, bool]]) -> None:
        own: dict[str, Callable[..., Any]] = {"get item": _get_item, "set item": _set_item}
        try:
            function = own.get(name) or load_tvm().get_global_func(name)
            result = function(*(value for value, _ in values))
        except Exception as error:
            raise self._line.stopped("callback", f"{name}: {describe_failure(error)}") from error
        self._line.write(lines.numbers(lines.RETURN), flush=False)
        for value, is_copy in values:
            if is_copy:
                self._line.write(tensors.bytes_of(value).data, flush=False)
        # Only an item goes on to a kernel. Any other result is just stored.
        self._put(result, with_content=name == "get item")
        self._line.write()

    def _put(self, value: Any, with_content: bool = True) -> None:
        if value is None or isinstance(value, int):
            sort = _NONE if value is None else _BOOL if isinstance(value, bool) else _INT
            self._line.write(struct.pack("<iiq", sort, 0, value or 0), flush=False)
            return
        if isinstance(value, float):
            self._line.write(struct.pack("<iid", _FLOAT, 0, value), flush=False)
            return
        self._last_id += 1
        self._objects[self._last_id] = value
        is_sent = with_content and tensors.is_tensor(value)
        head = struct.pack("<iiq", _TENSOR if is_sent else _HANDLE, 0, self._last_id)
        self._line.write(head, flush=False)
        if is_sent:
            dtype, rank = value.dtype, len(value.shape)
            form = (rank, dtype.type_code, dtype.bits, dtype.lanes, *value.shape)
            head = struct.pack(f"<iBBH{rank}q", *form)
            self._line.write(head, tensors.bytes_of(value).data, flush=False)

    def _get(self) -> tuple[Any, bool]:
        """A value, and whether it is a copy of one of the device's tensors."""
        import tvm_ffi

        raw = self._line.read(_ANY_BYTES)
        sort, _, number = struct.unpack("<iiq", raw)
        if sort == _HANDLE:
            return self._objects.get(number), False
        if sort == _TEXT:
            return self._line.text(), False
        if sort == _TENSOR:
            rank, *dtype = struct.unpack("<iBBH", self._line.read(8))
            shape = struct.unpack(f"<{rank}q", self._line.read(8 * rank))
            tensor = load_tvm().runtime.empty(
                shape, tvm_ffi.dtype.from_dlpack_data_type(tuple(dtype))
            )
            self._line.read_into(tensors.bytes_of(tensor).data)
            return tensor, True
        if not _NONE <= sort <= _DEVICE:
            raise self._line.stopped(
                "callback", f"a value of TVM's type {sort} cannot be passed on"
            )
        return _value_at(ctypes.create_string_buffer(raw)), False


def _forward(function: Any, _: object, args: Any, count: int, result: Any) -> int:
    """Call a function of TVM's with values that lie in memory."""
    import tvm_ffi

    call = _FUNCTION(("TVMFFIFunctionCall", tvm_ffi.LIB))
    return int(call(function.__chandle__(), args, count, result))


def _value_at(address: object) -> Any:
    import tvm_ffi

    seen: list[Any] = []
    _forward(tvm_ffi.convert(seen.append), None, address, 1, ctypes.create_string_buffer(16))
    return seen[0]


def _get_item(items: ctypes.c_void_p, index: int) -> Any:
    """In compiled mode, the code keeps its registers and constants in lists of the runtime."""
    return _value_at((items.value or 0) + _ANY_BYTES * index)


def _set_item(items: ctypes.c_void_p, index: int, value: Any) -> None:
    import tvm_ffi

    ctypes.CDLL(None).TVMBackendAnyListResetItem(items, index)
    _forward(tvm_ffi.convert(lambda: value), None, None, 0, (items.value or 0) + _ANY_BYTES * index)
