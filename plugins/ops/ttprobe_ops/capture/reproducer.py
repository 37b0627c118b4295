"""Writes one case of a captured probe, with the user's edits, as a script that needs only ttnn and torch."""

from __future__ import annotations

import ast
import difflib
import re
import textwrap
from dataclasses import dataclass

from ttprobe import UsageError
from ttprobe_ops.capture.probe_file import values_line
from ttprobe_ops.layout import INDENT, docstring, lines

_GOLDEN = '''def on_host(value):
    if isinstance(value, (list, tuple)):
        return type(value)(map(on_host, value))
    if not isinstance(value, ttnn.Tensor):
        return value
    values = ttnn.to_torch(value)
    return values.double() if values.is_floating_point() else values.long()


def golden(op):
    """ttnn's golden function for the op, in float64."""
    function = ttnn.get_golden_function(op)
    return lambda *args, **kwargs: function(
        *on_host(args),
        **{name: on_host(value) for name, value in kwargs.items()},
    )'''
_COMPARE = """got, expected = on_host(output).flatten().double(), expected.flatten().double()
print(f"relative L2 error: {(got - expected).norm() / expected.norm():.2%}")"""


@dataclass(frozen=True)
class Reproducer:
    case: str
    plain: str
    compared: str | None
    """The same with a comparison, where the call is of one op on one chip."""
    values: list[str]
    """The files that it loads."""


def is_captured_probe(tree: ast.Module) -> bool:
    return any(
        isinstance(each, ast.ImportFrom) and each.module == "ttprobe_ops.capture.replay" for each in tree.body
    )


def values_folder_of(tree: ast.Module) -> str | None:
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name("VALUES")], ast.BinOp(right=ast.Constant(str(folder)))):
                return folder
    return None


def reproducer(text: str, wanted: str, values_folder: str) -> Reproducer:
    tree, rows = ast.parse(text), text.split("\n")
    function, decorator = _choose(tree, wanted)
    match function:
        case ast.FunctionDef(body=[*_, ast.Return(ast.Lambda(body=call)) as last]):
            setup = rows[function.lineno : last.lineno - 1]
        case _:
            raise UsageError(f"{function.name}() must end with `return lambda: ...` to be written out alone.")
    made = (ast.get_source_segment(text, call) or "").split("\n")
    requires = _requires(decorator)
    needed = _needed(tree, [*function.body])
    shared = [
        values_line(values_folder) if _defines(each) == {"VALUES"} else _source(each, rows) for each in needed
    ]
    imports = [code for code in shared if code.startswith(("import ", "from "))]
    head = [
        docstring(f"Makes one call of {_what(call)}. It needs only ttnn and torch."),
        *filter(None, ["\n".join(each for each in imports if each not in ("import torch", "import ttnn"))]),
        "import torch\nimport ttnn",
        *(code for code in shared if code not in imports and not code.startswith(("def ", "@", "class "))),
    ]
    functions = [code for code in shared if code.startswith(("def ", "@", "class "))]

    def script(helpers: list[str], before: list[str], after: str) -> str:
        body = [*setup, *before, f"{INDENT}output = {made[0]}", *made[1:], textwrap.indent(after, INDENT)]
        run = "\n".join([f"def reproduce({ast.unparse(function.args)}):", *body])
        return "\n\n\n".join(["\n\n".join(head), *functions, *helpers, run, _main(requires)]) + "\n"

    compared = None
    if isinstance(call, ast.Call) and "mesh" not in requires:
        op = ast.unparse(call.func)
        reference = [f"{INDENT}expected = golden({op}){made[0].removeprefix(op)}", *made[1:]]
        compared = script([_GOLDEN], reference, _COMPARE)
    files = [each for node in [*function.body, *needed] for each in _loaded_files(node)]
    plain = script([], [], "ttnn.synchronize_device(device)\nprint(output)")
    return Reproducer(function.name, plain, compared, list(dict.fromkeys(files)))


