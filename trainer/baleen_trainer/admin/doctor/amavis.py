"""Checking that an Amavis behind Baleen has its spam check off, or it replaces our headers.

Its settings are Perl. They are read here and never run, so only plain assignments are understood.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from baleen_trainer.admin.doctor.findings import Finding, ok, problem, warning

DEFAULT_CONFIG = (
    Path("/usr/share/amavis/conf.d"),
    Path("/etc/amavis/conf.d"),
    Path("/etc/amavis/amavisd.conf"),
    Path("/etc/amavisd/amavisd.conf"),
    Path("/etc/amavisd.conf"),
)
USUAL_FILTER = re.compile(r"amavis|:10024\b")
READ_IN_A_FOLDER = re.compile(r"[\w-]+")  # as by run-parts, which passes over backups
COMMENT = re.compile(r"(?:^|\s)#.*")
ASSIGNMENT = re.compile(r"([$@]\w+)\s*=(?![=~>])\s*([^;]*);")
BYPASS = "@bypass_spam_checks_maps = (1);"


def check(content_filters: list[str], config: Path | None, *, observing: bool) -> Iterator[Finding]:
    """Check that Amavis leaves Baleen's spam headers alone.

    `content_filters` are those that get mail after Baleen has tagged it.
    """
    files = _files([config] if config else [path for path in DEFAULT_CONFIG if path.exists()])
    if not files:
        if any(map(USUAL_FILTER.search, content_filters)):
            yield warning(
                "the content filter seems to be Amavis, whose spam check removes X-Spam-Flag",
                f"see that its settings have `{BYPASS}`, or name them with --amavis",
            )
        return
    text = COMMENT.sub("", "\n".join(path.read_text(errors="replace") for path in files))
    values = {name: "".join(value.split()) for name, value in ASSIGNMENT.findall(text)}
    mend = f"put `{BYPASS}` before the last line of {files[-1]}, and restart Amavis"
    removes = values.get("@remove_existing_spam_headers_maps") or values.get(
        "$remove_existing_spam_headers", "1"
    )
    if re.match(r"\(?['\"]?[1-9]", values.get("@bypass_spam_checks_maps", "")):
        yield ok("Amavis leaves Baleen's verdict alone")
    elif removes.strip("()'\"") in ("", "0", "undef") or values.get("@spam_scanners") == "()":
        yield warning("Amavis may put its own X-Spam-Flag above Baleen's", mend)
    elif observing:
        yield warning(
            "Amavis's spam check is on, and will remove X-Spam-Flag once Baleen tags",
            f"at that time, {mend}",
        )
    else:
        yield problem("Amavis's spam check is on, so it removes Baleen's X-Spam-Flag", mend)


def _files(paths: list[Path]) -> list[Path]:
    found = []
    for path in paths:
        if path.is_dir():
            found += sorted(f for f in path.iterdir() if READ_IN_A_FOLDER.fullmatch(f.name))
        else:
            found.append(path)
    return found
