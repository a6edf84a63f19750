"""Setting up a gateway, whose mailboxes are on another server: its accounts and their timer."""

import argparse
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import msgspec

from baleen_core.errors import BaleenError
from baleen_core.settings import load_settings
from baleen_core.settings.forms import ADDRESS_OR_DOMAIN
from baleen_core.settings.imap import ImapAccount, is_url, parse_url
from baleen_core.terminal import print_notice
from baleen_trainer.admin.setup import daemon
from baleen_trainer.admin.setup.postfix import Postfix
from baleen_trainer.admin.setup.settings_file import SettingsFile
from baleen_trainer.admin.setup.steps import Action, Step, command, optional
from baleen_trainer.collecting import TIMER
from baleen_trainer.site.sources import watched_accounts
from baleen_trainer.sources.imap.options import accounts_for_timers, add_account_arguments

NO_ACCOUNTS = (
    "There is no Dovecot here. If the mailboxes are on another server, run this again with --imap, "
    "as docs/gateway.md says. Otherwise report mail with `baleen report`."
)
JUNK_RULE = (
    "The server with the mailboxes needs a rule that files mail with X-Spam: Yes in Junk. "
    "docs/gateway.md has one for Dovecot and one for Exchange."
)
NO_DOMAINS = (
    "Set `local_domains` to the domains that you relay for, or their mail may look outbound."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    store, add = add_account_arguments(parser), parser.add_argument
    summary = "learn from this account on another server, and watch it for corrections"
    add("--imap", type=store, action="append", default=[], metavar="URL", help=summary)
    summary = "the users whose mailboxes that account opens as a master user, one on each line"
    add("--users-file", type=Path, metavar="FILE", help=summary)


def named_accounts(args: argparse.Namespace) -> list[ImapAccount]:
    """The accounts that the options add to the settings."""
    if not all(is_url(url) and not parse_url(url).folder for url in args.imap):
        raise BaleenError("--imap takes an account, as imaps://USER@HOST[:PORT]")
    if bool(args.imap) != bool(args.password_file) or (args.users_file and len(args.imap) != 1):
        raise BaleenError("give --imap with --password-file, and --users-file with one of each")
    users_file = args.users_file and args.users_file.absolute()
    return [
        msgspec.structs.replace(one, users_file=users_file) for one in accounts_for_timers(args)
    ]


def add_settings(
    file: SettingsFile, accounts: Sequence[ImapAccount], postfix: Postfix | None
) -> None:
    """Add the accounts, and the domains that Postfix relays for if it simply lists them."""
    present = {str(parse_url(one["url"])): one for one in file.get("imap") or () if "url" in one}
    for account in accounts:
        table = msgspec.to_builtins(account, enc_hook=str)
        if account.url not in present:
            file.add_table("imap", table)
        elif not table.items() <= {**present[account.url], "url": account.url}.items():
            raise BaleenError(f"{file.path} has {account.url} already; change it there")
    domains = re.split(r"[\s,]+", postfix.value_of("relay_domains").strip()) if postfix else []
    listed = domains and all("." in name and ADDRESS_OR_DOMAIN.fullmatch(name) for name in domains)
    if accounts and listed and file.get("local_domains") is None:
        file.add("local_domains", domains)


def attach(
    file: SettingsFile, accounts: Sequence[ImapAccount], *, has_dovecot: bool, standard: bool
) -> Step:
    """The step that starts watching the accounts. The units read only the `standard` settings."""
    settings = file.settings()
    if not (settings.imap or (not settings.ledger.url and watched_accounts(settings))):
        return Step(notes=[] if has_dovecot else [NO_ACCOUNTS])
    step = Step(notes=[JUNK_RULE] if settings.local_domains else [JUNK_RULE, NO_DOMAINS])
    look = Action("Take a first look at the mailboxes", partial(_look, file.path))
    is_new = bool(accounts and file.edits())
    if is_new:
        step.actions.append(look)
    if not (standard and daemon.SYSTEMD_RUNS.exists()):
        step.notes.append("Have cron run `baleen collect` as root every three minutes.")
    elif settings.ledger.url and not daemon.unit_is_enabled(TIMER):
        step.notes.append(f"In a fleet, one host collects: `systemctl enable --now {TIMER}` there.")
    elif not daemon.unit_is_enabled(TIMER):
        if not is_new:
            step.actions.append(optional(look))
        step.actions.append(command("systemctl", "enable", "--now", TIMER))
        step.recovery = [command("systemctl", "disable", "--now", TIMER)]
    return step


def _look(config: Path) -> None:
    """Collect once, which proves each login and gives the timer a first look to compare with."""
    from baleen_trainer.collecting.accounts import collect_all  # These take a while to import.
    from baleen_trainer.sources.imap.sealing import make_key

    settings = load_settings(config)
    _, errors = collect_all(settings, print_notice)
    if errors:
        raise BaleenError(errors[0])
    make_key(settings.state_dir)  # The timers can read it, but not make it.
