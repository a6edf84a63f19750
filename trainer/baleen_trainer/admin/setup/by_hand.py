"""Moving from an install by hand (docs/deploying.md) to the package, whose files it shadows."""

import os
import sys
from pathlib import Path

from baleen_trainer.admin.setup.steps import Edit, Step, read, settings_lines

PACKAGE = Path("/usr/lib/baleen")
LINK = "/usr/local/bin/baleen"
OLD_PROGRAMS = (LINK, "/opt/baleen/bin/baleen")
UNITS = Path("/etc/systemd/system")
# Where a file of the same name shadows the package's.
SHADOWS = {
    UNITS: Path("/lib/systemd/system"),
    Path("/etc/sysusers.d"): Path("/usr/lib/sysusers.d"),
    Path("/etc/tmpfiles.d"): Path("/usr/lib/tmpfiles.d"),
}
COPIES = (
    "bin/baleen",
    "bin/baleen-milter",
    "share/man/man1/baleen.1",
    "share/man/man8/baleen-milter.8",
    "share/bash-completion/completions/baleen",
    "share/bash-completion/completions/baleen-milter",
    "share/zsh/site-functions/_baleen",
    "share/zsh/site-functions/_baleen-milter",
)


def remove() -> Step:
    """The step that removes an install by hand. It is empty except in the package's program."""
    step = Step()
    unit = read(UNITS / "baleen-milter.service") or ""
    found = os.path.lexists(LINK) or any(program in unit for program in OLD_PROGRAMS)
    if Path(sys.prefix) != PACKAGE or not found:
        return step
    step.edits = [Edit(Path("/usr/local", name), None) for name in COPIES]
    for folder, packaged in SHADOWS.items():
        for path in sorted([*folder.glob("baleen*"), *folder.glob("baleen*.d/*.conf")]):
            if path.is_symlink() or not (text := read(path)):
                continue
            for program in OLD_PROGRAMS:
                text = text.replace(program, "/usr/bin/baleen")
            ours = read(packaged / path.relative_to(folder))
            if ours and settings_lines(text) <= settings_lines(ours):
                step.edits.append(Edit(path, None))
                continue
            step.edits.append(Edit(path, text))
            if ours:
                step.notes.append(f"{path} has lines of yours, and still replaces the package's.")
    step.notes.append(
        "The programs are in /usr/bin now. /opt/baleen is no longer used, and you can delete it."
    )
    return step
