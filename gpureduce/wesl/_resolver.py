"""From a path written in a module to the declaration that it names, loading modules on the way."""

import os
import posixpath
from collections.abc import Mapping
from typing import NamedTuple

import attrs

from gpureduce._errors import ArgumentTypeError
from gpureduce.wesl._builtins import is_built_in
from gpureduce.wesl._constants import Constants, declaration_of
from gpureduce.wesl._diagnostics import Place, WeslError, suggestion
from gpureduce.wesl._parser import parse
from gpureduce.wesl._sources import (
    EXTENSIONS,
    Files,
    Folder,
    Scoped,
    Sources,
    SourceText,
    open_sources,
)
from gpureduce.wesl._syntax import Import, Item, NamePath
from gpureduce.wesl._variants import Variant, variant_of

_TOP_MODULES = ("package", "lib")


@attrs.define(eq=False)
class Package:
    name: str
    files: Files
    by_file: dict[str, "Module | None"] = attrs.Factory(dict)
    by_path: dict[NamePath, "Module | None"] = attrs.Factory(dict)
    scope: Scoped | None = None


@attrs.define(eq=False)
class Module:
    package: Package
    path: NamePath
    display_name: str
    variant: Variant
    symbols: dict[str, "Symbol"] = attrs.Factory(dict)
    resolved: dict[NamePath, "Symbol | None"] = attrs.Factory(dict)

    def place(self, offset: int) -> Place:
        return Place(self.display_name, self.variant.text, offset)

    def declared(self, name: str) -> "Symbol | None":
        if name in self.symbols:
            return self.symbols[name]
        items = self.variant.declarations.get(name)
        if items is None:
            return None
        if len(items) > 1:
            first = self.place(items[0].name_start).describe("it is first declared here")
            raise self.place(items[1].name_start).error(f"`{name}` is declared twice", first)
        return self.symbols.setdefault(name, Symbol(self, items[0]))


class Symbol(NamedTuple):
    """A top-level item of a module."""

    module: Module
    item: Item

    @property
    def full_path(self) -> str:
        return "::".join([self.module.package.name, *self.module.path, self.item.name])

    @property
    def place(self) -> Place:
        return self.module.place(self.item.name_start)


class _NotFoundError(Exception):
    """A path leads nowhere. The catcher knows where it was written."""


class _IsModuleError(_NotFoundError):
    """A path leads to a module, where an item is needed."""


