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

    `since` and `until` are the first and the last TVM release that have the kind, such as "0.19".
    `stock=True` says that TVM itself has it in these releases, so it needs no lowering. The methods
    return the definition, so calls can be chained.

    A definition owns its kind if it sets the device type, or if it starts from another kind with
    `like`. It then has that kind's device type, keys, options, attributes, releases,
    canonicalizers, rules, hints, toolchains, functions and detector, with what other plugins add to
    them. The order in which plugins load does not matter.

    - To change a default, declare the option again with the same type. Its other traits stay.
    - The new kind's own device type, keys, attributes and detector replace the other's. Its
      canonicalizer runs after the other's, and its releases can only be fewer.
    - It lowers to the other kind with the same values, unless it sets a lowering or is `stock`.
    - If nobody owns the other kind, or kinds are like each other in a circle, the plugin fails.

    A definition with neither a device type nor `like` extends another plugin's kind. Installing it
    must not change any existing config, so it may not give defaults, keys, releases, a lowering,
    `is_external_codegen` or `RelayToTIR`. Its canonicalizer runs after the owner's, and only when
    one of its own options is set.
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
        """Attach a value to the kind itself, such as `is_external_codegen`.

        The attribute `RelayToTIR` takes a function from a module to a module. `BuildConfig.apply`
        runs it on a copy of the module, with the target as `tvm.target.Target.current()`.
        """
        if not isinstance(name, str) or name in self.attrs:
            raise ValueError(f"kind {self.name}: {name!r} is no text, or is set already")
        self.attrs[name] = value
        return self

    def set_lowering(self, lowering: Callable[[Config], Spec]) -> "Self":
        """Set the function from a canonical config to a spec of a kind that stock TVM has.

        The rules also check the lowered target, and report on the user's own option. To find that
        option, tvmreg calls the function again without it, so it must have no side effects. A
        repair reaches the user's option only if the function passes its value on unchanged. If the
        function raises ValueError or its own values are wrong, the target still resolves, and the
        error comes from `lower()`.
        """
        self.lowering = function(lowering, "a lowering")
        return self


class TagDef(Definition):
    """Gives a name to the target spec `config`, which may itself start from a tag.

    A tag cannot have the name of a kind. `build` holds defaults for the other keys of a build whose
    target starts from the tag, such as its executor, its pools or its linker. The user's keys win.
    A user who chooses an executor that is not standalone also drops the tag's runtime and pools.
    """

    role = "tag"
    name_pattern = re.compile(r"\w[\w.,+/:@()-]*")

    def __init__(
        self, name: str, config: Spec, *, build: Mapping[str, Any] | None = None, doc: str = ""
    ) -> None:
        super().__init__(name, doc)
        if not isinstance(build, Mapping | None):
            raise ValueError(f"tag {name}: build must be a table, but is {build!r}")
        self.build = dict(build or {})
        if own := self.build.keys() & {"target", "host", "tvm", "extends", "ignore"}:
            raise ValueError(f"tag {name}: build cannot hold {min(own)}")
        if not isinstance(config, dict | str | Mapping | Target):
            raise ValueError(f"tag {name}: the config must be a target spec, but is {config!r}")
        self.config = config if isinstance(config, str | Target) else dict(config)


class HintDef(Definition):
    """Declares advice for a kind or a tag that does not exist, or with `kind` for an option.

    The name may hold the wildcard `*`. For an option, `text` may be a function that gets the
    written value and returns the advice or None. The function is also called when a known option
    refuses a value.

    For example, `HintDef("acme*", "Use acme_npu.")` answers any unknown kind or tag that starts
    with `acme`.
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
