"""Declarations of target kinds and tags."""

import re
from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from typing import TYPE_CHECKING, Any, ClassVar, cast

from tvmreg.base.data import Config
from tvmreg.base.releases import Span
from tvmreg.catalog.defs.definition import Canonicalizer, Definition, OptionsDef, function
from tvmreg.catalog.defs.options import UNSET, Option, Traits
from tvmreg.model.target import Target

if TYPE_CHECKING:
    from typing_extensions import Self

Spec = str | Mapping[str, Any] | Target


class DeviceType(IntEnum):
    """DLPack's device numbers."""

    CPU = 1
    CUDA = 2
    CUDA_HOST = 3
    OPENCL = 4
    VULKAN = 7
    METAL = 8
    VPI = 9
    ROCM = 10
    ROCM_HOST = 11
    EXT_DEV = 12
    CUDA_MANAGED = 13
    ONE_API = 14
    WEBGPU = 15
    HEXAGON = 16
    MAIA = 17
    TRN = 18


# The devices that can run the code which launches kernels, as TVM sees it.
HOST_DEVICES = (DeviceType.CPU, DeviceType.HEXAGON)


_COMMON: list[tuple[str, object, Traits]] = [
    ("tag", str, {"doc": "Without kind, the tag to start from. Beside kind, only a label."}),
    ("keys", list[str], {"doc": "Labels that select schedules. They replace the kind's own."}),
    ("device", str, {"doc": "One more key, naming the device."}),
    ("model", str, {"doc": "A free label for the board or chip, kept in tuning records."}),
    ("libs", list[str], {"doc": "Outside libraries that operators may call."}),
    ("host", Target, {"doc": "The CPU target for the code that launches the kernels."}),
    ("from_device", int, {"doc": "The number of a local device to read unset options from."}),
    (
        "target_device_type",
        int,
        {"doc": "A DLPack device number to use for the kind's own.", "minimum": 1, "since": "0.11"},
    ),
]


def _common_options() -> dict[str, Option]:
    options = {name: Option(name, type_, UNSET, traits) for name, type_, traits in _COMMON}
    options["keys"].holds_words = options["libs"].holds_words = True
    return options


class TargetKindDef(OptionsDef):
    """Declares a target kind, or more options for a kind that another plugin owns.

    A definition owns its kind if it sets the device type, or if it starts from another kind with
    `like`. `stock=True` says that TVM itself has the kind in these releases, so it needs no
    lowering.
    """

    role = "kind"
    name_key = "kind"
    common_options: ClassVar = _common_options()

    def __init__(
        self,
        name: str,
        *,
        doc: str = "",
        since: str | None = None,
        until: str | None = None,
        stock: bool = False,
        like: str | None = None,
    ) -> None:
        super().__init__(name, doc, since, until)
        if like is not None and not (isinstance(like, str) and like):
            raise ValueError(f"kind {name}: like must be the name of a kind, but is {like!r}")
        self.like = like
        self.stock = stock
        self.device_type: int | None = None
        self.default_keys: dict[int, tuple[str, ...]] = {}
        self.lowering: Callable[[Config], Spec] | None = None

    @property
    def extends(self) -> bool:
        return self.device_type is None and self.like is None

    def set_default_device_type(self, device_type: int) -> "Self":
        """Set the DLPack device number, and so own the kind."""
        if isinstance(device_type, bool) or not isinstance(device_type, int) or device_type < 1:
            raise ValueError(f"a device type is a positive int, but {device_type!r} is not")
        self.device_type = int(device_type)
        return self

    def set_default_keys(self, keys: Iterable[str], *, since: str | None = None) -> "Self":
        """Set the keys of a target that gives none, for all releases or from one on."""
        listed = tuple(keys)
        if isinstance(keys, str) or not all(isinstance(key, str) for key in listed):
            raise ValueError(f"default keys are a list of str, but {keys!r} is not")
        self.default_keys[Span.declared(since, None).since] = listed
        return self

    def set_target_canonicalizer(
        self, canonicalizer: Canonicalizer, *, since: str | None = None
    ) -> "Self":
        """TVM's name for `set_canonicalizer`."""
        return self.set_canonicalizer(canonicalizer, since=since)

    def set_attr(self, name: str, value: Any) -> "Self":
        """Attach a value to the kind itself, such as `is_external_codegen`."""
        if not isinstance(name, str) or name in self.attrs:
            raise ValueError(f"kind {self.name}: {name!r} is no text, or is set already")
        self.attrs[name] = value
        return self

    def set_lowering(self, lowering: Callable[[Config], Spec]) -> "Self":
        """Set the function from a canonical config to a spec of a kind that stock TVM has."""
        self.lowering = function(lowering, "a lowering")
        return self


class TagDef(Definition):
    """Gives a name to a target spec, which may itself start from a tag."""

    role = "tag"
    name_pattern = re.compile(r"\w[\w.,+/:@()-]*")

    def __init__(self, name: str, config: Spec, *, doc: str = "") -> None:
        super().__init__(name, doc)
        if not isinstance(config, dict | str | Mapping | Target):
            raise ValueError(f"tag {name}: the config must be a target spec, but is {config!r}")
        self.config = config if isinstance(config, str | Target) else dict(config)


class HintDef(Definition):
    """Declares advice for a kind or a tag that does not exist, or with `kind` for an option.

    The name may hold the wildcard `*`. For an option, `text` may be a function that gets the
    written value and returns the advice or None. The function is also called when a known option
    refuses a value.
    """

    role = "hint"
    name_pattern = re.compile(r"\S+")

    def __init__(
        self, name: str, text: str | Callable[[Any], str | None], *, kind: str | None = None
    ) -> None:
        if callable(text) and not kind:
            raise ValueError(f"hint {name}: only a hint with a kind can be a function")
        self.advise = text if callable(text) else None
        super().__init__(name, "" if self.advise else cast(str, text))
        self.kind = kind