class Resolver:
    """The packages and modules of one link."""

    def __init__(
        self,
        sources: Sources,
        packages: Mapping[str, Sources],
        flags: frozenset[str],
        constants: Constants,
    ) -> None:
        self._flags = flags
        self._constants = constants
        self._constant_package = Package("constants", {})
        # A package that is reached by two names is still one, with one copy of each struct.
        self._by_identity: dict[object, Package] = {}
        self._dependencies: dict[tuple[Package, str], Package] = {}
        self._named = {name: self._open(name, files) for name, files in packages.items()}
        self._own = self._open("package", sources)

    def root(self, root: str | os.PathLike[str] | SourceText) -> Module:
        if isinstance(root, SourceText):
            return self._instantiate(self._own, ("main",), root)
        if not isinstance(root, str | os.PathLike):
            raise ArgumentTypeError(f"root is a path such as 'main.wesl', not {root!r}")
        file = posixpath.normpath(os.fspath(root).replace(os.sep, "/"))
        if posixpath.splitext(file)[1]:
            module = self._load(self._own, file)
        else:
            parts = file.removeprefix("package::").replace("::", "/").split("/")
            module = self._module(self._own, tuple(parts))
        if module is None:
            files = self._own.files
            where = files.root if isinstance(files, Folder) else "the sources"
            hint = "" if isinstance(files, Folder) else suggestion(file, map(str, files))
            raise WeslError(f"there is no module {file} in {where}{hint}", file)
        return module

    def resolve(self, module: Module, path: NamePath, offset: int) -> Symbol | None:
        """What a path at this offset names. None is a name left to the driver, as built-ins are."""
        if path not in module.resolved:
            module.resolved[path] = self._resolve(module, path, offset)
        return module.resolved[path]

    def find(self, origin: Module, path: NamePath) -> Symbol | None:
        """What a full path names, if anything. It need not be written in any module."""
        try:
            return self._follow(origin, path)
        except _NotFoundError:
            return None

    def _resolve(self, module: Module, path: NamePath, offset: int) -> Symbol | None:
        own = module.declared(path[0]) if len(path) == 1 else None
        imported = _import_named(module, path[0]) if path[0] in module.variant.imports else None
        if len(path) == 1 and imported is None:
            return own
        try:
            found = self._follow(module, imported.path + path[1:] if imported else path)
        except _NotFoundError as error:
            # Only a longer path can mean an imported module, so `min` may be that and a function.
            if own or (isinstance(error, _IsModuleError) and is_built_in("::".join(path))):
                return own
            if imported and len(path) == 1:
                used = module.place(offset).describe("it is used here")
                raise module.place(imported.start).error(str(error), used) from None
            raise module.place(offset).error(str(error)) from None
        if own and imported and found != own:
            other = module.place(imported.start).describe("rename this import with `as`")
            raise own.place.error(f"`{path[0]}` is both declared and imported", other)
        return found

    def _follow(self, origin: Module, path: NamePath) -> Symbol:
        *route, name = path
        if not route:
            raise _NotFoundError(
                f"`{name}` names a package; write `{name}::item` for an item in it"
            )
        if route[0] == "super":
            steps = route.count("super")
            if steps > len(origin.path):
                raise _NotFoundError("`super::` goes above the top of the package")
            package, inner = origin.package, (*origin.path[:-steps], *route[steps:])
        else:
            package, inner = self._package(origin.package, route[0]), tuple(route[1:])
        if package is self._constant_package:
            return self._constant("::".join([*inner, name]), origin.package)

        module = self._module(package, inner)
        if module and (symbol := module.declared(name)):
            return symbol
        if self._module(package, (*inner, name)):
            raise _IsModuleError(f"`{'::'.join(path)}` is a module; name an item in it")
        if module is None:
            stem = "/".join(inner) or "package"
            where = f" in {package.files.root}" if isinstance(package.files, Folder) else ""
            raise _NotFoundError(
                f"there is no module `{'::'.join(route)}`: "
                f"found no {stem}.wesl or {stem}.wgsl{where}"
            )
        if name in module.variant.imports:
            hint = "; it only imports that name, so import it from where it is declared"
        elif name in module.variant.removed:
            hint = " under these conditions"
        else:
            hint = suggestion(name, module.variant.declarations)
        raise _NotFoundError(f"{module.display_name} does not declare `{name}`{hint}")

    def _package(self, origin: Package, name: str) -> Package:
        if name == "package":
            return origin
        if origin.scope is not None and (member := self._named.get(f"{origin.name}.{name}")):
            return member
        listed = origin.files.dependencies if isinstance(origin.files, Folder) else {}
        # The caller may override its own wesl.toml, but a library keeps the versions it lists.
        if name in self._named and (origin is self._own or name not in listed):
            return self._named[name]
        if name == "constants":
            return self._constant_package
        if name not in listed:
            hint = suggestion(name, [*self._named, *listed, "package", "constants"]) or (
                f"; write `package::{name}` for a module of this package, "
                "or add the package to `packages` or to wesl.toml"
            )
            raise _NotFoundError(f"there is no package `{name}`{hint}")
        if (origin, name) not in self._dependencies:
            if not os.path.isdir(listed[name]):
                raise _NotFoundError(f"wesl.toml puts `{name}` in {listed[name]}, not a folder")
            self._dependencies[origin, name] = self._open(name, listed[name])
        return self._dependencies[origin, name]

    def _open(self, name: str, sources: Sources) -> Package:
        files = open_sources(sources)
        scope = files if isinstance(files, Scoped) else None
        identity = files.root if isinstance(files, Folder) else id(files)
        return self._by_identity.setdefault(identity, Package(name, files, scope=scope))

    def _constant(self, name: str, origin: Package) -> Symbol:
        package, constants = self._constant_package, self._constants
        if origin.scope is not None and name in origin.scope.constants:
            package, constants = origin, origin.scope.constants
        if name not in constants:
            hint = suggestion(name, constants) or f"; pass constants={{{name!r}: ...}}"
            raise _NotFoundError(f"`constants::{name}` has no value{hint}")
        module = package.by_file.get(name)
        if module is None:
            source = SourceText(declaration_of(name, constants[name]), "<constants>")
            module = package.by_file[name] = self._instantiate(package, (), source)
        return Symbol(module, module.variant.items[0])

    def _module(self, package: Package, path: NamePath) -> Module | None:
        if path not in package.by_path:
            stems = ["/".join(path)] if path else _TOP_MODULES
            found = (self._load(package, stem + end) for stem in stems for end in EXTENSIONS)
            package.by_path[path] = next(filter(None, found), None)
        return package.by_path[path]

    def _load(self, package: Package, file: str) -> Module | None:
        if file not in package.by_file:
            source = package.files.get(file)
            if source is None:
                source = package.files.get(f"./{file}")
            if isinstance(source, str):
                owner = "" if package is self._own else f"{package.name}/"
                source = SourceText(source, owner + file)
            if not isinstance(source, SourceText | None):
                raise ArgumentTypeError(f"the source of {file} must be str, not {type(source)}")
            package.by_file[file] = (
                self._instantiate(package, self._path_of(package, file), source) if source else None
            )
        return package.by_file[file]

    def _path_of(self, package: Package, file: str) -> NamePath:
        stem = file.rpartition(".")[0]
        is_top = stem == "package" or (stem == "lib" and not self._module(package, ("package",)))
        return () if is_top else tuple(stem.split("/"))

    def _instantiate(self, package: Package, path: NamePath, source: SourceText) -> Module:
        flags = self._flags if package.scope is None else self._flags | package.scope.flags
        return Module(package, path, source.display_name, variant_of(parse(source), flags))


def _import_named(module: Module, name: str) -> Import:
    imports = module.variant.imports[name]
    for other in imports[1:]:
        if other.path != imports[0].path:
            first = module.place(imports[0].start).describe("it is first imported here")
            message = f"`{name}` is imported twice; rename one with `as`"
            raise module.place(other.start).error(message, first)
    return imports[0]
