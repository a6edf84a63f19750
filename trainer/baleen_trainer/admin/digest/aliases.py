"""Finding the addresses whose mail Postfix passes on to other sites, or to programs.

It follows `virtual_alias_maps` and `alias_maps` as virtual(5) and aliases(5) describe. A user's
~/.forward and Sieve rules are that user's own choice, and are not followed.
"""

import re
import subprocess
from collections.abc import Collection, Iterator
from pathlib import Path

from baleen_core.errors import BaleenError
from baleen_core.settings.matching import names_for
from baleen_core.terminal import print_notice
from baleen_trainer.admin.doctor import host

MAX_DEPTH = 20  # of aliases for aliases. A regexp table can make new ones for ever.
# An entry of a list in main.cf. An inline table has braces within braces.
_ENTRY = re.compile(r"(?:[^\s,{}]|\{(?:[^{}]|\{[^{}]*\})*\})+")
_TARGET = re.compile(r'(?:"[^"]*"|[^\s,])+')
_DOMAIN_LISTS = ("mydestination", "virtual_mailbox_domains", "relay_domains")
_NO_MAILBOX = ("|", "/", ":include:")  # a program, a file, and a list of addresses in a file


def leading_outside(users: Collection[str], own: frozenset[str]) -> set[str]:
    """Those of `users` whose mail goes, in whole or in part, to no mailbox of the site's.

    `own` are addresses and domains that are the site's, whatever Postfix says.
    """
    postconf, postmap = host.find_program("postconf"), host.find_program("postmap")
    if not (users and postconf and postmap):
        return set()
    try:
        postfix = _Postfix(postconf, postmap)
    except (BaleenError, OSError) as error:
        print_notice(f"Digests may follow aliases outside: {error}")
        return set()
    targets: dict[str, list[str]] = {}
    waiting = set(users)
    for _ in range(MAX_DEPTH):
        targets |= postfix.targets_of(waiting)
        waiting = {target for address in waiting for target in targets[address]} - targets.keys()
    ends = {address for address, found in targets.items() if not found}
    unknown = {address for address in ends - set(users) if own.isdisjoint(names_for(address))}
    outside = unknown - postfix.with_mailboxes(unknown)
    return {user for user in users if not outside.isdisjoint(_reached_from(user, targets))}


def _reached_from(user: str, targets: dict[str, list[str]]) -> set[str]:
    reached, waiting = {user}, [user]
    while waiting:
        new = set(targets.get(waiting.pop(), ())) - reached
        reached |= new
        waiting += new
    return reached


class _Postfix:
    """Looks up many addresses at once in this host's Postfix."""

    def __init__(self, postconf: str, postmap: str) -> None:
        self._postmap = postmap
        names = ("myorigin", "virtual_alias_maps", "alias_maps", *_DOMAIN_LISTS)
        values = host.output_of(postconf, "-xh", *names).splitlines()
        self._settings = dict(zip(names, map(_ENTRY.findall, values), strict=True))
        origin = "".join(self._settings["myorigin"])
        # Debian's Postfix may take it from a file, /etc/mailname.
        self._origin = (
            (Path(origin).read_text() if origin.startswith("/") else origin).strip().lower()
        )
        self._unreadable: set[str] = set()

    def targets_of(self, addresses: set[str]) -> dict[str, list[str]]:
        """What each address is an alias for. The list is empty if it is none."""
        parts = {one: one.rpartition("@") for one in addresses if not one.startswith(_NO_MAILBOX)}
        local = self._listed("mydestination", {domain for _, _, domain in parts.values()})
        keys = {
            address: [address, user, f"@{domain}"]
            if domain in local or domain == self._origin
            else [address, f"@{domain}"]
            for address, (user, _, domain) in parts.items()
        }
        virtual = self._look_up("virtual_alias_maps", {k for some in keys.values() for k in some})
        aliases = self._look_up("alias_maps", {user for user, _, _ in parts.values()})
        targets: dict[str, list[str]] = {address: [] for address in addresses}
        for address, (user, _, domain) in parts.items():
            value = next((virtual[key] for key in keys[address] if key in virtual), address)
            found = list(self._addresses_in(value, user))
            if address in found and domain in local:
                found += self._addresses_in(aliases.get(user, ""), user)
            targets[address] = [target for target in found if target != address]
        return targets

    def with_mailboxes(self, addresses: set[str]) -> set[str]:
        """The addresses in domains that Postfix receives mail for."""
        domains = {
            one: one.rpartition("@")[2] for one in addresses if not one.startswith(_NO_MAILBOX)
        }
        received = {self._origin}
        for setting in _DOMAIN_LISTS:
            received |= self._listed(setting, set(domains.values()))
        return {address for address, domain in domains.items() if domain in received}

    def _addresses_in(self, value: str, user: str) -> Iterator[str]:
        for target in _TARGET.findall(value.lower()):
            target = target.replace('"', "").strip("<>\\")
            if target.startswith("@"):
                yield user + target
            elif "@" in target or target.startswith(_NO_MAILBOX):
                yield target
            else:
                yield f"{target}@{self._origin}"

    def _listed(self, setting: str, domains: set[str]) -> set[str]:
        """The domains that a setting names, itself or in a table."""
        named = domains.intersection(map(str.lower, self._settings[setting]))
        return named.union(self._look_up(setting, domains - named))

    def _look_up(self, setting: str, keys: set[str]) -> dict[str, str]:
        """The value of each key in the first of a setting's tables that has it."""
        found: dict[str, str] = {}
        for table in reversed(self._settings[setting]):
            if ":" not in table or table in self._unreadable or not keys:
                continue
            # The status is 1 both for a failure and if no key is found. Only Postfix's own
            # processes can use its proxy.
            done = subprocess.run(
                [self._postmap, "-q", "-", table.removeprefix("proxy:")],
                input="".join(f"{key}\n" for key in keys),
                capture_output=True,
                text=True,
                errors="replace",
            )
            if "fatal:" in done.stderr:
                self._unreadable.add(table)
                print_notice(f"Cannot read {table}, so digests may follow its aliases outside.")
            for line in done.stdout.splitlines():
                key, _, value = line.partition("\t")
                found[key] = value
        return found
