"""The docs agree with the commands, the public names and each other."""

import dataclasses
import inspect
import re

import click
import pytest

import ttprobe
import ttprobe.plugin
from authors.pages import FENCE, PAGES, ROOT, block_commands, inline_commands, page
from ttprobe._cli import cli
from ttprobe._contract.hooks import ProbeHooks
from ttprobe._worker.space import Space
from ttprobe.plugin import Device, Instrument, Session, TtnnDevice

each_page = pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
COMMANDS = cli.list_commands(click.Context(cli))


def command_named(name):
    return cli.get_command(click.Context(cli), name)


def flags_of(command):
    options = [param for param in command.params if isinstance(param, click.Option) and not param.hidden]
    return {flag for option in options for flag in (*option.opts, *option.secondary_opts)}


def parse_error(words):
    try:
        if words[0].startswith("-"):
            cli.make_context("probe", list(words))
        else:
            command_named(words[0]).make_context(words[0], words[1:])
    except click.ClickException as error:
        return error.format_message()
    except click.exceptions.Exit:  # --help and --version
        pass
    return None


def test_a_wrong_command_line_would_be_noticed():
    text = "```sh\n$ A=1 scripts/probe run x --ouy f > log\nprobe rum\nprobe run x \\\n --shard $I/2 # y\n```"
    wrong_flag, wrong_command, right = map(parse_error, block_commands(text))
    assert ("--ouy" in wrong_flag, "no command 'rum'" in wrong_command, right) == (True, True, None)


@each_page
def test_command_lines_parse(path):
    errors = {" ".join(words): parse_error(words) for words in block_commands(path.read_text())}
    assert {line: error for line, error in errors.items() if error} == {}


@each_page
def test_commands_in_prose_exist_with_their_flags(path):
    for name, *words in inline_commands(path.read_text()):
        if name[0].islower():
            assert name in COMMANDS
            used = set(re.findall(r"(?<![\w-])--[a-z][\w-]*", " ".join(words)))
            assert used <= {"--help", *flags_of(command_named(name))}, name


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_on_its_page_and_every_flag_has_help(name):
    assert f"probe {name}" in page("commands.md")
    options = [param for param in command_named(name).params if isinstance(param, click.Option)]
    assert [option.name for option in options if not (option.help or option.hidden)] == []


def anchors(path):
    headings = re.findall(r"^#+ (.*)$", FENCE.sub("", path.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_relative_links_resolve(path):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", FENCE.sub("", path.read_text())):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def unmentioned(names, text):
    code = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`]+`", FENCE.sub("", text)))))
    return sorted(name for name in names if not name.startswith("_") and name not in code)


def test_the_hooks_page_covers_the_public_names():
    text = page("hooks.md")
    nouns = (ttprobe.Param, ttprobe.Target, ttprobe.Variant, ttprobe.Work)
    fields = [field.name for noun in nouns for field in dataclasses.fields(noun)]
    assert unmentioned([*ttprobe.__all__, *fields, *inspect.signature(ttprobe.run).parameters], text) == []
    for name, hook in inspect.getmembers(ProbeHooks, inspect.isfunction):
        assert f"`{name}({', '.join(list(inspect.signature(hook).parameters)[1:])})`" in text


def test_the_helpers_page_covers_the_helpers():
    source = "".join(path.read_text() for path in (ROOT / "core/ttprobe/tt").glob("*.py"))  # ttnn is slow
    assert unmentioned(re.findall(r"^ *(?:def|class) (\w+)", source, re.MULTILINE), page("helpers.md")) == []


def test_the_plugins_page_covers_the_public_names():
    methods = [name for kind in (Device, Session, TtnnDevice, Instrument) for name in vars(kind)]
    text = page("plugins.md") + page("instruments.md")
    assert unmentioned([*methods, *ttprobe.plugin.__all__], text) == []


def test_typed_values_mean_what_the_table_says():
    rows = re.findall(r"^\| `(.*)` \| `(.*)` \| `(\[.*\])` \|$", page("hooks.md"), re.MULTILINE)
    assert len(rows) > 10
    for default, typed, values in rows:
        cases = Space({"n": eval(default)}, None).expand([typed], {}, [])
        assert repr([ttprobe.Case(case).n for case in cases]) == repr(eval(values)), typed
