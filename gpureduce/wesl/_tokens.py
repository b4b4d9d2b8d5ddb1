"""Text to tokens, with WGSL's rule for telling template brackets from comparisons."""

import itertools
import re
from typing import NamedTuple

from gpureduce.wesl._diagnostics import ParseError
from gpureduce.wesl._limits import MAX_NESTING, MAX_OPEN_ANGLES, TOO_DEEP

# A token's kind is one of these, or else its own text: a keyword or a symbol.
NAME = "a name"
NUMBER = "a number"
TEMPLATE_START = "template <"
TEMPLATE_END = "template >"
END = "the end of the file"

KEYWORDS = frozenset(
    """alias as break case const const_assert continue continuing default diagnostic discard else
    enable false fn for if import let loop override package requires return struct super switch
    true var while""".split()  # noqa: SIM905
)

_LINE_COMMENT = r"//[^\n\v\f\x85\u2028\u2029]*"
_BLANKS = r" \t\n\v\f\x85\u200e\u200f\u2028\u2029"
# The gap before a token, then the token: a word, a symbol, a number, or the end of the text.
_GAP_AND_TOKEN = re.compile(
    rf"""
    ( [{_BLANKS}]*+ (?: {_LINE_COMMENT} [{_BLANKS}]*+ )*+ )
    ( [^\0-@\[-^`{{-\x7f{_BLANKS}] [^\0-/:-@\[-^`{{-\x7f{_BLANKS}]*
    | [(),;{{}}] | :: | -> | && | \|\| | \+\+ | -- | <<=? | >>=? | [-+*/%&|^<>=!]=?
    | 0[xX] (?: [0-9a-fA-F]+ \.? [0-9a-fA-F]* | \.[0-9a-fA-F]+ ) (?: [pP][+-]?[0-9]+ )? \w*
    | (?: [0-9]+ \.? [0-9]* | \.[0-9]+ ) (?: [eE][+-]?[0-9]+ )? \w*
    | . | \Z )
    """,
    re.VERBOSE | re.DOTALL,
)
# The suffixes li, lu and lf are wgpu's, for its 64-bit types.
_NUMBER = re.compile(
    r"""
      (?: 0 | [1-9][0-9]* ) (?: l?[iuf] | h )?
    | (?: (?: [0-9]+\.[0-9]* | \.[0-9]+ ) (?: [eE][+-]?[0-9]+ )? | [0-9]+[eE][+-]?[0-9]+ )
      (?: l?f | h )?
    | 0[xX] [0-9a-fA-F]+ (?: l?[iu] )?
    | 0[xX] (?: [0-9a-fA-F]+ (?: \.[0-9a-fA-F]* )? | \.[0-9a-fA-F]+ )
      (?: [pP][+-]?[0-9]+ (?: l?f | h )? )?
    """,
    re.VERBOSE,
)
_COMMENT_START = re.compile(rf"{_LINE_COMMENT}|/\*")
_BRACKET_OR_BREAK = re.compile(rf"{_LINE_COMMENT}|<[<=]|&&|\|\||[][(){{}}<>;]")
_SLOW_LENGTH = 2**16
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")

ASSIGNMENTS = frozenset(["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="])
_ENDS_EXPRESSION = ASSIGNMENTS | {";", "{", ":"}
_SYMBOLS = "( ) [ ] } , . @ ~ _ :: -> && || ++ -- << >> + - * / % & | ^ < > ! == != <= >="
_OWN_KIND = KEYWORDS | _ENDS_EXPRESSION | set(_SYMBOLS.split())


class Tokens(NamedTuple):
    """Parallel lists, the last entry of which is END."""

    kinds: list[str]
    texts: list[str]
    starts: list[int]


def clean(text: str) -> str:
    """The text that all offsets refer to: no byte-order mark, and one kind of line end."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def tokenize(text: str) -> Tokens:
    """Nothing here runs Python code for every token, which would be half the cost of a parse."""
    if found := _NOT_TEXT.search(text):
        raise ParseError(f"{found[0]!a} cannot be in a shader; save it as UTF-8", found.start())
    text = _without_block_comments(text)
    if len(text) > _SLOW_LENGTH:
        _refuse_runaway_brackets(text)
    pairs = _GAP_AND_TOKEN.findall(text)
    parts = list(itertools.chain.from_iterable(pairs))
    del parts[2 * parts[1::2].index("") :]
    edges = [0, *itertools.accumulate(map(len, parts))]
    texts, starts = parts[1::2], edges[1::2]
    try:
        kind_of = {token: _kind_of(token) for token in dict.fromkeys(texts)}
    except _BadTokenError as error:
        token, index, message = error.args
        raise ParseError(message, starts[texts.index(token)] + index) from None
    # Errors about a missing ending are best shown on the last line that has any code.
    tokens = Tokens([*map(kind_of.__getitem__, texts), END], [*texts, ""], [*starts, edges[-1]])
    return _with_templates(tokens)


def _refuse_runaway_brackets(text: str) -> None:
    """The parser enforces the exact limit, but only after the whole text has become tokens."""
    angles = [0]  # for each open bracket, the `<`s in it that a `>` may yet close
    deepest = 2 * MAX_NESTING + 3  # a level of `switch` takes two braces
    for found in _BRACKET_OR_BREAK.finditer(text):
        mark = found[0]
        if mark == "{":
            angles[-1:] = 0, 0
        elif mark in "([":
            angles.append(0)
        elif mark in ")]}" and len(angles) > 1:
            angles.pop()
        elif mark == "<":
            angles[-1] += 1
        elif mark == ">":
            angles[-1] = max(angles[-1] - 1, 0)
        elif mark in (";", "&&", "||"):
            angles[-1] = 0
        if len(angles) > deepest or angles[-1] > MAX_OPEN_ANGLES:
            raise ParseError(TOO_DEEP, found.start())


class _BadTokenError(Exception):
    """Its arguments are the token, the index in it of the fault, and a message."""


def _kind_of(token: str) -> str:
    if token in _OWN_KIND:
        return token
    if token.isidentifier():
        return NAME
    if _NUMBER.fullmatch(token):
        return NUMBER
    if token[0] in ".0123456789":
        raise _BadTokenError(token, 0, f"`{token[:40]}` is not a valid number")
    index = next((i for i, letter in enumerate(token) if not f"a{letter}".isidentifier()), 0)
    hint = "; WESL has `import` and `@if` in place of a preprocessor" * (token == "#")
    raise _BadTokenError(token, index, f"unexpected character {token[index]!a}{hint}")


def _with_templates(tokens: Tokens) -> Tokens:
    """Mark each `<` after a name that a `>` closes within the same expression."""
    kinds, texts, starts = tokens
    # The `<`s that may yet be closed, each with its depth in brackets.
    candidates: list[tuple[int, int]] = []
    # How many templates a token closes: `>>` may close two, and `>=` one before an `=`.
    closes: dict[int, int] = {}
    index = depth = 0
    for first in [i for i, kind in enumerate(kinds) if kind == "<"]:
        index = max(index, first)
        while index == first or (candidates and kinds[index] != END):
            kind = kinds[index]
            if kind == "<" and kinds[index - 1] in (NAME, "var"):
                candidates.append((index, depth))
            while kind[:1] == ">" and candidates and candidates[-1][1] == depth:
                kinds[candidates.pop()[0]] = TEMPLATE_START
                closes[index] = closes.get(index, 0) + 1
                kind = kind[1:]
            if kind in ("(", "["):
                depth += 1
            elif kind in (")", "]", "&&", "||"):
                while candidates and candidates[-1][1] >= depth:
                    candidates.pop()
                depth -= kind in (")", "]")
            elif kind in _ENDS_EXPRESSION:
                candidates.clear()
            index += 1

    split, done = Tokens([], [], []), 0
    for index, count in closes.items():
        rest = [texts[index][count:]] * (len(texts[index]) > count)
        split.kinds.extend(kinds[done:index] + [TEMPLATE_END] * count + rest)
        split.texts.extend(texts[done:index] + [">"] * count + rest)
        split.starts.extend(starts[done:index])
        split.starts.extend(range(starts[index], starts[index] + count + len(rest)))
        done = index + 1
    return Tokens(
        split.kinds + kinds[done:], split.texts + texts[done:], split.starts + starts[done:]
    )


def _without_block_comments(text: str) -> str:
    """They nest, which a pattern cannot follow, so they become spaces first."""
    kept, done, position = [], 0, 0 if "/*" in text else len(text)
    while found := _COMMENT_START.search(text, position):
        position = found.end()
        if found[0] == "/*":
            position = _end_of_comment(text, found.start())
            kept += [text[done : found.start()], " " * (position - found.start())]
            done = position
    return "".join([*kept, text[done:]])


def _end_of_comment(text: str, start: int) -> int:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(text, start):
        depth += 1 if edge[0] == "/*" else -1
        if depth == 0:
            return edge.end()
    raise ParseError("this comment is never closed with `*/`", start)