def _choose(tree: ast.Module, wanted: str) -> tuple[ast.FunctionDef, ast.Call]:
    """By its name, else by that less its number, else by a source line."""
    cases = {
        function.name: (function, decorator)
        for function in tree.body
        if isinstance(function, ast.FunctionDef)
        for decorator in function.decorator_list
        if isinstance(decorator, ast.Call) and ast.unparse(decorator.func).endswith(".case")
    }
    if wanted in cases:
        return cases[wanted]
    found = [
        name
        for name, (_, decorator) in cases.items()
        if re.sub(r"_\d+$", "", name) == wanted.removeprefix("ttnn.")
        or wanted in [each.value for each in decorator.args if isinstance(each, ast.Constant)]
    ]
    if len(found) == 1:
        return cases[found[0]]
    if found:
        raise UsageError(f"--op {wanted!r} fits {len(found)} ops. Name one: {', '.join(found)}.")
    near = difflib.get_close_matches(wanted, cases, 10, 0)
    raise UsageError(f"There is no op {wanted!r}. The nearest are: {', '.join(near) or 'none'}.")


def _what(call: ast.expr) -> str:
    return ast.unparse(call.func) if isinstance(call, ast.Call) else "a ttnn op"


def _requires(decorator: ast.Call) -> dict[str, ast.expr]:
    given = next((each.value for each in decorator.keywords if each.arg == "requires"), ast.Dict([], []))
    if not (isinstance(given, ast.Dict) and all(isinstance(key, ast.Constant) for key in given.keys)):
        raise UsageError("To write an op out alone, its `requires` must be spelled out as a dict.")
    return {ast.literal_eval(key): value for key, value in zip(given.keys, given.values, strict=True) if key}


def _main(requires: dict[str, ast.expr]) -> str:
    code = {name: ast.unparse(value) for name, value in requires.items()}
    options = [f"{name}={value}" for name, value in code.items() if name not in ("grid", "mesh", "fabric")]
    opening, closing = f"open_device({', '.join(['device_id=0', *options])})", "close_device"
    if "mesh" in code:
        opening = f"open_mesh_device({', '.join(['ttnn.MeshShape' + code['mesh'], *options])})"
        closing = "close_mesh_device"
    fabric = requires.get("fabric")
    name = fabric.value if isinstance(fabric, ast.Constant) else None
    steps = [
        *([f"{INDENT}ttnn.set_fabric_config(ttnn.FabricConfig.{name!s})"] if name else []),
        f"{INDENT}torch.manual_seed(0)",
        *lines(f"ttnn.{opening}", "device = ", 1),
        f"{INDENT}try:\n{INDENT * 2}reproduce(device)\n{INDENT}finally:\n{INDENT * 2}ttnn.{closing}(device)",
    ]
    return "\n".join(['if __name__ == "__main__":', *steps])


def _defines(statement: ast.stmt) -> set[str]:
    if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
        return {statement.name}
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        return {(each.asname or each.name).partition(".")[0] for each in statement.names}
    return {
        each.id
        for each in ast.walk(statement)
        if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
    }


def _needed(tree: ast.Module, users: list[ast.stmt]) -> list[ast.stmt]:
    """The module's statements that define what the users read, and so on, in their order."""
    needed: list[ast.stmt] = []
    while users:
        names = [each for user in users for each in ast.walk(user) if isinstance(each, ast.Name)]
        read = {each.id for each in names if isinstance(each.ctx, ast.Load)} - {
            each.id for each in names if isinstance(each.ctx, ast.Store)
        }
        users = [each for each in tree.body if each not in needed and _defines(each) & read]
        needed += users
    return [each for each in tree.body if each in needed]


def _source(statement: ast.stmt, rows: list[str]) -> str:
    first = min(each.lineno for each in [statement, *getattr(statement, "decorator_list", [])])
    return "\n".join(rows[first - 1 : statement.end_lineno])


def _loaded_files(node: ast.AST) -> list[str]:
    files = []
    for each in ast.walk(node):
        match each:
            case ast.BinOp(ast.Name("VALUES"), ast.Div(), ast.Constant(str(file))):
                files.append(file)
    return files
