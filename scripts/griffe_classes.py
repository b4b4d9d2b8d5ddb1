"""A Griffe extension that shows each public class in the reference as a user meets it.

Griffe reads only source text. So it sees neither the `__init__` that attrs generates, nor the
keywords of `reduce`, nor that the members of a private base class belong in the reference.
"""

import inspect
from typing import Any

import attrs
import griffe


class PublicClasses(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        modules = pkg, *(each for each in pkg.modules.values() if not each.is_private)
        exported = (module[name] for module in modules for name in module.exports or ())
        targets = (each.final_target if each.is_alias else each for each in exported)
        public = {each.path: each for each in targets if each.is_class}
        pkg["reduce"].final_target.parameters = _parameters_of(
            griffe.dynamic_import("gpureduce.reduce")
        )
        for cls in public.values():
            _adopt_inherited_members(cls, public)
            # Only a decorator generates methods. Importing the other classes could need an extra.
            if cls.decorators and attrs.has(real := griffe.dynamic_import(cls.path)):
                _show_fields_as_parameters(cls, real)


def _adopt_inherited_members(cls: griffe.Class, public: dict[str, griffe.Class]) -> None:
    """Adds the documented members of private bases, unless a public base already shows them."""
    shown = {name for base in cls.mro() if base.path in public for name in base.all_members}
    for name, member in cls.inherited_members.items():
        if name not in shown and member.docstring:
            cls.set_member(name, griffe.Alias(name, member.final_target, parent=cls))


def _parameters_of(function: Any) -> griffe.Parameters:
    parameters = [
        griffe.Parameter(
            each.name,
            annotation=None if each.annotation is each.empty else _text_of(each.annotation),
            kind=griffe.ParameterKind[each.kind.name.lower()],
            default=_default_text(each.default),
        )
        for each in inspect.signature(function).parameters.values()
    ]
    return griffe.Parameters(*parameters)


def _show_fields_as_parameters(cls: griffe.Class, real: type) -> None:
    cls.set_member(
        "__init__", griffe.Function("__init__", parameters=_parameters_of(real.__init__))
    )
    for field in attrs.fields(real):
        if field.name in cls.members and not cls[field.name].docstring:
            cls.del_member(field.name)


def _default_text(default: Any) -> str | None:
    """attrs marks a default that it computes from other fields as `NOTHING`."""
    if default is inspect.Parameter.empty:
        return None
    return "..." if default is attrs.NOTHING else repr(default)


def _text_of(annotation: Any) -> str:
    return annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
