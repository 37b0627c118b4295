"""Writes a capture as the text of a probe."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from ttprobe_ops.capture.journal import Capture, CapturedOp
from ttprobe_ops.layout import INDENT, docstring, lines, literal

_IMPORTS = """# isort: split
from ttprobe import hookimpl
from ttprobe_ops.capture.replay import Replay"""
"""In this order whether or not a project counts ttprobe as its own."""
_ABOUT = (
    "Each function puts one op's inputs on the device and returns its call. Edit, copy or delete them: the "
    "reference is ttnn's golden function of whatever the call is."
)
_UPLOAD = '''def upload(values, dtype, layout, device=None, memory_config=None, **options):
    """Converts on the host, so that nothing is launched."""
    tensor = ttnn.from_torch(values, dtype=dtype, layout=layout, **options)
    return tensor if device is None else ttnn.to_device(tensor, device, memory_config)'''
_VARIES = "Its numbers changed from call to call. These are of the least accurate one."
_HOOKS = {
    "parameters": "",
    "cases": "given",
    "requires": "case, target",
    "setup_tensors": "device, case",
    "build_op": "case, tensors",
    "reference": "case, tensors",
    "metrics": "tensors",
    "report": "results",
}


@dataclass(frozen=True)
class ProbeFile:
    text: str
    values: dict[str, str]
    """A file beside it -> the same in the journal's folder."""


def values_line(folder: str) -> str:
    return f"VALUES = Path(__file__).parent / {literal(folder)}"


def named(capture: Capture) -> dict[str, CapturedOp]:
    """Such as linear_1 and linear_2, in the order of their first calls."""
    counts: Counter[str] = Counter()
    ops = {}
    for op in capture.ops.values():
        stem = op.description.op.rpartition(".")[2].strip("_")
        counts[stem] += 1
        ops[f"{stem}_{counts[stem]}"] = op
    return ops


def not_captured(capture: Capture) -> list[str]:
    is_cut_short = capture.fault and not capture.is_whole
    ending = [f"whatever was to come, since the script {capture.fault}"] if is_cut_short else []
    if ending and capture.ran_on:
        ending = [f"the rest of each test that failed; the others' ops are kept. The file {capture.fault}"]
    return [
        *(
            f"{op} at {source}{f' ({calls} calls)' if calls > 1 else ''}: {reason}"
            for (op, source, reason), calls in capture.left_out.items()
        ),
        *ending,
    ]


def probe_file(capture: Capture, script: str, device: str, values_folder: str) -> ProbeFile:
    values: dict[str, str] = {}
    functions = [_function(name, op, values) for name, op in named(capture).items()]
    options = []
    if missing := not_captured(capture):
        options.append(f"not_captured=[{', '.join(map(literal, missing))}]")
    if any(op.description.dispatch == "eth" for op in capture.ops.values()):
        options.append('dispatch="eth"')
    if grids := {tuple(op.description.grid) for op in capture.ops.values() if op.description.grid}:
        options.append(f"grid={max(grids)}")
    head = [
        docstring(f"The ops of {script}.", f"`probe capture` saw them on {device}. {_ABOUT}"),
        *(["from pathlib import Path"] if values else []),
        "import torch\nimport ttnn" if any("torch." in each for each in functions) else "import ttnn",
        _IMPORTS,
        *([values_line(values_folder)] if values else []),
        "\n".join(lines(f"Replay({', '.join(options)})", "replay = ")),
    ]
    hooks = [
        f"@hookimpl\ndef {hook}({arguments}):\n{INDENT}return replay.{hook}({arguments})"
        for hook, arguments in _HOOKS.items()
    ]
    return ProbeFile("\n\n\n".join(["\n\n".join(head), _UPLOAD, *functions, *hooks]) + "\n", values)


def _function(name: str, op: CapturedOp, values: dict[str, str]) -> str:
    description = op.description
    requires = ", ".join(f"{literal(option)}: {code}" for option, code in description.requires.items())
    arguments = [
        *map(literal, op.sources),
        f"calls={max(op.calls, 1)}",
        *([f"requires={{{requires}}}"] if requires else []),
        *([f"tune={literal(description.tune)}"] if description.tune and not op.failed else []),
        *(["guessed=True"] if description.guessed else []),
        *(["same_grid=True"] if description.same_grid else []),
        *(["was_wrong=True"] if op.wrong else []),
        *(["in_place=True"] if op.in_place else []),
        *(["checked=False"] if not description.checked or op.gives_nothing else []),
        *([f"failed={literal(op.failed)}"] if op.failed else []),
    ]
    text = [*lines(f"replay.case({', '.join(arguments)})", "@"), f"def {name}(device):"]
    for local in description.locals:
        code = local.code
        if local.file:
            file = next((each for each in values if values[each] == local.file), f"{name}.{local.name}.pt")
            values[file] = local.file
            code = code.replace("{values}", f"torch.load(VALUES / {literal(file)}, weights_only=True)", 1)
        text += [*_comment(local.comment), *lines(code, f"{local.name} = ", 1)]
    text += _comment(_VARIES if op.varies else "")
    return "\n".join([*text, *_comment(description.comment), *lines(description.call, "return lambda: ", 1)])


def _comment(text: str) -> list[str]:
    return [f"{INDENT}# {text}"] if text else []
