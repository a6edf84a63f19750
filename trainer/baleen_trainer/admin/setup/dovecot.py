"""Having Dovecot file spam and report moves, and taking that back.

Our settings are one file, which the last line of dovecot.conf includes. So nothing overrides
them, and a new dovecot.conf for a new Dovecot drops them along with their syntax. A file of ours
that the administrator has edited is not overwritten.
"""

import re
import tempfile
from pathlib import Path

from baleen_core.errors import BaleenError
from baleen_trainer.admin.doctor import doveconf, host
from baleen_trainer.admin.doctor.dovecot import MAIL_USER
from baleen_trainer.admin.setup import dovecot_files
from baleen_trainer.admin.setup.dovecot_files import PROGRAMS, SCRIPTS
from baleen_trainer.admin.setup.record import Record
from baleen_trainer.admin.setup.steps import (
    FAILURES,
    Action,
    Edit,
    Step,
    command,
    optional,
    read,
    settings_lines,
)

DEFAULT_CONFIG = Path("/etc/dovecot/dovecot.conf")
OURS = "baleen.conf"
INCLUDE = f"!include_try {OURS}\n"
INCLUDED = re.compile(rf"^[ \t]*!include(?:_try)? {re.escape(OURS)}[ \t]*(?:\n|\Z)", re.MULTILINE)
BY_HAND = "conf.d/99-baleen.conf"
EDITED = "You edited {}, so it stays. Delete it to get a new one."


