"""The ids of Baleen's verdicts on a stored message."""

from baleen_core.message import header
from baleen_core.store.ledger.queue import claimed_id
from baleen_core.verdict_fields import FOR

_FOR = FOR.lower().encode()


def verdict_ids(raw: bytes) -> list[str]:
    """The id in X-Baleen-Id, and those of other recipients' verdicts in X-Baleen-For.

    Anyone can write these fields, so check the body against the verdict's.
    """
    fields = header.split(raw)[0]
    ids = [claimed_id(fields)]
    for name, value in fields:
        if name == _FOR:  # TOKENS; ID; STATUS; ...
            ids += [part.strip().decode("latin-1") for part in value.split(b";")[1:2]]
    return ids
