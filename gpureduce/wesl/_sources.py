"""Where modules come from: mappings of path to text, folders, and wesl.toml."""

import os
import re
import tomllib
from collections import ChainMap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import attrs

from gpureduce._errors import ArgumentTypeError
from gpureduce.wesl._diagnostics import Place, WeslError
from gpureduce.wesl._limits import MAX_MODULE_LENGTH

EXTENSIONS = (".wesl", ".wgsl")
MANIFEST = "wesl.toml"


@attrs.frozen
class SourceText:
    """A module's text, with the name that errors call it by."""

    text: str = attrs.field(repr=False)
    display_name: str


Files: TypeAlias = Mapping[str, str | SourceText]
Sources: TypeAlias = Files | str | os.PathLike[str]


def read_source(path: str | os.PathLike[str]) -> SourceText:
    """Read a shader file, or as much of it as shows that it is too long."""
    name = os.fspath(path).replace("/", os.sep)
    try:
        with open(name, encoding="utf-8-sig", errors="replace") as file:
            return SourceText(file.read(MAX_MODULE_LENGTH + 1), name)
    except OSError as error:
        raise WeslError(f"cannot read {name}: {error.strerror}", name) from error


class Folder(Mapping[str, SourceText]):
    """The shader files under a package's root. Each look-up reads the file anew."""

    def __init__(self, root: str, dependencies: Mapping[str, Path] | None = None) -> None:
        self.root = os.path.abspath(root)
        self.dependencies = dependencies or {}

    def __getitem__(self, path: str) -> SourceText:
        file = os.path.join(self.root, path)
        if not os.path.isfile(file):
            raise KeyError(path)
        return read_source(file)

    def __iter__(self) -> Iterator[str]:
        for file in sorted(Path(self.root).rglob("*.w[eg]sl")):
            yield file.relative_to(self.root).as_posix()

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"Folder({self.root!r})"


class Scoped(ChainMap[str, Any]):
    """A package with conditions and constants of its own, on top of those of the whole link.

    So one module can be linked twice, with different settings and a copy of each variable. Within
    the package `a`, the name `b` means the package that is called `a.b`, if there is one.
    """

    flags: frozenset[str] = frozenset()
    constants: Mapping[str, Any]


def open_sources(sources: Sources) -> Files:
    """The files of a package. A folder's wesl.toml says where its root and dependencies are."""
    if isinstance(sources, Mapping):
        return sources
    if not isinstance(sources, str | os.PathLike):
        raise ArgumentTypeError(
            f"shader sources are a mapping of path to text, or a folder, not {type(sources)}"
        )
    folder = os.fspath(sources)
    if os.path.isfile(os.path.join(folder, MANIFEST)):
        return _read_manifest(Path(folder))
    if not os.path.isdir(folder):
        raise WeslError(
            f"{folder[:200]!r} is not a folder; pass a folder of shaders, "
            "or a mapping such as {'main.wesl': text}"
        )
    return Folder(folder)


def project_of(path: str | os.PathLike[str]) -> tuple[Folder, str, dict[str, Path]]:
    """The package that a shader file is in, its path there, and the packages it may import."""
    file = Path(os.path.abspath(path))
    project = next((folder for folder in file.parents if (folder / MANIFEST).is_file()), None)
    package = _read_manifest(project) if project else Folder(str(file.parent))
    if not file.is_relative_to(package.root):
        package = Folder(str(file.parent), package.dependencies)
    return package, file.relative_to(package.root).as_posix(), dict(package.dependencies)


def _read_manifest(folder: Path) -> Folder:
    manifest = read_source(folder / MANIFEST)

    def refuse(key: str, message: str) -> WeslError:
        found = re.search(rf"(?m)^[^#\n]*?\b({re.escape(key)})\b", manifest.text)
        offset = found.start(1) if found else 0
        return Place(manifest.display_name, manifest.text, offset).error(message)

    def entry(table: dict[str, Any], key: str, default: Any) -> Any:
        value = table.get(key, default)
        if not isinstance(value, type(default)):
            raise refuse(key, f"`{key}` must be a {'string' if default == '' else 'table'}")
        return value

    try:
        settings = tomllib.loads(manifest.text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        at = re.search(r"line (\d+)", str(error))
        before = manifest.text.split("\n")[: int(at[1]) - 1 if at else -1]
        place = Place(manifest.display_name, manifest.text, sum(len(line) + 1 for line in before))
        raise place.error(f"this is not valid TOML: {error}") from None

    # Early manifests have no [package] table, and keep its keys at the top.
    root = entry(entry(settings, "package", settings), "root", "")
    root = root or ("shaders" if (folder / "shaders").is_dir() else ".")
    if not os.path.isdir(folder / root):
        raise refuse("root", f"the root, {folder / root}, is not a folder")
    # `dependencies = "auto"` leaves them to a package manager, which Python shaders lack.
    listed = {} if settings.get("dependencies") == "auto" else entry(settings, "dependencies", {})
    paths = {name: entry(entry(listed, name, {}), "path", "") for name in listed}
    # As in Cargo, the package `my-lib` is imported as `my_lib`.
    dependencies = {name.replace("-", "_"): folder / path for name, path in paths.items() if path}
    return Folder(str(folder / root), dependencies)
