"""SpamAssassin's settings (Mail::SpamAssassin::Conf), and the welcome and block lists in them."""

import re
from collections.abc import Iterator
from pathlib import Path

from baleen_core.sender.domains import owner_of
from baleen_core.settings import list_files
from baleen_trainer.admin.importing import spamassassin_rules
from baleen_trainer.admin.importing.lists import Imported, Side

_LISTING = re.compile(
    r"(un)?(?:(?:white|welcome)list_(from|auth|from_spf|from_dkim|from_rcvd)"
    r"|(?:black|block)list_from)"
)
_CONDITIONAL = "it depends on a condition"
_ADVICE = {
    r"def_(white|welcome)list_\w+": "it only took some points off, where the allow list passes "
    "anything; add it there by hand, or write a rule",
    r"(white|welcome|black|block)list_to|(more|all)_spam_to": "use a [[recipients]] rule",
    r"(black|block)list_uri_host": "put the domain in `block.links`",
    r"(trusted|internal)_networks": "see `forwarders` and `internal_networks`",
    r"required_(score|hits)": "see `spam_score`",
    r"rewrite_header": "see `subject_tag`",
    r"include": "import that file too",
}


class Reader:
    """Reads SpamAssassin's settings. Give it files in order, as later lines undo earlier."""

    def __init__(self, found: Imported) -> None:
        self._found = found
        self._listed: dict[tuple[str, str], tuple[Side, str]] = {}  # by list and entry
        self._rules = spamassassin_rules.RuleReader(found)
        self._plugins: set[str] = set()  # those known to be loaded

    def read(self, path: Path) -> None:
        for loader in path.parent.glob("*.pre"):
            self._note_plugins(loader)
        self._note_plugins(path)
        for key, rest, place, doubt in self._settings_in(path):
            if doubt:
                self._found.left.append(f"{place}: {key} {rest}: {doubt}")
                if key in spamassassin_rules.KEYS:
                    self._rules.take_conditional(key, rest, place)
            elif key in spamassassin_rules.KEYS:
                self._rules.take(key, rest, place)
            elif (listing := _LISTING.fullmatch(key)) and rest:
                self._take(listing, rest.split(), f"{place}: {key}")
            else:
                advice = (text for keys, text in _ADVICE.items() if re.fullmatch(keys, key))
                cause = next(advice, "neither a list of senders nor a rule")
                self._found.left.append(f"{place}: {key} {rest}: {cause}")

    def finish(self) -> None:
        """Add the lists and rules of all the files to what was found."""
        for side, entry in self._listed.values():
            self._found.entries[side].append(entry)
        self._rules.finish()

    def _note_plugins(self, path: Path) -> None:
        for key, rest, _, doubt in self._settings_in(path):
            if key == "loadplugin" and not doubt:
                self._plugins.update(rest.split()[:1])

    def _settings_in(self, path: Path) -> Iterator[tuple[str, str, str, str]]:
        """Each setting's first word, the rest, its place, and why it may not be in force, or ""."""
        doubts: list[str] = []  # one for each open block
        for number, line in list_files.lines(path):
            text = re.sub(r"(?<!\\)#.*", "", line).replace("\\#", "#").strip()
            word, rest = [*text.split(maxsplit=1), ""][:2]
            key = word.lower().replace("-", "_")
            if key == "ifplugin":
                unloaded = f"it is under ifplugin, and no *.pre file beside it loads {rest}"
                doubts.append("" if rest in self._plugins else unloaded)
            elif key == "if":
                doubts.append(_CONDITIONAL)
            elif key in ("else", "endif"):
                doubts[-1:] = [_CONDITIONAL] if key == "else" and doubts else []
            else:
                yield key, rest, f"{path}:{number}", next(filter(None, doubts), "")

    def _take(self, listing: re.Match[str], words: list[str], place: str) -> None:
        """Take a line that lists senders, or one that takes them off a list."""
        undoes, kind = listing.groups()
        patterns, signer_or_relay = words, ""
        if kind in ("from_dkim", "from_rcvd"):  # An address, and who must sign or relay it.
            patterns, signer_or_relay = words[:1], "".join(words[1:2])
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
            if (
                signer_or_relay
                and not undoes
                and (kind == "from_rcvd" or _differ(signer_or_relay, entry))
            ):
                self._found.changed.append(
                    f"{place} {pattern} {signer_or_relay}: SPF or DKIM must now pass for the "
                    f"sender's own domain, in place of {signer_or_relay}"
                )


def _differ(signer: str, entry: str) -> bool:
    return owner_of(signer) != owner_of(entry)


def _entry(pattern: str) -> str:
    if not pattern.startswith("*") and "@" not in pattern[1:]:
        raise ValueError(f"it matched no address; for a domain, write *@{pattern.lstrip('@')}")
    if re.search(r"[*?]", re.sub(r"^\*(@\*\.|[@.])", "", pattern)):
        raise ValueError("the only wildcards are *@example.org and *.example.org")
    return list_files.entry_of(pattern)
