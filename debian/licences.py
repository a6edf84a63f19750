"""List the libraries in a folder with their licence files, for the package's copyright file.

The arguments are the folder, and where it will be installed. A library without a licence stops
the build.
"""

import re
import sys
from importlib.metadata import PathDistribution
from pathlib import Path

NOTICE = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)


def main(folder: Path, installed: Path) -> None:
    for info in sorted(folder.glob("*.dist-info")):
        library = PathDistribution(info)
        notices = [
            path.relative_to(folder)
            for path in sorted(info.rglob("*"))
            if path.is_file() and NOTICE.search(str(path.relative_to(info)))
        ]
        fields = library.metadata.json
        named = fields.get("license_expression") or fields.get("license")
        if not notices and not named:
            sys.exit(f"{library.name} comes without a licence")
        print(f"\n{library.name} {library.version}")
        if not notices:
            print(f"  {named}: the notice is at the head of its source files")
        for notice in notices:
            print(f"  {installed / notice}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
