"""Checking that Dovecot runs our Sieve scripts, hides no mail from POP3, and can leave a report."""

import os
import re
import shlex
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from baleen_core.settings import Settings
from baleen_core.store.directory import SPOOL, SPOOL_MODE
from baleen_trainer.admin.doctor import host
from baleen_trainer.admin.doctor.doveconf import Config, parse, pop3_post_login, serves_pop3
from baleen_trainer.admin.doctor.findings import SET_UP, Finding, ok, problem, skipped, warning

SCRIPTS = ("report-ham.sieve", "report-spam.sieve")
PLUGINS = ("imap_sieve", "sieve_imapsieve", "sieve_extprograms", "vnd.dovecot.pipe")
HOOK, OWN_RULES, POP3_HOOK = "baleen-report", "baleen-own-rules", "baleen-pop3"
HOOK_FOLDER = re.compile(r"sieve_pipe_bin_dir = (.+)")
HOOK_STATE = re.compile(r"state_dir=['\"]?([^\s'\"]+)")
APPEND_CAUSE = re.compile(r"cause.*\bappend\b|\bappend = yes", re.IGNORECASE)
MAIL_USER = re.compile(r"^(?:mail_uid = |\s*args = .*\buid=|\s*uid = )([\w-]+)", re.MULTILINE)
INSTALL = f"{SET_UP}, or install conf/dovecot by hand as docs/feedback.md says"
ANY_USER = "65534"  # Stands for the users of a site where each logs in to an account of their own.


def check(settings: Settings, doveconf: str, config: Path | None) -> Iterator[Finding]:
    text = host.output_of(doveconf, "-n", *(("-c", config) if config else ()))
    if filing := re.search(r"/\S*file-junk\.sieve", text):
        yield from _filing(Path(filing[0]), parse(text))
    scripts = [Path(path) for name in SCRIPTS for path in re.findall(rf"/\S*{name}", text)]
    folder = HOOK_FOLDER.search(text)
    if not scripts:
        yield warning("Dovecot doesn't report moves into and out of Junk", INSTALL)
        return
    missing = [word for word in (*SCRIPTS, *PLUGINS, "sieve_pipe_bin_dir") if word not in text]
    if missing or not folder:
        yield problem(
            f"Dovecot's settings lack {', '.join(missing)}",
            f"{INSTALL}; a later file may override its lines, so compare `doveconf -n`",
        )
        return
    hook = Path(folder[1], HOOK)
    if absent := [str(path) for path in (*scripts, hook) if not path.is_file()]:
        yield problem(f"Dovecot needs {', '.join(absent)}", INSTALL)
        return
    if not APPEND_CAUSE.search(text):
        yield warning("Dovecot's settings miss moves by APPEND", INSTALL)
    yield from _compiled(scripts)
    yield from _same_state(hook, settings.state_dir)
    if host.is_root():
        yield from _as_mail_user(settings, hook, MAIL_USER.findall(text))
    else:
        yield skipped("only root can try the hook as Dovecot's mail user")


def _filing(script: Path, dovecot: Config) -> Iterator[Finding]:
    """Check that what `script` files in Junk is lost to nobody, and that users can overrule it."""
    if serves_pop3(dovecot):
        programs = (pop3_post_login(dovecot) or {}).get("executable", "").split()
        if any(Path(one).name == POP3_HOOK and os.access(one, os.X_OK) for one in programs):
            yield ok("POP3 users get their flagged mail, tagged")
        else:
            yield problem("flagged mail goes to Junk, which POP3 users can never see", INSTALL)
    if script.is_file() and OWN_RULES not in script.read_text(errors="replace"):
        yield warning(f"{script} overrides users' own Sieve rules", INSTALL)


def _compiled(scripts: list[Path]) -> Iterator[Finding]:
    """Warn of each script that is not compiled.

    The mail user can't save a compiled script, and logs an error at every move.
    """
    for script in scripts:
        binary = script.with_suffix(".svbin")
        if not binary.exists() or binary.stat().st_mtime < script.stat().st_mtime:
            yield warning(
                f"{script} is not compiled",
                f"restart Dovecot, then run: sievec {shlex.quote(str(script))}",
            )


def _same_state(hook: Path, state_dir: Path) -> Iterator[Finding]:
    named = HOOK_STATE.search(hook.read_text(errors="replace"))
    if named and Path(named[1]).resolve() != state_dir.resolve():
        yield problem(
            f"{hook} leaves reports in {named[1]}, but the daemon looks in {state_dir}",
            f"change the state directory in {hook}",
        )


def _as_mail_user(settings: Settings, hook: Path, named: list[str]) -> Iterator[Finding]:
    trusted = _accounts(settings.ledger.mail_users)
    shared = _accounts(named)
    for user in shared:
        if user.uid not in {account.uid for account in trusted}:
            yield warning(
                f"Dovecot runs as {user.name}, whose reports all count as one person's",
                f'set mail_users = ["{user.name}"] under [ledger] in the settings',
            )
    for user in shared or trusted or _accounts([ANY_USER]):
        faults = [*_can_run(user, hook), *_can_write(user, settings.state_dir / SPOOL)]
        yield from faults or [ok(f"user {user.name} can run {hook} and leave a report")]


def _accounts(users: Iterable[str | int]) -> list[host.Account]:
    accounts = {}
    for user in users:
        try:
            account = host.Account(user)
        except KeyError:
            continue  # Such as the default, vmail, on a host that has none.
        accounts[account.uid] = account
    return list(accounts.values())


def _can_run(user: host.Account, hook: Path) -> Iterator[Finding]:
    try:
        done = user.run(hook, "--help")
    except PermissionError:
        quoted = shlex.join([str(hook.parent), str(hook)])
        yield problem(f"user {user.name} may not run {hook}", f"chmod 755 {quoted}")
        return
    if done.returncode:
        complaint = done.stderr.strip().rpartition("\n")[2]
        yield problem(
            f"{hook} fails for user {user.name}: {complaint}",
            INSTALL,
        )


def _can_write(user: host.Account, spool: Path) -> Iterator[Finding]:
    if not spool.is_dir():
        yield problem(f"{spool} is missing", "systemd-tmpfiles --create baleen.conf")
    elif spool.stat().st_mode & 0o7777 | stat.S_ISGID != SPOOL_MODE:
        mend = f"chmod {SPOOL_MODE:o} {shlex.quote(str(spool))}"
        yield problem(f"the spool has the wrong mode: {host.described(spool)}", mend)
    elif obstacle := user.obstacle(spool, "w"):
        yield problem(
            f"user {user.name} can't leave a report, because of {host.described(obstacle)}",
            f"chmod o+x {shlex.quote(str(obstacle))}",
        )
