"""Helpers of the linker's tests."""

import re

import pytest

from gpureduce.wesl import WeslError, link


def declarations(text):
    """The tokens of each declaration, less comments and trailing commas, in no given order."""
    text = re.sub(r"//[^\n]*|/\*.*?\*/", " ", text, flags=re.DOTALL)
    text = re.sub(r",\s*(?=[)}])", "", text)
    found, current, depth = [], [], 0
    for token in re.findall(r"[\w.]+|\S", text):
        current.append(token)
        depth += (token == "{") - (token == "}")
        if depth == 0 and token in ";}":
            found.append(" ".join(current))
            current = []
    assert not current
    return sorted(found)


def modules(main, **others):
    """Sources by module name, in which `a__b` is the file a/b.wesl."""
    named = {"main": main, **others}
    return {f"{name.replace('__', '/')}.wesl": text for name, text in named.items()}


def assert_links(sources, expected, **options):
    assert declarations(link(sources, "main.wesl", **options)) == declarations(expected)


def refusal(sources, **options):
    with pytest.raises(WeslError) as caught:
        link(sources, "main.wesl", **options)
    return caught.value


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder
