"""Writing imported rules to a file of `[[rules]]`, which is for the administrator to try."""

import json
from pathlib import Path

from baleen_core.settings import load_settings
from baleen_core.settings.rules import PatternRule
from baleen_trainer.admin.importing.lists import Imported


def new_to(path: Path, found: Imported) -> list[PatternRule]:
    """The rules that the file lacks. Any that it has in another form is noted as left out."""
    there = {rule.name: rule for rule in load_settings(path).rules} if path.exists() else {}
    differing = (rule.name for rule in found.rules if there.get(rule.name, rule) != rule)
    found.left += [f"{name}: {path} has another rule of that name" for name in differing]
    return [rule for rule in found.rules if rule.name not in there]


def lines_of(rule: PatternRule) -> list[str]:
    # In single quotes, a backslash is only a backslash.
    is_plain = "'" not in rule.pattern and rule.pattern.isprintable()
    pattern = f"'{rule.pattern}'" if is_plain else _toml(rule.pattern)
    return [
        "",
        "[[rules]]",
        f"name = {_toml(rule.name)}",
        f"field = {_toml(rule.field)}",
        f"pattern = {pattern}",
        f"points = {rule.points}",
    ]


def _toml(value: object) -> str:
    """JSON and TOML agree on strings and lists, but for one control character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
