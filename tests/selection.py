"""A pytest plugin that deselects the tests that are not for this run, and says how many and why."""

import collections
import os
from pathlib import Path

import pytest

VARIABLE = "TOKENFEED_TEST_DATA"
# Resolved at once, since tests change the working folder.
PUBLIC_FOLDER = Path(os.environ[VARIABLE]).resolve() if os.environ.get(VARIABLE) else None
# Each has tests/frameworks/test_NAME.py, which imports only in an environment of `make compat`.
FRAMEWORKS = ("torchtitan", "megatron", "olmo")
_FRAMEWORK_TESTS = {Path(__file__).parent / f"frameworks/test_{name}.py" for name in FRAMEWORKS}
_COUNTS = pytest.StashKey[dict]()


def public_folder():
    if PUBLIC_FOLDER is None:
        pytest.fail(f"{VARIABLE} is not set\nhint: mark this test with pytest.mark.public_files")
    if not PUBLIC_FOLDER.is_dir():
        pytest.fail(
            f"{VARIABLE} names {PUBLIC_FOLDER}, which is not a folder\nhint: see docs/internals/testing.md"
        )
    return PUBLIC_FOLDER


def pytest_configure(config):
    config.addinivalue_line("markers", f"public_files: reads the folder that {VARIABLE} names")
    config.addinivalue_line("markers", "soak: too heavy for CI; runs only with -m soak")
    config.stash[_COUNTS] = {}


def pytest_ignore_collect(collection_path):
    """pytest does not ask about a file that its command line names."""
    return collection_path in _FRAMEWORK_TESTS or None


def pytest_itemcollected(item):
    if "public" in getattr(item, "fixturenames", ()):
        item.add_marker("public_files")


def _reason_to_leave_out(item):
    if item.get_closest_marker("public_files") and PUBLIC_FOLDER is None:
        return f"they read public files, and {VARIABLE} is not set (see docs/internals/testing.md)"
    if item.get_closest_marker("soak") and item.config.option.markexpr != "soak":
        return "they are too heavy for CI, and `make soak` runs them"
    return None


# Last, so that it counts only tests that -k and -m have chosen.
@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    groups = collections.defaultdict(list)
    for item in items:
        groups[_reason_to_leave_out(item)].append(item)
    items[:] = groups.pop(None, [])
    for reason, group in groups.items():
        config.hook.pytest_deselected(items=group)
        config.stash[_COUNTS][reason] = len(group)
    if hasattr(config, "workeroutput"):
        config.workeroutput["deselected"] = config.stash[_COUNTS]


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    """Under xdist only the workers collect, and each of them finds the same tests."""
    node.config.stash[_COUNTS].update(getattr(node, "workeroutput", {}).get("deselected", {}))


def pytest_terminal_summary(terminalreporter, config):
    for reason, count in config.stash[_COUNTS].items():
        terminalreporter.write_line(f"{count} test(s) deselected: {reason}", yellow=True)
