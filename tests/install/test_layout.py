"""The packages depend on each other in one direction, and a group of columns is one file."""

import ast
import graphlib
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from tests import samples

ROOT = Path(__file__).parents[2]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts[1:]).removesuffix(".__init__"): path
    for folder in ("core", "milter", "trainer")
    for pattern in ("*.py", "*.pyi")  # The second stands for a compiled module.
    for path in (ROOT / folder).rglob(pattern)
}
NEW_GROUP = """
from baleen_core.columns.group import Group

urgent = lambda analysis: b"importance" in analysis.message.headers
GROUP = Group(name="urgency", place=40, columns={"urgency:marked": urgent})
"""
# The command, with one more folder of groups.
UPGRADED = """
import importlib.util, sys
spec = importlib.util.spec_from_file_location("baleen_core.columns.groups", sys.argv[1])
groups = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
groups.__path__.append(sys.argv[2])
from baleen_trainer.cli import main
sys.exit(main(sys.argv[3:]))
"""


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("baleen_"):
            for name in node.names:
                inner = f"{node.module}.{name.name}"
                yield inner if inner in MODULES else node.module


@pytest.mark.parametrize("depth", [1, 2, 9], ids=["packages", "folders", "modules"])
def test_nothing_imports_in_a_circle(depth):
    graph = defaultdict(set)
    for module, path in MODULES.items():
        for used in imports(path):
            ours, theirs = (tuple(name.split(".")[:depth]) for name in (module, used))
            graph[ours] |= {theirs} - {ours}
    assert list(graphlib.TopologicalSorter(graph).static_order())


def test_the_programs_share_only_the_core_and_training_needs_no_study():
    for module, path in MODULES.items():
        for used in imports(path):
            assert used.partition(".")[0] in ("baleen_core", module.partition(".")[0])
            if ".studies" in used:
                assert ".studies" in module or module.endswith("commands.reproduce")


def test_retraining_offers_a_new_group_once(baleen, tmp_path):
    state = ["--state-dir", tmp_path / "state"]
    baleen("train", *samples.write_sources(tmp_path, 150, 100), "--groups", "evidence", *state)
    samples.write_folder(tmp_path / "ham", map(samples.ham, range(150, 170)))
    (tmp_path / "groups").mkdir()
    (tmp_path / "groups/urgency.py").write_text(NEW_GROUP)
    shipped = MODULES["baleen_core.columns.groups"]
    command = [sys.executable, "-c", UPGRADED, shipped, tmp_path / "groups", "retrain", *state]

    first = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "new columns (urgency)" in first.stderr and "Promoted" in first.stdout
    assert "urgency, 0 of 1" in first.stdout and "structure" not in first.stdout
    again = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Searching" not in again.stderr
