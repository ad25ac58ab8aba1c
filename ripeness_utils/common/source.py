"""What a function says, without its comments, docstring, annotations and layout."""

import ast
import dis
import linecache
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType
from typing import NamedTuple

from .cache import file_digest
from .errors import WorkbookError

PACKAGE = Path(__file__).parents[1]

# Code in memory must not be described by a file that was edited after its import.
imported_files = {str(file): file_digest(file) for file in PACKAGE.rglob("*.py")}

Functions = dict[tuple[int, str], list[ast.AST]]  # by first line and name; lambdas can share both


class Meaning(NamedTuple):
    text: str
    names: list[tuple[str, str]]  # the globals that it uses, each with any attribute that follows


def functions_in(file: str) -> Functions:
    if not Path(file).is_file():  # a notebook's cell
        return _parse("".join(linecache.getlines(file)).encode())
    if imported_files.setdefault(file, file_digest(file)) != file_digest(file):
        raise WorkbookError(
            f"{Path(file).name} was edited after its import. Restart the kernel or the command."
        )
    return _parse(Path(file).read_bytes())


@cache
def _parse(source: bytes) -> Functions:
    functions: Functions = {}
    with suppress(SyntaxError):  # a cell with one of IPython's magics
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.FunctionDef | ast.Lambda):
                line = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
                functions.setdefault((line, getattr(node, "name", "<lambda>")), []).append(node)
    return functions


@cache
def meaning_of(code: CodeType, *nodes: ast.AST) -> Meaning:
    """Without `nodes`, as under `python -c`, it goes by the bytecode."""
    blocks = [code]
    for block in blocks:
        blocks += [each for each in block.co_consts if isinstance(each, CodeType)]
    instructions = [each for block in blocks for each in dis.get_instructions(block)]
    loaded = {each.argval for each in instructions if each.opname == "LOAD_GLOBAL"}
    if not nodes:
        text = re.sub(
            r" at 0x\w+", "", repr([(each.opname, each.argrepr) for each in instructions])
        )
        return Meaning(text, [(name, "") for name in sorted(loaded)])

    names = set()
    for node in (each for root in nodes for each in ast.walk(root)):
        match node:
            case ast.FunctionDef():
                node.body = node.body[1:] if ast.get_docstring(node) else node.body
                node.returns = None
            case ast.arg():
                node.annotation = None
            case ast.Name(id=name) if name in loaded:
                names.add((name, ""))
            case ast.Attribute(value=ast.Name(id=name), attr=attribute) if name in loaded:
                names.add((name, attribute))
    return Meaning(_text(list(nodes)), sorted(names))


def _text(node: object) -> str:
    """Like `ast.dump`, whose spelling differs between versions of Python."""
    if isinstance(node, ast.AST):
        fields = (_text(value) for _, value in ast.iter_fields(node) if value not in (None, []))
        return f"{type(node).__name__}({' '.join(fields)})"
    return f"[{' '.join(map(_text, node))}]" if isinstance(node, list) else repr(node)
