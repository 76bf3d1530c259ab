"""Rewriting the calls and imports of removed constructors, such as tvm.target.cuda()."""

import ast
import inspect
import re

import libcst as cst
from libcst import metadata

from tvmreg.base.findings import ConfigError
from tvmreg.base.wording import printable
from tvmreg.migration.constructors import CONSTRUCTORS, MODEL_IS_A_LABEL
from tvmreg.migration.converting import SpecConverter, source_of
from tvmreg.migration.edits import Edit
from tvmreg.migration.python_editor import Editor
from tvmreg.migration.python_module import PythonModule, PythonVariable, keyword_of
from tvmreg.migration.python_strings import AS_DICT, template_at
from tvmreg.migration.tvm_functions import TARGET

_CONSTRUCTOR = re.compile(rf"tvm\.target(?:\.target)?\.({'|'.join(CONSTRUCTORS)})")
_CALL_TARGET = "Call tvm.target.Target with a dict."


class ConstructorRewriter:
    def __init__(self, converter: SpecConverter, module: PythonModule, editor: Editor) -> None:
        self._converter = converter
        self._module = module
        self._editor = editor
        # The imported names of constructors, in calls that now say Target.
        self._renamed: set[cst.CSTNode] = set()
        self._target_names = [
            node for node in module.parent if isinstance(node, cst.Name) and node.value == "Target"
        ]
        self._is_target_free = all(map(self._is_tvms, self._target_names))

    def _is_tvms(self, name: cst.Name) -> bool:
        variable = self._module.variable(name)
        if variable is None:
            return not self._module.has_foreign_star() or self._is_label(name)
        return all(map(TARGET.fullmatch, self._module.meanings_of(variable)))

    def _is_label(self, name: cst.Name) -> bool:
        """Whether the name reads no variable, being an attribute, a keyword or in an import."""
        parent = self._module.parent[name]
        if isinstance(parent, cst.Attribute):
            return name is parent.attr
        if isinstance(parent, cst.Arg):
            return name is parent.keyword
        return isinstance(parent, cst.ImportAlias | cst.AsName)

    def visit(self, node: cst.Name | cst.Attribute) -> None:
        if isinstance(node, cst.Name) and self._is_label(node):
            return
        matches = filter(None, map(_CONSTRUCTOR.fullmatch, self._module.meanings(node)))
        name = min((found[1] for found in matches), default=None)
        parent = self._module.parent[node]
        if name is None or isinstance(parent, cst.AssignTarget):
            return
        if not isinstance(parent, cst.Call):
            self._editor.leave(node, f"tvm.target.{name} is gone", _CALL_TARGET)
        elif not self._can_say_target(node):
            message = f"tvm.target.{name} is gone, and this file has other uses for the names"
            self._editor.leave(parent, message, _CALL_TARGET)
        elif self._rewrite(parent, name):
            self._renamed.add(node)

    def _can_say_target(self, function: cst.Name | cst.Attribute) -> bool:
        if len(self._module.meanings(function)) > 1:
            return False
        if isinstance(function, cst.Attribute):
            return True
        variable = self._module.variable(function)
        if variable is None:
            return self._is_target_free and not self._module.has_foreign_star()
        is_imported = all(isinstance(binding, cst.ImportFrom) for binding in variable.bindings)
        return is_imported and self._can_import_target(variable.scope)

    def _can_import_target(self, scope: metadata.Scope) -> bool:
        # An import in a function would hide the module's Target from the lines above it.
        is_hiding = not isinstance(scope, metadata.GlobalScope) and "Target" in scope.parent
        return self._is_target_free and not is_hiding

    def _rewrite(self, call: cst.Call, name: str) -> bool:
        function = call.func
        if name == "create":
            word = function.attr if isinstance(function, cst.Attribute) else function
            return self._editor.replace(word, "Target")
        try:
            written = self._dict_for(call, name)
        except ConfigError as error:
            self._editor.leave_refused(call, error)
            return False
        except (ValueError, TypeError, AttributeError, IndexError) as error:
            message = f"tvm.target.{name} is gone, and {printable(str(error))}"
            self._editor.leave(call, message, AS_DICT)
            return False
        package = ""
        if isinstance(function, cst.Attribute):
            package = self._module.source(function.value) + "."
        return self._editor.replace(call, f"{package}Target({written})")

    def _dict_for(self, call: cst.Call, name: str) -> str:
        """Raises what the constructor did, and ValueError for arguments that cannot be known."""
        unknown = ValueError("its arguments are known only at run time")
        if any(argument.star for argument in call.args):
            raise unknown
        positional = [argument.value for argument in call.args if not argument.keyword]
        named = {str(keyword_of(a)): a.value for a in call.args if a.keyword}
        arguments = inspect.signature(CONSTRUCTORS[name]).bind(*positional, **named).arguments
        known, computed = {}, {}
        for parameter, value in arguments.items():
            try:
                known[parameter] = ast.literal_eval(f"({self._module.source(value)})")
            except (ValueError, TypeError):
                if parameter != "arch" and not (parameter == "model" and name in MODEL_IS_A_LABEL):
                    raise unknown from None
                computed[parameter] = value
        converted = self._converter.convert(str(CONSTRUCTORS[name](**known)), bool(computed))
        self._editor.warn_of_rules(call, converted)
        table = {key: value for key, value in converted.table.items() if key not in computed}
        entries = [source_of(table, '"')[1:-1]]
        for parameter in sorted(computed, key=lambda key: self._module.span(computed[key])):
            entries.append(self._entry(parameter, computed[parameter]))
        return "{" + ", ".join(entries) + "}"

    def _entry(self, key: str, value: cst.BaseExpression) -> str:
        source = self._module.source(value)
        if value.lpar or "\n" in source:
            source = f"({source})"
        template = template_at(self._module, value)
        if template and template.text.strip("\0"):
            return f'"{key}": {source}'
        if key == "model":
            return f'"model": str({source})'
        # The constructor left out an arch that was None or empty.
        if isinstance(value, cst.Name | cst.Attribute):
            return f'**({{"arch": {source}}} if {source} else {{}})'
        return f'**{{"arch": arch for arch in [{source}] if arch}}'

    def mend_import(self, statement: cst.ImportFrom) -> None:
        """Import Target in place of the constructors that nothing calls any more."""
        source = self._module.source_of_import(statement)
        if isinstance(statement.names, cst.ImportStar):
            return
        aliases = statement.names
        gone = [a for a in aliases if _CONSTRUCTOR.fullmatch(f"{source}.{a.evaluated_name}")]
        if not gone:
            return
        scope = self._module.scope(statement)
        before = [self._source_of_alias(alias) for alias in aliases]
        names = list(before)
        needs_target = False
        for alias in gone:
            variable = PythonVariable(scope, alias.evaluated_alias or alias.evaluated_name)
            are_renamed = [read in self._renamed for read in self._module.reads(variable)]
            needs_target |= any(are_renamed)
            if all(are_renamed):
                names.remove(self._source_of_alias(alias))
        if not names and not self._can_import_target(scope):
            self._editor.leave(statement, "these constructors are gone", "Delete the import.")
            return
        if (needs_target or not names) and "Target" not in names:
            names.append("Target")
        if names != before:
            start = self._module.span(aliases[0].name)[0]
            end = self._module.span(aliases[-1].asname or aliases[-1].name)[1]
            # Comments between the names must not get lost.
            comments = re.findall(r"[ \t]*#[^\r\n]*\s+", self._module.text[start:end])
            new = "".join(comments).lstrip() + ", ".join(names)
            self._editor.changes.edits.append(Edit(start, end, new))

    def _source_of_alias(self, alias: cst.ImportAlias) -> str:
        return " as ".join(filter(None, [alias.evaluated_name, alias.evaluated_alias]))
