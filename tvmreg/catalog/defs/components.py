"""Declarations of runtimes and executors."""

from tvmreg.catalog.defs.definition import OptionsDef


class ComponentDef(OptionsDef):
    """`flag_value` is what old target strings called it, as in `-runtime=c`, if not its name."""

    name_key = "name"

    def __init__(
        self,
        name: str,
        *,
        extends: bool = False,
        doc: str = "",
        since: str | None = None,
        until: str | None = None,
        flag_value: str | None = None,
    ) -> None:
        super().__init__(name, doc, since, until)
        self._extension = extends
        self.flag_value = flag_value

    @property
    def extends(self) -> bool:
        return self._extension


class RuntimeDef(ComponentDef):
    """Declares a runtime, or with `extends=True` adds options to another plugin's."""

    role = "runtime"


class ExecutorDef(ComponentDef):
    """Declares an executor, or with `extends=True` adds options to another plugin's."""

    role = "executor"
