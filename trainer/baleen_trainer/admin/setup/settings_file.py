"""Editing baleen.toml a line at a time, so that its comments and its order stay."""

import re
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import msgspec

from baleen_core.settings import Settings, SettingsError, load_settings
from baleen_trainer.admin.setup.steps import Edit, read


class SettingsFile:
    """The text of baleen.toml, edited in memory until `edits` is applied."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._original = read(path) or ""
        self._text = self._original.removeprefix("\ufeff")

    def get(self, key: str) -> Any:
        """The value that the file gives a key such as `ledger.url`, or None."""
        try:
            value: Any = tomllib.loads(self._text)
        except tomllib.TOMLDecodeError as error:
            raise SettingsError(f"{self.path}: {error}") from error
        for name in key.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        return value

    def add(self, key: str, value: object) -> None:
        """Set a key that isn't set: in its table, else in place of the comment that shows it.

        Were the comment to stay, taking its "#" away would give the key twice.
        """
        table, _, name = key.rpartition(".")
        written = f" = {msgspec.json.encode(value).decode()}\n"
        first_table = re.search(r"^\s*\[", self._text, re.MULTILINE)
        top = self._text[: first_table.start()] if first_table else self._text
        if heading := table and re.search(rf"^\s*\[{table}\].*\n", self._text, re.MULTILINE):
            start = end = heading.end()
            line = name + written
        else:
            comment = re.search(rf"^#{re.escape(key)} = .*\n", top, re.MULTILINE)
            (start, end), line = comment.span() if comment else (0, 0), key + written
        self._text = self._text[:start] + line + self._text[end:]

    def drop_comment(self, key: str) -> None:
        """Delete the comment that shows a key, if the next line sets that key."""
        key = re.escape(key)
        self._text = re.sub(rf"^#{key} = .*\n(?={key} = )", "", self._text, flags=re.MULTILINE)

    def add_table(self, name: str, values: dict[str, object]) -> None:
        """Add one more `[[name]]` at the end."""
        lines = [
            f"{key} = {msgspec.json.encode(value).decode()}\n" for key, value in values.items()
        ]
        self._text += f"\n[[{name}]]\n{''.join(lines)}"

    def edits(self) -> list[Edit]:
        # No other lines are shown, since one may hold the database's password.
        changed = self._text != self._original.removeprefix("\ufeff")
        return [Edit(self.path, self._text, context=0)] if changed else []

    def settings(self) -> Settings:
        """The settings as edited. Raises SettingsError if they can't be used."""
        with tempfile.TemporaryDirectory() as scratch:
            draft = Path(scratch, self.path.name)
            Edit(draft, self._text).make()
            try:
                settings = load_settings(draft)
            except SettingsError as error:
                raise SettingsError(str(error).replace(str(draft), str(self.path))) from error
        state_dir = self.path.parent / (self.get("state_dir") or settings.state_dir)
        return msgspec.structs.replace(settings, state_dir=state_dir)
