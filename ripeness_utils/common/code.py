"""A digest of the code that some functions and classes really use, as it is in memory now.

From those objects, it follows each name that they mention, through this package and the user's own
files. So editing one head changes that head's digest alone, and so does `Coral.FIRST_GAP = 1` in a
notebook. Comments, docstrings, layout and the version of Python do not count. Neither do
libraries, nor this folder, whose plumbing decides no result.
"""

import inspect
import linecache
import re
import sys
from functools import cache, cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from .cache import digest, file_digest
from .errors import WorkbookError
from .source import COMPUTED, SourceFile, parse_source

PACKAGE = Path(__file__).parents[1]
NOTEBOOK = "__main__"  # the module of whatever a notebook's cells define

# Code in memory must not be described by a file that was edited after it was imported.
_imported = {str(file): file_digest(file) for file in PACKAGE.rglob("*.py")}


class Code(NamedTuple):
    key: str
    edits: list[str]  # what is not as its file says, such as "Coral.FIRST_GAP"


def read_code(*roots: object) -> Code:
    walk = _Walk()
    names = walk.describe(roots)
    from_cells = [_name(root) for root in roots if getattr(root, "__module__", "") == NOTEBOOK]
    return Code(digest(names, walk.definitions), sorted({*walk.edits, *from_cells}))


def import_file(file: Path) -> ModuleType:
    """As `import`, but an edited file is run again."""
    module, content = sys.modules.get(file.stem), file_digest(file)
    is_loaded = getattr(module, "__file__", None) == str(file)
    if module and is_loaded and _imported.setdefault(str(file), content) == content:
        return module
    module = sys.modules[file.stem] = ModuleType(file.stem)
    module.__file__, _imported[str(file)] = str(file), content
    sys.path.append(str(file.parent))  # for the files that it imports in turn
    try:
        exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    except BaseException:
        del sys.modules[file.stem]
        raise
    finally:
        sys.path.remove(str(file.parent))
    return module


class _Walk:
    def __init__(self) -> None:
        self.definitions: list[object] = []
        self.edits: set[str] = set()
        self._seen: set[int] = set()
        self._files = cache(_parse_file)

    def describe(self, value: Any) -> object:
        """As JSON. A function or a class gives its name, and adds its definition."""
        match value := _unwrapped(value):
            case None | bool() | int() | float() | str():
                return value
            case dict():
                return self.describe(list(value.items()))
            case list() | tuple():
                return [self.describe(item) for item in value]
            case set() | frozenset():
                return sorted(map(repr, value))
            case partial():
                return self.describe([value.func, value.args, value.keywords])
            case FunctionType() | type():
                if self._is_new(value) and _is_followed(value.__module__):
                    define = self._class if isinstance(value, type) else self._function
                    self.definitions.append(define(value))
                return _name(value)
            case ModuleType():
                return value.__name__
            case _ if hasattr(value, "tolist"):  # an array or a tensor
                return repr(value.tolist())
            case _ if self._is_new(value) and _is_followed(type(value).__module__):
                return self.describe([type(value), getattr(value, "__dict__", None)])
        is_plumbing = type(value).__module__.startswith(f"{PACKAGE.name}.common")
        return "" if is_plumbing else re.sub(r" at 0x\w+", "", repr(value))

    def _is_new(self, value: object) -> bool:
        new = id(value) not in self._seen
        self._seen.add(id(value))
        return new

    def _function(self, function: FunctionType) -> object:
        code = function.__code__
        text, names = self._files(code.co_filename).function(code) or _bytecode(code)
        used = [self._global(function.__globals__, *name) for name in names]
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        return [
            text,
            used,
            self.describe([function.__defaults__, function.__kwdefaults__, closure]),
        ]

    def _global(self, scope: dict[str, Any], name: str, attribute: str) -> object:
        value = scope.get(name)
        if isinstance(value, ModuleType) and attribute and _is_followed(value.__name__):
            return self._global(vars(value), attribute, "")
        written = self._values_in(scope["__name__"]).get(name, COMPUTED)
        if isinstance(written, list | dict) and not written:  # it is filled as the code runs
            return None
        if name in scope and _differs(value, written, scope["__name__"]):
            self.edits.add(f"{scope['__name__'].rpartition('.')[2]}.{name}")
        return self.describe(value)

    def _class(self, cls: type) -> object:
        written, members = self._values_in(cls.__module__), {}
        for name, member in sorted(vars(cls).items()):
            member, qualified = _unwrapped(member), f"{cls.__name__}.{name}"
            is_written = qualified in written or self._is_written(member)
            if name.startswith("_") and not is_written:  # Python's own, which vary by version
                continue
            was_added = None if isinstance(member, int | float | str) else COMPUTED
            was_swapped = (
                is_ours(cls.__module__) and callable(member) and _name(member) != qualified
            )
            if was_swapped or _differs(member, written.get(qualified, was_added), cls.__module__):
                self.edits.add(qualified)
            members[name] = member
        return self.describe([cls.__bases__, members])

    def _is_written(self, member: object) -> bool:
        if not (isinstance(member, FunctionType) and _is_followed(member.__module__)):
            return False
        return bool(self._files(member.__code__.co_filename).function(member.__code__))

    def _values_in(self, module: str) -> dict[str, object]:
        return self._files(getattr(sys.modules.get(module), "__file__", None) or "").values


def _differs(value: object, written: object, module: str) -> bool:
    """Whether something in a module is not what that module's file put there."""
    if module == NOTEBOOK:
        return False
    if isinstance(value := _unwrapped(value), FunctionType | type):
        is_users = _is_followed(value.__module__) and not is_ours(value.__module__)
        return value.__module__ == NOTEBOOK or (is_users and is_ours(module))
    is_plain = isinstance(value, int | float | str | tuple | list)
    return is_plain and written is not COMPUTED and repr(value) != repr(written)


def is_ours(module: str) -> bool:
    return module.partition(".")[0] == PACKAGE.name


def _is_followed(module: str | None) -> bool:
    if not module or module == NOTEBOOK:
        return bool(module)
    if is_ours(module):
        return not module.startswith(f"{PACKAGE.name}.common")
    file = getattr(sys.modules.get(module), "__file__", None)
    is_library = not file or "-packages" in file
    return not (is_library or module.partition(".")[0] in sys.stdlib_module_names)


def _name(value: object) -> str:
    return getattr(value, "__qualname__", type(value).__name__)


def _unwrapped(value: Any) -> Any:
    match value:
        case property():
            value = value.fget
        case cached_property():
            value = value.func
        case classmethod():
            value = value.__func__
    return inspect.unwrap(value) if callable(value) and not isinstance(value, type) else value


def _bytecode(code: CodeType) -> tuple[str, list[tuple[str, str]]]:
    """For a function with no source, as from `python -c`."""
    constants = [_bytecode(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return repr([code.co_code, code.co_names, constants]), [(name, "") for name in code.co_names]


def _parse_file(name: str) -> SourceFile:
    if not Path(name).is_file():  # a notebook's cell
        return parse_source("".join(linecache.getlines(name)).encode())
    if _imported.setdefault(name, file_digest(name)) != file_digest(name):
        raise WorkbookError(
            f"{Path(name).name} was edited after its import. Restart the kernel or the command."
        )
    return parse_source(Path(name).read_bytes())
