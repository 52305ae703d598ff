"""What the manual names exists, and what exists is in the manual."""

import ast
import re
import shlex

import pytest
import skips

import tokenfeed
from docs import manual, write_commands
from tokenfeed._binary import binary

each_page = pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)
FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]*")
OTHER_TOOLS_FLAGS = {"--long"}  # zstd


@pytest.fixture(scope="module")
def flags():
    """The flags of each command, from the binary's help."""
    commands = write_commands.commands(binary())
    return {command.words: {flag.name for flag in command.flags} for command in commands}


def calls(shell):
    """The arguments of each tokenfeed command in some shell code."""
    for line in shell.replace("\\\n", " ").splitlines():
        for rest in re.findall(r"(?:^\s*|[|;&] )tokenfeed (.*)", line):
            words = shlex.split(rest, comments=True)
            yield words[: min([*(words.index(end) for end in ("|", "&&") if end in words), len(words)])]


@pytest.mark.parametrize("page", [*manual.PAGES, manual.ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_resolve(page):
    for link in manual.links(page):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), link
            assert not anchor or anchor in manual.anchors(target), link


def test_the_readme_lists_every_page():
    readme, *others = manual.PAGES
    assert {str(page.relative_to(manual.ROOT)) for page in others} - set(manual.links(readme)) == set()


@each_page
def test_commands_and_flags_exist(page, flags):
    """This also covers prose, and the snippets that cannot run."""
    shell = [snippet.code for snippet in manual.snippets(page) if snippet.language == "sh"]
    for code in shell + manual.inline_code(page):
        if code.startswith("--") and page.name != "frameworks.md":  # tests/frameworks checks Megatron's
            assert set(FLAG.findall(code)) - OTHER_TOOLS_FLAGS.union(*flags.values()) == set(), code
        for words in calls(code):
            command = max((known for known in flags if tuple(words[: len(known)]) == known), key=len)
            # A forked worker's client starts `relay`, which the help leaves out.
            assert command or words[0] == "relay" or words[0] in flags[()], code
            assert {word.partition("=")[0] for word in words if FLAG.match(word)} <= flags[command], code


@each_page
def test_python_names_exist(page, flags):
    python = [snippet.code for snippet in manual.snippets(page) if snippet.language == "python"]
    known = {flag[2:].replace("-", "_") for flag in flags["build",] | flags["merge",]} | {"engine", "parts"}
    for node in ast.walk(ast.parse("\n".join(python))):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "tokenfeed":
            assert node.attr in tokenfeed.__all__
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "tokenfeed.build":
            assert {keyword.arg for keyword in node.keywords} <= known


def test_the_page_of_commands_is_current():
    written = write_commands.PAGE.read_text(encoding="utf-8")
    assert written == write_commands.page(binary()), "the help has changed: run `make generate`"


def test_every_command_and_flag_is_in_the_manual(cli, flags):
    """It reads the help anew, so that a line which the generator cannot parse is noticed."""
    text = write_commands.PAGE.read_text(encoding="utf-8")
    sections = dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", text, re.M))
    for command in flags.keys() - {(), ("tokenizer",)}:
        listed = cli(*command, "--help").stdout.partition("\nFlags:")[2]
        own = set(re.findall(r"^ +(--[\w-]+)", listed, re.M))
        assert own - set(FLAG.findall(sections[" ".join(command)])) == set(), command


def test_every_option_of_a_dataset_and_its_loader_is_in_the_manual():
    """The flags of `show` are those options."""
    (show,) = (command for command in write_commands.commands(binary()) if command.words == ("show",))
    options = set(re.findall(r"the \w+ option (\w+)", " ".join(flag.meaning for flag in show.flags)))
    assert "max_length" in options
    assert options - set(manual.inline_code(manual.ROOT / "docs/reference/python.md")) == set()


def test_each_stated_skip_is_explained():
    text = (manual.ROOT / "docs/internals/testing.md").read_text(encoding="utf-8")
    assert [piece for piece in skips.STATED if piece not in text] == []
