"""From declarations to type trees, by WGSL's rules of layout."""

import re

from gpureduce.wesl._builtins import SCALAR_SIZES, SUFFIXES
from gpureduce.wesl._evaluator import Evaluator
from gpureduce.wesl._limits import MAX_TYPE_DEPTH, MAX_TYPE_SIZE
from gpureduce.wesl._resolver import Module, Resolver, Symbol
from gpureduce.wesl._syntax import Expression
from gpureduce.wesl._types import (
    Array,
    Atomic,
    Matrix,
    Member,
    Scalar,
    Struct,
    Type,
    Vector,
    open_array,
    round_up,
)

_VECTOR_OR_MATRIX = re.compile(r"(?:vec([234])|mat([234])x([234]))([fhiu]?)")


class Reflection(Evaluator):
    def __init__(self, resolver: Resolver) -> None:
        super().__init__(resolver)
        self._types: dict[Symbol, Type] = {}
        self._depths: dict[int, tuple[Type, int]] = {}

    def declared_type(self, symbol: Symbol) -> Type:
        """What a struct or alias is, what a variable holds, or what a function returns."""
        if symbol not in self._types:
            module, item = symbol
            written = item.type
            if written is None and item.value is not None and item.value.kind == "call":
                written = item.value.operands[0]
            with self.entering(symbol):
                if item.kind == "struct":
                    self._types[symbol] = self._struct(symbol)
                elif written is not None:
                    self._types[symbol] = self.type(module, written)
                else:
                    raise symbol.place.error(f"write the type of `{item.name}` to reflect it")
        return self._types[symbol]

    def type(self, module: Module, written: Expression) -> Type:
        place = module.place(written.start)
        if written.kind != "name":
            raise place.error("expected a type")
        symbol = self.resolver.resolve(module, written.words, written.start)
        if symbol is None:
            with self.nested(module, written.start):
                return self._built_in(module, written)
        if symbol.item.kind not in ("struct", "alias"):
            raise place.error(f"`{symbol.item.name}` is a `{symbol.item.kind}`, not a type")
        return self.declared_type(symbol)

    def _built_in(self, module: Module, written: Expression) -> Type:
        (name,), arguments, place = written.words, written.operands, module.place(written.start)
        if name in SCALAR_SIZES and not arguments:
            return Scalar(name)
        if name == "array":
            if len(arguments) not in (1, 2):
                raise place.error("write `array<element>` or `array<element, length>`")
            element = self.type(module, arguments[0])
            if open_array(element):
                raise place.error("an array's elements must have a fixed size")
            length = self.count(module, arguments[1]) if len(arguments) == 2 else None
            return self._checked(Array(element, length), [element], module, written.start)

        shape = _VECTOR_OR_MATRIX.fullmatch(name)
        if not shape and name != "atomic":
            raise place.error(f"`{name}` is not declared, or is not a type that a buffer can hold")
        if shape and shape[4] and not arguments:
            scalar: Type | None = Scalar(SUFFIXES[shape[4]])
        else:
            takes_one = len(arguments) == 1 and not (shape and shape[4])
            scalar = self.type(module, arguments[0]) if takes_one else None
        if not isinstance(scalar, Scalar):
            raise place.error(f"`{name}` needs one scalar type, as in `vec4<f32>` or `atomic<u32>`")
        if not shape:
            return Atomic(scalar)
        if shape[1]:
            return Vector(scalar, int(shape[1]))
        return Matrix(scalar, int(shape[2]), int(shape[3]))

    def _struct(self, symbol: Symbol) -> Type:
        module, item = symbol
        members: dict[str, Member] = {}
        end, struct_alignment = 0, 1
        fields = module.variant.fields(item)
        if not fields:
            raise symbol.place.error(f"struct `{item.name}` needs at least one member")
        for field in fields:
            type, place = self.type(module, field.type), module.place(field.type.start)
            if field.name in members:
                raise place.error(f"`{item.name}` has two members called `{field.name}`")
            if open_array(type) and (field is not fields[-1] or isinstance(type, Struct)):
                raise place.error("only an array that is the last member may lack a length")
            layout = {"size": type.size, "align": type.alignment}
            for name, start, _, arguments in field.attributes:
                if name in layout:
                    value = self.count(module, arguments[0]) if len(arguments) == 1 else 0
                    if value < layout[name] or (name == "align" and value.bit_count() != 1):
                        power = "a power of two, and " * (name == "align")
                        message = f"`@{name}` must be {power}at least {layout[name]} for this type"
                        raise module.place(start).error(message)
                    layout[name] = value
            offset = round_up(end, layout["align"])
            members[field.name] = Member(field.name, type, offset)
            end, struct_alignment = offset + layout["size"], max(struct_alignment, layout["align"])
        size = round_up(end, struct_alignment)
        struct = Struct(
            item.name, symbol.full_path, tuple(members.values()), struct_alignment, size
        )
        parts = [member.type for member in struct.members]
        return self._checked(struct, parts, module, item.name_start)

    def _checked(self, type: Type, parts: list[Type], module: Module, offset: int) -> Type:
        """Refuse what NumPy cannot describe, while its place is known."""
        depth = 1 + max(self._depths.get(id(part), (part, 0))[1] for part in parts)
        self._depths[id(type)] = type, depth
        if depth > MAX_TYPE_DEPTH:
            message = f"this type is nested deeper than the limit of {MAX_TYPE_DEPTH} levels"
            raise module.place(offset).error(message)
        if type.size > MAX_TYPE_SIZE:
            message = f"this type takes {type.size} bytes, past the limit of {MAX_TYPE_SIZE}"
            raise module.place(offset).error(message)
        return type
