"""A config on its way: read, validated and given its defaults. All sorts of value share this."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from tvmreg.base import guard
from tvmreg.base.data import Json, Unread, plain, refuse_wide, thaw, undotted
from tvmreg.base.findings import ConfigError, Finding, Report, refusal
from tvmreg.base.wording import fold, nearest, printable, sentences, show
from tvmreg.catalog.defs.definition import OptionsDef
from tvmreg.catalog.defs.options import Option
from tvmreg.catalog.entries import Entry
from tvmreg.catalog.unknown_names import unknown_option, with_advice
from tvmreg.model.target import FEATURE, Target
from tvmreg.model.value import Origin
from tvmreg.resolving.coercion import exact, read_value, repaired, split_words, without_curly_quotes
from tvmreg.resolving.context import Context
from tvmreg.resolving.old_flags import belongs_in_a_build, components_of, old_flags_in
from tvmreg.resolving.option_strings import Word
from tvmreg.resolving.specs import Given, Layer

DEFAULT = Origin("default")


class Draft:
    """A refused option leaves `config` for `refused`, so that the rest can still be judged."""

    def __init__(self, context: Context, entry: Entry[OptionsDef], report: Report) -> None:
        self.context = context
        self.entry = entry
        self.shape = entry.shape(context.release)
        self.report = report
        self.config: Unread = {self.shape.key: entry.name} if self.shape.key else {}
        self.origins: dict[str, Origin] = {}
        self.refused: set[str] = set()
        # The options whose values were not sound as written, and so need the schema.
        self.unjudged: set[str] = set()
        # For options that hold a target, each layer's spec: a later one may override in part.
        self.stacks: dict[str, list[Given]] = {}

    def refuse(self, key: str, findings: list[Finding]) -> None:
        origin = self.origins.get(key, DEFAULT)
        if len(self.stacks.get(key, ())) > 1:  # The mistake may be in any layer.
            origin = DEFAULT
        if origin.source == "tag" and (plugin := self.context.tags[origin.name].plugin):
            blame = f"The tag {origin.name} of {plugin} sets it."
            findings = [replace(f, hint=sentences(f.hint, blame)) for f in findings]
        self.report.findings += findings
        self.refused.add(key)
        self.config.pop(key, None)
        self.stacks.pop(key, None)

    def read(self, layer: Layer) -> None:
        if self.entry.role == "kind" and "feature" in layer.table:
            layer = Layer(self._with_dotted_features(layer.table), layer.origin)
        as_written = self.shape.as_written
        for written, value in layer.table.items():
            if written in as_written and as_written[written](value):
                self.config[written], self.origins[written] = value, layer.origin
                continue
            if self.shape.key and written == self.shape.key:
                continue
            key = written
            try:
                if option := self.shape.options.get(written) or self._option_meant(written, layer):
                    key = option.name
                    self._set(option, value, layer)
                elif self.shape.takes_features and key.startswith(FEATURE) and key != FEATURE:
                    value = value.text() if isinstance(value, Word) else value
                    if self.context.checks:
                        value = without_curly_quotes(value, (key,), self.report)
                    self.config[key] = plain(value, (key,))
                    self.origins[key] = layer.origin
                else:
                    self._pass_over(written, layer)
            except ConfigError as error:
                self.origins[key] = layer.origin
                self.refuse(key, [_at(key, finding) for finding in error.findings])

    def _with_dotted_features(self, table: Unread) -> Unread:
        flat: Unread = {}
        for keys, value in undotted(table, lambda name: name == "feature"):
            if (name := ".".join(keys)) in flat:
                self.report.error("repeated-key", (name,), f"{show(name)} is given twice")
            flat[name] = value
        return flat

    def _option_meant(self, written: str, layer: Layer) -> Option | None:
        option = self.shape.spellings.get(fold(written))
        if option is None:
            return None
        name, path = option.name, (written,)
        for other in layer.table:
            if other == written:
                break
            if self.shape.spellings.get(fold(other)) is option:
                name = other
        if name in layer.table:
            message = f"{show(written)} repeats {show(name)}"
            raise refusal("repeated-key", message, "Keep one.", path)
        if fold(written) == fold(name):
            return option if self.report.respelt("repaired-name", path, written, name) else None
        if isinstance(layer.table[written], Word):  # TVM itself took this, in its day.
            return option
        message = f"{show(written)} goes by the name {show(name)} here"
        hint = f"Write {show(name)}."
        return option if self.report.repair("renamed-option", path, message, hint) else None

    def _pass_over(self, key: str, layer: Layer) -> None:
        context, origin = self.context, layer.origin
        catalog, own = context.catalog, self.entry.options
        if self.entry.role == "kind" and old_flags_in(catalog, [key], own):
            flags = {flag: layer.table[flag] for flag in old_flags_in(catalog, layer.table, own)}
            if components_of(catalog, {key: flags[key]}):
                raise belongs_in_a_build(catalog, key, flags)
            return
        if origin.source == "tag" and key in self.entry.options:
            message = f"left out: {origin.name} sets it, but {context.tvm.name} lacks it"
            self.report.add("note", "tag-option-dropped", (key,), message)
            return
        self.refused.update(nearest(key, self.shape.options)[:1])
        error = unknown_option(catalog, self.entry, key, context.release)
        raise ConfigError([self._advised(key, layer.table[key], error.findings[0])])

    def _advised(self, key: str, written: object, finding: Finding) -> Finding:
        if self.entry.role != "kind":
            return finding
        return with_advice(self.context.catalog, self.entry.name, key, written, finding)

    def _set(self, option: Option, written: object, layer: Layer) -> None:
        name = option.name
        if option.type is Target and written is None:
            for table in (self.config, self.origins, self.stacks):
                table.pop(name, None)
            return
        repairs = self.context.report()
        if self.shape.tests[name](written) and not option.holds_words:
            value = list(written) if isinstance(written, list) else written
        else:
            value = self._as_its_type(option, written, layer, repairs)
            self.unjudged.add(name)
        if option.respell and self.context.checks:
            value = self._respelt(option, value, repairs)
        if len(repairs.findings) > 1:  # One finding, so that its hint spells the final value.
            self.report.respelt("repaired-value", (name,), written, value)
        else:
            self.report.findings += repairs.findings
        self.origins[name] = layer.origin
        if option.type is Target and (not option.is_list or isinstance(value, list)):
            self.stacks.setdefault(name, []).append((value, layer.origin))
        else:
            self.config[name] = value

    def _respelt(self, option: Option, value: object, repairs: Report) -> object:
        assert option.respell
        what = f"respelling {option.name}"
        meant = guard.call(self.entry.owner_of(option.name), what, option.respell, thaw(value))
        if meant is not None and (type(meant) is not type(value) or meant != value):
            value = repaired(option, value, plain(meant), repairs)
            _refuse_long_list(option, value)
            self.unjudged.add(option.name)
        return value

    def _as_its_type(self, option: Option, value: object, layer: Layer, repairs: Report) -> object:
        """Without the checks, only what TVM would refuse is repaired."""
        path = (option.name,)
        mends_text = self.context.checks and option.type is not Target
        if mends_text:
            value = without_curly_quotes(value, path, repairs)
        value = read_value(option, value, repairs)
        _refuse_long_list(option, value)
        if mends_text and repairs.findings:  # It may have been parted into items just now.
            value = without_curly_quotes(value, path, repairs)
        if mends_text and option.holds_words and isinstance(value, list):
            value = self._parted(option, value, layer, repairs)
            _refuse_long_list(option, value)
        return value

    def _parted(self, option: Option, items: list[object], layer: Layer, repairs: Report) -> object:
        """Items of several words are parted, but for those that resolving itself makes keys."""
        if split_words(items) == items:
            return items
        keys = [layer.table.get("device")]
        if self.entry.role == "kind":
            kind = self.context.catalog.kinds[self.entry.name].kind(self.context.release)
            keys += kind.default_keys
        return repaired(option, items, split_words(items, keys), repairs)

    def add_defaults(self) -> None:
        for option in self.shape.with_default:
            name = option.name
            if name in self.config or name in self.stacks or name in self.refused:
                continue
            try:
                value = self._made_default(option) if option.default_factory else option.default
            except ConfigError as error:
                self.refuse(name, error.findings)
                continue
            self.origins[name] = DEFAULT
            if option.type is Target:
                self.stacks[name] = [(value, DEFAULT)]
            else:
                self.config[name] = value

    def _made_default(self, option: Option) -> Json:
        def make() -> Json:
            assert option.default_factory
            return option.checked(plain(option.default_factory()))

        what = f"the default of {option.name}"
        return guard.call(self.entry.owner_of(option.name), what, make, path=(option.name,))

    def validate(self, keys: Iterable[str]) -> None:
        """Refuse each option that the schema or its own validator objects to.

        `keys` are those whose values are not yet known to meet the schema.
        """
        for finding in self.objections(self.config, keys):
            key = key_of(finding)
            if finding.code != "missing-option" or key not in self.refused:
                self.refuse(key, [self._advised(key, self.config.get(key), finding)])

    def objections(self, config: Mapping[str, object], keys: Iterable[str]) -> list[Finding]:
        shape = self.shape
        found: list[Finding] = []
        if not shape.is_sound(config, keys):
            found = shape.validator.errors(thaw(config))
        for option in shape.with_validator:
            name = option.name
            if name not in config or name in map(key_of, found):
                continue
            try:
                what = f"the validator of {name}"
                value = thaw(exact(option, config[name]))
                if objection := guard.call(
                    self.entry.owner_of(option.name), what, option.objection, value
                ):
                    message = printable(objection, 1000)
                    found.append(Finding("bad-value", "error", message, option.doc).at((name,)))
            except ConfigError as error:
                found.append(_at(name, error.findings[0]))
        return found


def _refuse_long_list(option: Option, value: object) -> None:
    if isinstance(value, list | dict) and option.type is not Target:
        refuse_wide(value, "items", (option.name,))


def _at(key: str, finding: Finding) -> Finding:
    return finding if finding.steps else finding.at((key,))


def key_of(finding: Finding) -> str:
    """The option that a finding on a table is about."""
    return str(finding.steps[0]) if finding.steps else ""