class Dovecot:
    """One Dovecot configuration. It plans changes as `Step`s, and makes none itself."""

    def __init__(self, program: str, config: Path) -> None:
        self._doveconf = program
        self._config = config.absolute()
        self._folder = self._config.parent / "baleen"
        self._ours = self._config.parent / OURS
        self._by_hand = self._config.parent / BY_HAND
        self._main = INCLUDED.sub("", config.read_bytes().decode(errors="surrogateescape"))

    def mail_users(self) -> list[str]:
        """The accounts that hold everybody's mail. There are none if each user has their own."""
        return list(dict.fromkeys(MAIL_USER.findall(self._without_us())))

    def attach(self, state_dir: Path, record: Record) -> Step:
        """The step that installs our settings and scripts. It also brings `record` up to date."""
        sievec = host.find_program("sievec")
        if not sievec:
            return Step(
                notes=[
                    "Dovecot has no Sieve, so it can't file spam or report moves. Install "
                    "dovecot-sieve, and run this again."
                ]
            )
        theirs = self._without_us()
        if str(self._folder / "report-") in theirs:
            return Step(notes=[self._merged_by_hand()])
        version = re.search(r"^# (\d+\.\d+)", theirs)
        text, files, notes = dovecot_files.fitted(
            doveconf.parse(theirs), version[1] if version else "?", self._folder, state_dir
        )
        if _is_edited(self._ours, text, record):  # New scripts may need the new settings.
            return Step(notes=[EDITED.format(self._ours)])
        step = self._written({**files, self._ours: text}, record)
        step.notes += notes
        if self._is_as_shipped():
            step.edits.append(Edit(self._by_hand, None))
        step.edits.append(Edit(self._config, self._with_include()))
        step.edits = [edit for edit in step.edits if edit.needed]
        if step.edits:
            self._settings(self._with_include(), text)  # Dovecot must never read a bad file.
            step.edits += self._compiled()
            step.recovery = self._reload()
            step.actions = [command(sievec, "-c", self._config, self._folder), *step.recovery]
        return step

    def detach(self, record: Record) -> list[Step]:
        """The steps that take our settings and scripts out.

        This works even if Dovecot can't read its settings, as after a change of release.
        """
        edits = [Edit(self._config, self._main), Edit(self._ours, None)]
        if self._is_as_shipped():
            edits.append(Edit(self._by_hand, None))
        step = Step([edit for edit in edits if edit.needed])
        if step.edits:
            step.recovery = self._reload()
            step.actions = [optional(action) for action in step.recovery]
        try:
            theirs = self._without_us()
        except FAILURES:
            theirs = "" if self._is_as_shipped() else str(self._folder)
        if str(self._folder) in theirs:
            step.notes.append(f"Your own settings for Dovecot name {self._folder}, so it stays.")
            return [step]
        paths = {*map(Path, record.dovecot_files), *(self._folder / n for n in SCRIPTS + PROGRAMS)}
        files = [Edit(path, None) for path in sorted(paths - {self._ours})]
        return [step, Step([*files, *self._compiled()])]

    def _written(self, files: dict[Path, str], record: Record) -> Step:
        """The step that writes these files, but for any that the administrator has edited."""
        step = Step()
        for path, text in files.items():
            if _is_edited(path, text, record):
                step.notes.append(EDITED.format(path))
                continue
            shown = path == self._ours or path.exists()
            mode = 0o755 if path.name in PROGRAMS else 0o644
            step.edits.append(Edit(path, text, mode, context=2 if shown else None))
            record.dovecot_files[str(path)] = text
        return step

    def _compiled(self) -> list[Edit]:
        """The edits that delete the compiled scripts."""
        return [Edit((self._folder / name).with_suffix(".svbin"), None) for name in SCRIPTS]

    def _with_include(self) -> str:
        return self._main.removesuffix("\n") + f"\n{INCLUDE}"

    def _without_us(self) -> str:
        """What `doveconf -n` would say without Baleen's settings."""
        return self._settings(self._main, "")

    def _settings(self, main: str, ours: str) -> str:
        """What `doveconf -n` would say if dovecot.conf and our file had these texts."""
        real = self._config.parent
        left_out = {self._config, self._ours, self._by_hand.parent}
        left_out |= {self._by_hand} if self._is_as_shipped() else set()
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, BY_HAND).parent.mkdir()
            for path in {*real.iterdir(), *self._by_hand.parent.glob("*")} - left_out:
                (scratch / path.relative_to(real)).symlink_to(path)
            Edit(Path(scratch, OURS), ours).make()
            Edit(Path(scratch, self._config.name), main).make()
            try:
                return host.output_of(self._doveconf, "-n", "-c", Path(scratch, self._config.name))
            except BaleenError as error:
                raise BaleenError(str(error).replace(scratch, str(real))) from error

    def _is_as_shipped(self) -> bool:
        """Whether a file that was installed by hand, if there is one, holds only our lines.

        A list in it may be shorter than today's.
        """
        shipped = settings_lines(dovecot_files.template("2.3") + dovecot_files.template("2.4"))
        text = (read(self._by_hand) or "").replace(str(self._folder), "/etc/dovecot/baleen")
        ours = [set(line.split()) for line in shipped]
        return all(any(set(line.split()) <= one for one in ours) for line in settings_lines(text))

    def _merged_by_hand(self) -> str:
        return (
            f"Your own settings for Dovecot run the scripts in {self._folder}, so Dovecot is left "
            f"as it is. To hand it over, take those lines out, and run this again."
        )

    def _reload(self) -> list[Action]:
        doveadm = (host.find_program("doveadm") or "doveadm", "-c", str(self._config))
        try:
            host.output_of(*doveadm, "process", "status")
        except FAILURES:
            return []  # It isn't running.
        return [command(*doveadm, "reload")]


def _is_edited(path: Path, text: str, record: Record) -> bool:
    """Whether a file of ours holds neither what we last wrote there nor the new `text`."""
    last = record.dovecot_files.get(str(path))
    return last is not None and read(path) not in (last, text, None)


def find(config: Path | None) -> Dovecot | None:
    program = host.find_program("doveconf")
    if not program or not (config or DEFAULT_CONFIG.exists()):
        return None
    return Dovecot(program, config or DEFAULT_CONFIG)
