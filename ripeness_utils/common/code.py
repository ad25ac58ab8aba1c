"""A digest of the code that some functions and classes really use, as it is in memory now.

From those objects, it follows each name that they mention, through this package and the user's own
files. So editing one head changes that head's digest alone, and so does `Coral.FIRST_GAP = 1` in a
notebook. Comments, docstrings, layout and the version of Python do not count. Neither do
libraries, nor this folder, whose plumbing decides no result.
"""

import re
import sys
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from importlib.util import module_from_spec
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from .cache import digest, file_digest
from .source import PACKAGE, functions_in, imported_files, meaning_of

NOTEBOOK = "__main__"  # the module of whatever a notebook's cells define

_originals: dict[str, dict[str, object]] = {}  # by module: its `_outline` as its file has it


class Code(NamedTuple):
    key: str
    edits: list[str]  # what is not as its file says, such as "Coral.FIRST_GAP"
    names: set[str]  # of its functions and classes that come from files


def read_code(*roots: object) -> Code:
    walk = _Walk()
    described = walk.describe(roots)
    return Code(digest(described, walk.definitions), sorted(walk.edits), walk.names)


def is_unedited() -> bool:
    """Whether all the modules that were read so far are still as their files say."""
    for module, original in _originals.items():
        now = _outline(sys.modules[module])
        if any(now[name] != original.get(name) for name in now if original.get(name) != []):
            return False
    return True


def import_file(file: Path) -> ModuleType:
    """As `import`, but an edited file is run again."""
    module, content = sys.modules.get(file.stem), file_digest(file)
    is_loaded = getattr(module, "__file__", None) == str(file)
    if module and is_loaded and imported_files.setdefault(str(file), content) == content:
        return module
    module = sys.modules[file.stem] = ModuleType(file.stem)
    module.__file__, imported_files[str(file)] = str(file), content
    sys.path.append(str(file.parent))  # for the files that it imports in turn
    try:
        exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    except BaseException:
        del sys.modules[file.stem]
        _originals.pop(file.stem, None)
        raise
    finally:
        sys.path.remove(str(file.parent))
    _originals[file.stem] = _outline(module)
    return module


class _Walk:
    """Describes values as JSON, and collects the definitions of the code that it meets."""

    def __init__(self) -> None:
        self.definitions: list[object] = []
        self.edits: set[str] = set()
        self.names: set[str] = set()
        self._seen: set[int] = set()
        self._functions_in = cache(functions_in)

    def describe(self, value: object) -> object:
        return _describe(value, self._visit)

    def _visit(self, code: Any) -> object:
        if id(code) not in self._seen and _is_followed(_home(code)):
            self._seen.add(id(code))
            if _home(code) != NOTEBOOK:
                self.names.add(code.__qualname__)
            define = self._class if isinstance(code, type) else self._function
            self.definitions.append(define(code))
        return code.__qualname__

    def _function(self, function: FunctionType) -> object:
        code = function.__code__
        nodes = self._functions_in(code.co_filename).get((code.co_firstlineno, code.co_name), [])
        text, names = meaning_of(code, *nodes)
        used = [self._global(function.__globals__, *name) for name in names]
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        return [
            text,
            used,
            self.describe([function.__defaults__, function.__kwdefaults__, closure]),
        ]

    def _global(self, scope: dict[str, Any], name: str, attribute: str) -> object:
        value, module = scope.get(name), scope["__name__"]
        if isinstance(value, ModuleType) and attribute and _is_followed(value.__name__):
            return self._global(vars(value), attribute, "")
        if name not in scope or name.startswith("__"):
            return None
        return self._named(module, name, value, f"{module.rpartition('.')[2]}.{name}")

    def _class(self, cls: type) -> object:
        members = {
            name: self._named(cls.__module__, name, member, name) for name, member in _members(cls)
        }
        return [self.describe(cls.__bases__), members]

    def _named(self, module: str, name: str, value: object, label: str) -> object:
        original = _original(module)
        if original.get(name) == []:  # an empty list or dict, which the code fills as it runs
            return None
        owner = name.rpartition(".")[0] or name  # of a class's member, that class
        if owner in original and original.get(name, ...) != _shallow(value):
            self.edits.add(label)
        return self.describe(value)


