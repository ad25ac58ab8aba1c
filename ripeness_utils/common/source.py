"""What a Python file says: its functions without their comments, and its constants."""

import ast
from collections.abc import Iterator
from functools import cache
from types import CodeType

COMPUTED = object()  # stands for a value that is no literal


class SourceFile:
    def __init__(self, tree: ast.Module) -> None:
        self.values = _assigned(tree.body)  # by names such as "LUMA" and "Coral.FIRST_GAP"
        self._functions: dict[tuple[int, str], list[ast.AST]] = {}
        self._meaning = cache(_meaning)
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.Lambda):
                line = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
                self._functions.setdefault((line, getattr(node, "name", "<lambda>")), []).append(
                    node
                )

    def function(self, code: CodeType) -> tuple[str, list[tuple[str, str]]] | None:
        """Its text, and the outside names in it, each with the attribute that follows, if any."""
        nodes = self._functions.get((code.co_firstlineno, code.co_name))  # lambdas can share a line
        return self._meaning(*nodes) if nodes else None


@cache
def parse_source(source: bytes) -> SourceFile:
    try:
        return SourceFile(ast.parse(source))
    except SyntaxError:  # a cell with one of IPython's magics
        return SourceFile(ast.parse(""))


def _meaning(*functions: ast.AST) -> tuple[str, list[tuple[str, str]]]:
    for node in (node for function in functions for node in ast.walk(function)):
        if isinstance(node, ast.FunctionDef):
            node.body, node.returns = node.body[1:] if ast.get_docstring(node) else node.body, None
        elif isinstance(node, ast.arg):
            node.annotation = None
    used, local = set(), set()
    for node in (node for function in functions for node in ast.walk(function)):
        match node:
            case ast.arg(arg=name) | ast.Name(id=name, ctx=ast.Store()):
                local.add(name)
            case ast.Name(id=name):
                used.add((name, ""))
            case ast.Attribute(value=ast.Name(id=name), attr=attribute):
                used.add((name, attribute))
    text = " ".join(map(_text, functions))
    return text, sorted(pair for pair in used if pair[0] not in local)


def _text(node: object) -> str:
    """Like `ast.dump`, whose spelling differs between versions of Python."""
    if isinstance(node, ast.AST):
        fields = (_text(value) for _, value in ast.iter_fields(node) if value not in (None, []))
        return f"{type(node).__name__}({' '.join(fields)})"
    return f"[{' '.join(map(_text, node))}]" if isinstance(node, list) else repr(node)


def _assigned(body: list[ast.stmt], prefix: str = "") -> dict[str, object]:
    values: dict[str, object] = {}
    for node in body:
        if isinstance(node, ast.ClassDef):
            values |= _assigned(node.body, f"{node.name}.")
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                for name, value in _unpacked(target, node.value):
                    is_first = prefix + name not in values
                    values[prefix + name] = _literal(value) if is_first else COMPUTED
        elif not isinstance(node, ast.FunctionDef):  # such as `+=`, or an assignment under `if`
            names = (each.id for each in ast.walk(node) if isinstance(each, ast.Name))
            values |= {prefix + name: COMPUTED for name in names}
    return values


def _unpacked(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        for pair in zip(target.elts, value.elts, strict=False):
            yield from _unpacked(*pair)
    else:
        for name in (each.id for each in ast.walk(target) if isinstance(each, ast.Name)):
            yield name, value if isinstance(target, ast.Name) else target


def _literal(node: ast.expr) -> object:
    try:
        return ast.literal_eval(node)
    except ValueError:
        return COMPUTED
