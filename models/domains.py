"""Build the table of what the world knows of domains.

python -m models.domains [STATIC_FILES]

The visited sites, banks and universities come from the installed `pymispwarninglists`, so upgrade
that first. The other kinds come from STATIC_FILES, a checkout of Sublime Security's `static-files`.
Without one, they stay as they are in the table.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from baleen_core.files import write_atomically
from baleen_core.sender import world
from baleen_core.sender.domains import domain_of, owner_of
from baleen_core.sender.world import Known

VISITED = ("google-chrome-crux-1million", "bank-website", "university_domains")
STATIC_FILES = {
    "free_email_providers.txt": Known.FREE_MAIL,
    "free_file_hosts.txt": Known.FREE_HOSTING,
    "free_subdomain_hosts.txt": Known.FREE_HOSTING,
    "url_shorteners.txt": Known.SHORTENER,
    "suspicious_tlds.txt": Known.ABUSED_ENDING,
}
RESERVED = ("example.com", "example.net", "example.org")  # RFC 2606. They are nobody's.


def visited() -> Iterator[str]:
    package = Path(find_spec("pymispwarninglists").origin).parent
    for name in VISITED:
        (path,) = package.rglob(f"{name}/list.json")
        yield from map(owner_of, json.loads(path.read_bytes())["list"])


def main(static_files: Path | None) -> None:
    kinds: defaultdict[int, int] = defaultdict(int)
    for name in visited():
        kinds[world.hashed(name)] |= Known.VISITED
    if static_files:
        for file, kind in STATIC_FILES.items():
            for name in (static_files / file).read_text().split():
                kinds[world.hashed(domain_of(name))] |= kind
    else:
        for entry in world.entries():
            if kept := entry % (1 << world.KIND_BITS) & ~Known.VISITED.value:
                kinds[entry >> world.KIND_BITS << world.KIND_BITS] |= kept
    for name in RESERVED:
        kinds.pop(world.hashed(name), None)
    table = np.array(sorted(number | kind for number, kind in kinds.items()), dtype="<u8")
    write_atomically(world.TABLE, table.tobytes(), mode=0o644)
    print(f"Wrote {len(table):,} names to {world.TABLE}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