def _describe(value: Any, visit: Callable[[Any], object], within: tuple[int, ...] = ()) -> object:
    """`visit` says what stands for a function or a class."""
    if id(value) in within:
        return "itself"
    inner = partial(_describe, visit=visit, within=(*within, id(value)))
    match value := _unwrapped(value):
        case None | str():
            return value
        case int() | float():
            return repr(float(value))
        case dict():
            return [[inner(key), inner(item)] for key, item in value.items()]
        case list() | tuple():
            return [inner(item) for item in value]
        case set() | frozenset():
            return sorted(map(repr, value))
        case partial():
            return inner([value.func, value.args, value.keywords])
        case FunctionType() | type():
            return visit(value)
        case _ if hasattr(value, "tolist"):  # an array or a tensor
            return inner(value.tolist())
        case _ if hasattr(value, "__name__"):  # a module, or a library's compiled function
            return value.__name__
        case _ if type(value).__module__.startswith(f"{PACKAGE.name}.common"):
            return None
        case _ if callable(value) or _is_followed(type(value).__module__):
            # Such as a loss or a transform, whose repr leaves out most of its settings.
            settings = {k: v for k, v in getattr(value, "__dict__", {}).items() if k != "training"}
            return inner([type(value), settings])
    return re.sub(r"(?i) at 0x\w+", "", repr(value))


def _members(cls: type) -> Iterator[tuple[str, object]]:
    """Less those that Python itself adds, which differ between its versions."""
    for name, member in sorted(vars(cls).items()):
        member = _unwrapped(member)
        is_written = isinstance(member, FunctionType) and _is_followed(_home(member))
        is_written = is_written and member.__code__.co_filename != "<string>"
        if not name.startswith("__") or (is_written and not name.startswith("__annotate")):
            yield f"{cls.__qualname__}.{name}", member


def _shallow(value: object) -> object:
    """Enough to tell whether a name was given another value."""

    def place(code: Any) -> object:
        return _home(code), code.__qualname__

    return _describe(value, place)


def _outline(module: ModuleType) -> dict[str, object]:
    values = {name: value for name, value in vars(module).items() if not name.startswith("__")}
    for value in list(values.values()):
        if isinstance(value, type) and value.__module__ == module.__name__:
            values |= _members(value)
    return {name: _shallow(value) for name, value in values.items()}


def _original(module: str) -> dict[str, object]:
    """A module of ours may have been changed before we first look, so its file is run again."""
    if module not in _originals and is_ours(module):
        spec: Any = sys.modules[module].__spec__
        spec.loader.exec_module(fresh := module_from_spec(spec))
        _originals[module] = _outline(fresh)
    return _originals.get(module, {})


def is_ours(module: str) -> bool:
    return module.partition(".")[0] == PACKAGE.name


def _is_followed(module: str) -> bool:
    if is_ours(module):
        return not module.startswith(f"{PACKAGE.name}.common")
    file = getattr(sys.modules.get(module), "__file__", None)
    is_library = not file or not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    is_standard = module.partition(".")[0] in sys.stdlib_module_names
    return module == NOTEBOOK or not (is_library or is_standard)


def _home(code: Any) -> str:
    """The module in which it was written. `functools.wraps` would give another `__module__`."""
    return (
        code.__globals__.get("__name__", "") if isinstance(code, FunctionType) else code.__module__
    )


def _unwrapped(value: Any) -> Any:
    """Past properties, and past the decorators of Python and of libraries."""
    if isinstance(value, property | cached_property):
        value = value.fget if isinstance(value, property) else value.func
    if isinstance(value, type) or not hasattr(value, "__wrapped__"):
        return value
    is_own = isinstance(value, FunctionType) and _is_followed(_home(value))
    return value if is_own else _unwrapped(value.__wrapped__)
