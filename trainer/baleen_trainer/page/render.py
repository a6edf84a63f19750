"""Fill a template and write it as a private file. Every value is escaped, but for charts."""

from pathlib import Path

import jinja2
from markupsafe import Markup

from baleen_core.errors import BaleenError
from baleen_core.files import write_atomically
from baleen_core.terminal import printable


def write_page(path: Path | str, template: str, **values: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("baleen_trainer.page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(template).render(values)
    try:
        write_atomically(Path(path), page.encode())
    except OSError as error:
        raise BaleenError(f"cannot write {path}: {error.strerror}") from error


def _shown(value: object) -> object:
    """Spell out what could reorder a line or isn't Unicode, as in a subject or a file's name."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
