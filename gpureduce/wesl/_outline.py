"""What a module declares and imports, read without resolving anything."""

from collections.abc import Mapping

import attrs

from gpureduce.wesl._diagnostics import Place
from gpureduce.wesl._parser import parse
from gpureduce.wesl._sources import SourceText
from gpureduce.wesl._variants import Conditions, flags_set_in, variant_of


@attrs.frozen
class Declared:
    """`kind` is the declaration's keyword, or "import". `place.error(text)` points at it."""

    kind: str
    place: Place
    parameter_count: int = 0
    return_type_text: str | None = None
    import_path: tuple[str, ...] = ()


def outline(
    source: str | SourceText, conditions: Conditions | None = None
) -> Mapping[str, Declared]:
    if isinstance(source, str):
        source = SourceText(source, "<source>")
    variant = variant_of(parse(source), flags_set_in(conditions))
    found = {
        name: Declared(
            "import", Place(source.display_name, variant.text, first.start), import_path=first.path
        )
        for name, (first, *_) in variant.imports.items()
    }
    for name, (item, *_) in variant.declarations.items():
        place = Place(source.display_name, variant.text, item.name_start)
        count = len(variant.fields(item)) if item.kind == "fn" else 0
        found[name] = Declared(item.kind, place, count, item.type_text)
    return found
