"""Text to tokens, with WGSL's rule for telling template brackets from comparisons."""

import re
from typing import NamedTuple

from gpureduce.wesl._diagnostics import ParseError
from gpureduce.wesl._limits import MAX_NESTING, TOO_DEEP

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

_TOKEN = re.compile(
    r"""
    (?: [ \t\n\v\f\x85\u200e\u200f\u2028\u2029]+ | //[^\n\v\f\x85\u2028\u2029]* )*+
    (?: (?P<word> [A-Za-z_\u00aa-\U0010ffff]
            [0-9A-Za-z_\u00aa-\u200d\u2010-\u2027\u202a-\U0010ffff]* )
      | (?P<comment> /\* )
      | (?P<number>
            0[xX] (?: [0-9a-fA-F]+ \.? [0-9a-fA-F]* | \.[0-9a-fA-F]+ ) (?: [pP][+-]?[0-9]+ )? \w*
          | (?: [0-9]+ \.? [0-9]* | \.[0-9]+ ) (?: [eE][+-]?[0-9]+ )? \w* )
      | (?P<symbol> :: | -> | && | \|\| | \+\+ | -- | <<=? | >>=? | [-+*/%&|^<>=!]=?
          | [(){}\[\],.:;@~] )
      | (?P<end> \Z )
      | (?P<stray> . ) )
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
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")

ASSIGNMENTS = frozenset(["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="])
_ENDS_EXPRESSION = ASSIGNMENTS | {";", "{", ":"}


class Tokens(NamedTuple):
    """Parallel lists, the last entry of which is END."""

    kinds: list[str]
    texts: list[str]
    starts: list[int]


def clean(text: str) -> str:
    """The text that all offsets refer to: no byte-order mark, and one kind of line end."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def tokenize(text: str) -> Tokens:
    if found := _NOT_TEXT.search(text):
        raise ParseError(f"{found[0]!a} cannot be in a shader; save it as UTF-8", found.start())
    kinds: list[str] = []
    texts: list[str] = []
    starts: list[int] = []
    # Each `<` after a name, with its bracket depth, until it proves a template or a comparison.
    candidates: list[tuple[int, int]] = []
    depth = position = 0
    while True:
        match = _TOKEN.match(text, position)
        assert match and match.lastgroup
        group = match.lastgroup
        start, position = match.span(group)
        kind = token = text[start:position]
        if group == "word":
            if token not in KEYWORDS and token != "_":
                kind = NAME
                if not token.isidentifier():
                    raise _stray_in_word(token, start)
        elif group == "symbol":
            if token in ("(", "["):
                depth += 1
                if depth > MAX_NESTING:
                    raise ParseError(TOO_DEEP, start)
            elif token in (")", "]", "&&", "||"):
                while candidates and candidates[-1][1] >= depth:
                    candidates.pop()
                if token in (")", "]"):
                    depth = max(0, depth - 1)
            elif token == "<":
                if kinds and kinds[-1] in (NAME, "var"):
                    candidates.append((len(kinds), depth))
            elif token[0] == ">" and candidates and candidates[-1][1] == depth:
                kinds[candidates.pop()[0]] = TEMPLATE_START
                kind, token, position = TEMPLATE_END, ">", start + 1
            elif token in _ENDS_EXPRESSION:
                candidates.clear()
                depth = 0
        elif group == "number":
            kind = NUMBER
            if not _NUMBER.fullmatch(token):
                raise ParseError(f"`{token[:40]}` is not a valid number", start)
        elif group == "comment":
            position = _end_of_comment(text, start)
            continue
        elif group == "end":
            # Errors about a missing ending are best shown on the last line that has any code.
            last = starts[-1] + len(texts[-1]) if starts else 0
            return Tokens([*kinds, END], [*texts, ""], [*starts, last])
        else:
            hint = "; WESL has `import` and `@if` in place of a preprocessor" * (token == "#")
            raise ParseError(f"unexpected character {token!a}{hint}", start)
        kinds.append(kind)
        texts.append(token)
        starts.append(start)


def _stray_in_word(word: str, start: int) -> ParseError:
    index = next((i for i, letter in enumerate(word) if not f"a{letter}".isidentifier()), 0)
    return ParseError(f"unexpected character {word[index]!a}", start + index)


def _end_of_comment(text: str, start: int) -> int:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(text, start):
        depth += 1 if edge[0] == "/*" else -1
        if depth == 0:
            return edge.end()
    raise ParseError("this comment is never closed with `*/`", start)
