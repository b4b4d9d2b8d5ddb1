"""Finds the syntax tree of a function, in its file or in a string."""

from __future__ import annotations

import ast
import dis
import linecache
import re
import textwrap
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from attrs import frozen

from gpureduce._memo import memoised_up_to
from gpureduce.ir._errors import SourceSpan, TranslationError

FunctionNode = ast.Lambda | ast.FunctionDef

_TEXT_FILE = "<string>"
_MAX_TEXT_LENGTH = 100_000
_WAY_OUT = 'Pass its text as a string instead, such as "lambda x: x * x".'
_STATEMENT_START = re.compile(r"(?!(?:else|elif|except|finally)\b)[\w@]")

# These opcodes depend on the rest of the file, so they are left out when code is compared.
_INCIDENTAL = frozenset({"PUSH_NULL", "EXTENDED_ARG", "NOP"})


@frozen(eq=False)
class SourceLines:
    """The lines that a function's syntax tree refers to."""

    file: str
    lines: dict[int, str]

    def position(self, node: ast.AST) -> SourceSpan:
        assert isinstance(node, ast.expr | ast.stmt | ast.arg | ast.keyword)
        text = self.lines[node.lineno].rstrip()
        encoded = text.encode()  # The parser counts columns in bytes.
        last = node.end_col_offset if node.end_lineno == node.lineno else None
        start, end = len(encoded[: node.col_offset].decode()), len(encoded[:last].decode())
        return SourceSpan(self.file, node.lineno, start, end - start, text)

    def error(self, node: ast.AST, reason: object) -> TranslationError:
        return TranslationError(str(reason), self.position(node))


def is_python_text(text: str) -> bool:
    """Whether `text` is a Python function rather than an expression in a shading language."""
    return re.match(r"(?:[\s(]|#[^\n]*\n)*(?:lambda\b[^:]*:|def\s)", text) is not None


def parse_text(text: str) -> tuple[list[FunctionNode], SourceLines]:
    """The functions in a string: one lambda, or any number of defs."""
    lines = re.split(r"\r\n?|\n", text[:_MAX_TEXT_LENGTH].encode(errors="replace").decode())
    lines = textwrap.dedent("\n".join(lines)).split("\n")

    def refusal(reason: str, line: int = 1, column: int = 0) -> TranslationError:
        line = min(max(line, 1), len(lines))
        return TranslationError(
            reason, SourceSpan(_TEXT_FILE, line, column, 1, lines[line - 1][:200])
        )

    if len(text) > _MAX_TEXT_LENGTH:
        raise refusal(f"A function's text may have at most {_MAX_TEXT_LENGTH} characters")
    try:
        module = ast.parse("\n".join(lines), _TEXT_FILE)
        compile(module, _TEXT_FILE, "exec")  # For errors such as `break` outside a loop.
    except SyntaxError as error:
        column = max((error.offset or 1) - 1, 0)
        raise refusal(f"Invalid Python: {error.msg}", error.lineno or 1, column) from None
    except ValueError as error:
        raise refusal(f"Invalid Python: {error}") from None
    except (RecursionError, MemoryError):
        raise refusal("This text is nested too deeply") from None

    source = SourceLines(_TEXT_FILE, dict(enumerate(lines, 1)))
    match module.body:
        case [ast.Expr(ast.Lambda() as function)]:
            return [function], source
        case []:
            raise refusal("Expected a lambda or a def")
    for statement in module.body:
        if not isinstance(statement, ast.FunctionDef):
            raise source.error(statement, "Expected one lambda, or only defs")
        if statement.decorator_list:
            raise source.error(statement.decorator_list[0], "Decorators cannot be used in text")
    return [each for each in module.body if isinstance(each, ast.FunctionDef)], source


def locate(function: FunctionType) -> tuple[FunctionNode, SourceLines, bool]:
    """A function's tree and source, and whether they compile to the code that is running."""
    code = function.__code__
    found = _locate(code, *_statement_around(code, _lines_of(function)))
    if found is None or not found[2]:
        linecache.checkcache(code.co_filename)  # The module may have been edited and reloaded.
        if not (lines := _lines_of(function)):
            raise TranslationError(
                f"Python has no source for {code.co_name}, which was defined in "
                f"{code.co_filename}. {_WAY_OUT}"
            )
        found = _locate(code, lines, 0)
    if found is None:
        raise stale_source(code)
    return found


def stale_source(code: CodeType) -> TranslationError:
    return TranslationError(
        f"The source at {code.co_filename}, line {code.co_firstlineno}, is not that of "
        f"{code.co_name}; the file may have changed since it was imported. {_WAY_OUT}"
    )


