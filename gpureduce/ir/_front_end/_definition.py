"""What a function's text alone decides: whether its syntax is supported, and what it captures."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from attrs import field, frozen

from gpureduce.ir._front_end._source import FunctionNode, SourceLines

MAX_DEPTH = 100

_SUPPORTED = (
    *(ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Return, ast.Expr, ast.Pass),
    *(ast.If, ast.While, ast.For, ast.Break, ast.Continue),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call),
    *(ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Slice, ast.Starred),
    *(ast.Tuple, ast.List, ast.GeneratorExp, ast.ListComp),
)

_NESTED = "Functions cannot be defined inside GPU functions. Define it outside, and call it"
_NO_EXCEPTIONS = "GPU functions have no exceptions. Test with `if` instead"
_NO_WRITES = "GPU functions cannot assign to variables outside themselves. Return the value"
_NO_IMPORTS = "GPU functions cannot import. Import at the top of the file"
_REASONS: dict[type, str] = {
    **dict.fromkeys((ast.Lambda, ast.FunctionDef, ast.AsyncFunctionDef), _NESTED),
    **dict.fromkeys((ast.Try, ast.Raise, ast.Assert), _NO_EXCEPTIONS),
    **dict.fromkeys((ast.Global, ast.Nonlocal), _NO_WRITES),
    **dict.fromkeys((ast.Import, ast.ImportFrom), _NO_IMPORTS),
    ast.NamedExpr: "`:=` is not supported in GPU functions. Assign in a statement of its own",
    ast.Match: "`match` is not supported in GPU functions. Use `if` and `elif`",
    ast.Set: "Sets are not supported in GPU functions. Use a tuple",
    ast.Dict: "Dictionaries are not supported in GPU functions. Use a named tuple",
}


@frozen
class Reference:
    """A name from outside the function, with the attributes and constant indices that follow."""

    name: str
    steps: tuple[ast.Attribute | ast.Subscript, ...]
    node: ast.expr


@frozen
class Definition:
    """A function whose syntax is supported. `outside` maps a node to its index in `references`."""

    parameters: tuple[str, ...]
    positional: int
    code: str
    name: str = field(eq=False)
    node: FunctionNode = field(eq=False, repr=False)
    body: list[ast.stmt] = field(eq=False, repr=False)
    source: SourceLines = field(eq=False, repr=False)
    references: tuple[Reference, ...] = field(eq=False, repr=False)
    outside: dict[ast.expr, int] = field(eq=False, repr=False)


def define(node: FunctionNode, source: SourceLines, bound: int = 0) -> Definition:
    """Check a function. Its first `bound` parameters, such as `self`, count as outside names."""
    arguments = node.args
    if starred := arguments.vararg or arguments.kwarg:
        raise source.error(starred, "GPU functions cannot take *args or **kwargs. Name each one")
    positional = [each.arg for each in (*arguments.posonlyargs, *arguments.args)][bound:]
    parameters = (*positional, *(each.arg for each in arguments.kwonlyargs))

    body: list[ast.stmt]
    if isinstance(node, ast.Lambda):
        name, body = "<lambda>", [ast.copy_location(ast.Return(node.body), node.body)]
    else:
        name, body = node.name, node.body[ast.get_docstring(node) is not None :]
    scan = _Scan(source)
    local_names = {*parameters, *assigned_names(body)}
    for statement in body:
        scan.visit(statement, local_names, 0)
    code = "\n".join(map(ast.dump, body))
    outside = {reference.node: number for number, reference in enumerate(scan.references)}
    references = tuple(scan.references)
    return Definition(
        parameters, len(positional), code, name, node, body, source, references, outside
    )


def assigned_names(nodes: Iterable[ast.AST]) -> list[str]:
    """The names that statements or targets assign to, in a stable order."""
    names: dict[str, None] = {}
    pending = list(nodes)[::-1]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names[node.id] = None
        elif not isinstance(node, ast.comprehension):
            pending += list(ast.iter_child_nodes(node))[::-1]
    return list(names)


def _reference(node: ast.expr, local_names: set[str]) -> Reference | None:
    steps: list[ast.Attribute | ast.Subscript] = []
    root = node
    while isinstance(root, ast.Attribute) or (
        isinstance(root, ast.Subscript) and isinstance(root.slice, ast.Constant)
    ):
        steps.insert(0, root)
        root = root.value
    if isinstance(root, ast.Name) and root.id not in local_names:
        return Reference(root.id, tuple(steps), node)
    return None


def _why_unsupported(node: ast.expr | ast.stmt) -> str | None:
    match node:
        case ast.For(orelse=[_, *_]) | ast.While(orelse=[_, *_]):
            return "`else` after a loop is not supported in GPU functions. Set a flag instead"
        case ast.Attribute(ctx=ast.Store()):
            return "GPU functions cannot assign to attributes. Make a new tuple, or use _replace"
        case ast.Starred(ctx=ast.Store()):
            return "`*` in an assignment is not supported in GPU functions. Name each item"
        case ast.Constant(value) if not isinstance(value, int | float | str | None):
            return f"GPU functions cannot use {type(value).__name__} values"
        case ast.Constant(int(value)) if value.bit_length() > 1023:
            return "This integer is too large for any GPU type"
        case ast.Call(keywords=keywords) if any(each.arg is None for each in keywords):
            return "`**` in a call is not supported in GPU functions. Name each argument"
    if isinstance(node, _SUPPORTED):
        return None
    kind = "statement" if isinstance(node, ast.stmt) else "expression"
    return _REASONS.get(type(node), f"This kind of {kind} is not supported in GPU functions")


class _Scan:
    def __init__(self, source: SourceLines) -> None:
        self.source = source
        self.references: list[Reference] = []

    def visit(self, node: ast.AST, local_names: set[str], depth: int) -> None:
        if isinstance(node, ast.expr | ast.stmt):
            if depth > MAX_DEPTH:
                too_deep = f"This is nested over {MAX_DEPTH} levels deep. Split it up"
                raise self.source.error(node, too_deep)
            if reason := _why_unsupported(node):
                raise self.source.error(node, reason)
        if isinstance(getattr(node, "ctx", None), ast.Load):
            assert isinstance(node, ast.expr)
            if reference := _reference(node, local_names):
                self.references.append(reference)
                return
        if isinstance(node, ast.GeneratorExp | ast.ListComp):
            for each in node.generators:
                self.visit(each.iter, local_names, depth + 1)
                local_names = local_names | {*assigned_names([each.target])}
                for child in (each.target, *each.ifs):
                    self.visit(child, local_names, depth + 1)
            self.visit(node.elt, local_names, depth + 1)
            return
        for part in ast.iter_child_nodes(node):
            if part is not getattr(node, "annotation", None):
                self.visit(part, local_names, depth + 1)
