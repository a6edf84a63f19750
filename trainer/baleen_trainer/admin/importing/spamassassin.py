"""The welcome and block lists in SpamAssassin's settings (Mail::SpamAssassin::Conf)."""

import re
from pathlib import Path

from baleen_core.sender.domains import owner_of
from baleen_core.settings import list_files
from baleen_trainer.admin.importing.lists import Imported, Side

_LISTING = re.compile(
    r"(un)?(def_)?(?:(?:white|welcome)list_(from|auth|from_spf|from_dkim|from_rcvd)"
    r"|(?:black|block)list_from)"
)
_ADVICE = {
    r"(white|welcome|black|block)list_to|(more|all)_spam_to": "use a [[recipients]] rule",
    r"(black|block)list_uri_host": "put the domain in `block.links`",
    r"(trusted|internal)_networks": "see `forwarders` and `internal_networks`",
    r"required_(score|hits)": "see `spam_score`",
    r"rewrite_header": "see `subject_tag`",
    r"include": "import that file too",
}


class Reader:
    """Reads SpamAssassin's lists. Give it files in order, as a later line can undo an earlier."""

    def __init__(self, found: Imported) -> None:
        self._found = found
        self._listed: dict[tuple[str, str], tuple[Side, str]] = {}  # by list and entry

    def read(self, path: Path) -> None:
        conditions: list[bool] = []  # For each open block, whether its lines count.
        for number, line in list_files.lines(path):
            key, *words = re.sub(r"(?<!\\)#.*", "", line).replace("\\#", "#").split()
            key, place = key.lower().replace("-", "_"), f"{path}:{number}"
            if key in ("if", "ifplugin"):
                conditions.append(key == "ifplugin")
            elif key in ("else", "endif"):
                conditions[-1:] = [False] if key == "else" and conditions else []
            elif not all(conditions):
                self._found.left.append(f"{place}: {line}: it depends on a condition")
            elif (listing := _LISTING.fullmatch(key)) and words:
                self._take(listing, words, f"{place}: {key}")
            else:
                advice = (text for keys, text in _ADVICE.items() if re.fullmatch(keys, key))
                self._found.left.append(f"{place}: {line}: {next(advice, 'no list of senders')}")

    def finish(self) -> None:
        for side, entry in self._listed.values():
            self._found.entries[side].append(entry)

    def _take(self, listing: re.Match[str], words: list[str], place: str) -> None:
        undoes, _, kind = listing.groups()
        patterns, witness = words, ""
        if kind in ("from_dkim", "from_rcvd"):  # An address, and who must sign or relay it.
            patterns, witness = words[:1], "".join(words[1:2])
        for pattern in filter(None, ",".join(patterns).split(",")):
            try:
                entry = _entry(pattern)
            except ValueError as error:
                self._found.left.append(f"{place} {pattern}: {error}")
                continue
            key = kind or "block", entry
            if not undoes:
                self._listed[key] = "allow" if kind else "block", entry
            elif not self._listed.pop(key, None):
                self._found.left.append(f"{place} {pattern}: no earlier line lists just that")
            if witness and not undoes and (kind == "from_rcvd" or _differ(witness, entry)):
                self._found.changed.append(
                    f"{place} {pattern} {witness}: SPF or DKIM must now pass for the sender's "
                    f"own domain, in place of {witness}"
                )


def _differ(signer: str, entry: str) -> bool:
    return owner_of(signer) != owner_of(entry)


def _entry(pattern: str) -> str:
    if not pattern.startswith("*") and "@" not in pattern[1:]:
        raise ValueError(f"it matched no address; for a domain, write *@{pattern.lstrip('@')}")
    if re.search(r"[*?]", re.sub(r"^\*(@\*\.|[@.])", "", pattern)):
        raise ValueError("the only wildcards are *@example.org and *.example.org")
    return list_files.entry_of(pattern)