def _lines_of(function: FunctionType) -> list[str]:
    return linecache.getlines(function.__code__.co_filename, function.__globals__)


def _statement_around(code: CodeType, lines: list[str]) -> tuple[list[str], int]:
    """The top-level statement that holds the code, and how many lines come before it.

    This avoids parsing a long file. It is only a guess: an unindented line in a string misleads it.
    """
    last = max(line or code.co_firstlineno for _, _, line in code.co_lines())
    above = reversed(range(min(code.co_firstlineno, len(lines))))
    start = next((n for n in above if _STATEMENT_START.match(lines[n])), 0)
    end = next((n for n in range(last, len(lines)) if _STATEMENT_START.match(lines[n])), None)
    return lines[start:end], start


def _locate(
    code: CodeType, lines: list[str], skipped: int
) -> tuple[FunctionNode, SourceLines, bool] | None:
    functions = _functions_by_start("\n" * skipped + "".join(lines))
    candidates = functions.get((code.co_name, code.co_firstlineno), [])
    if not candidates:
        return None
    # Of several lambdas on one line, prefer the one whose body holds the code's positions.
    ranked = sorted(candidates, key=lambda node: -_positions_inside(code, node))
    running = list(_fingerprint(code))
    match = next((node for node in ranked if _compiled(node, code) == running), None)
    node = match or ranked[0]
    if isinstance(node, ast.AsyncFunctionDef):
        raise TranslationError(f"{code.co_name} is an async function, which cannot run on the GPU")
    numbers = range(code.co_firstlineno, (node.end_lineno or node.lineno) + 1)
    source = SourceLines(code.co_filename, {n: lines[n - 1 - skipped] for n in numbers})
    return node, source, match is not None


_AnyFunction = FunctionNode | ast.AsyncFunctionDef


@memoised_up_to(16)
def _functions_by_start(text: str) -> dict[tuple[str, int], list[_AnyFunction]]:
    """A file's functions, by the name and first line that their code objects report."""
    found: dict[tuple[str, int], list[_AnyFunction]] = {}
    try:
        module = ast.parse(text)
    except (SyntaxError, ValueError):
        return found
    for node in reversed(list(ast.walk(module))):  # Inner classes first.
        if isinstance(node, ast.ClassDef):
            _mangle_private_names(node)
        elif isinstance(node, ast.Lambda):
            found.setdefault(("<lambda>", node.lineno), []).append(node)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
            found.setdefault((node.name, line), []).append(node)
    return found


def _mangle_private_names(owner: ast.ClassDef) -> None:
    """Rename `self.__gain` to `self._Owner__gain`, as the compiler does."""
    for node in ast.walk(owner):
        for field in ("attr", "id", "arg"):
            name = getattr(node, field, None) or ""
            if name.startswith("__") and not name.endswith("__"):
                setattr(node, field, f"_{owner.name.lstrip('_')}{name}")


def _positions_inside(code: CodeType, node: _AnyFunction) -> int:
    if not isinstance(node, ast.Lambda):
        return 0
    body = node.body
    first, last = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    spans = (span for span in code.co_positions() if None not in span)
    return sum(
        first <= (line, start) and (end_line, end) <= last for line, end_line, start, end in spans
    )


def _compiled(node: _AnyFunction, like: CodeType) -> list[Any] | None:
    """The fingerprint of `node`, compiled in a scope that has the free variables of `like`."""
    module = ast.parse(f"def scope({', '.join(like.co_freevars)}): pass")
    scope = module.body[0]
    assert isinstance(scope, ast.FunctionDef)
    scope.body = [ast.copy_location(ast.Expr(node), node) if isinstance(node, ast.Lambda) else node]
    if not isinstance(node, ast.Lambda) and node.name not in like.co_freevars:
        scope.body.insert(0, ast.copy_location(ast.Global([node.name]), node))
    try:
        code = compile(module, like.co_filename, "exec")
    except (SyntaxError, RecursionError):
        return None
    for _ in ("scope", "function"):
        code = [each for each in code.co_consts if isinstance(each, CodeType)][-1]
    return list(_fingerprint(code))


def _fingerprint(code: CodeType) -> Iterator[Any]:
    yield code.co_varnames
    for instruction in dis.get_instructions(code):
        name, argument = instruction.opname.replace("METHOD", "ATTR"), instruction.argval
        if isinstance(argument, CodeType):
            yield from _fingerprint(argument)
        elif name not in _INCIDENTAL:
            # Jump targets shift with the incidental instructions, and NaN differs from itself.
            yield name, None if instruction.opcode in dis.hasjrel else _comparable(argument)


def _comparable(argument: object) -> str:
    return repr(sorted(map(repr, argument)) if isinstance(argument, frozenset) else argument)
