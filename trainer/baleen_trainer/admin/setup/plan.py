"""All the steps of `baleen setup`, and of its undoing, in an order that keeps mail flowing."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from baleen_core.errors import BaleenError
from baleen_core.settings import DEFAULT_PATH, Settings
from baleen_core.settings.imap import ImapAccount
from baleen_trainer.admin.doctor import host, sendmail
from baleen_trainer.admin.setup import by_hand, daemon, gateway, record
from baleen_trainer.admin.setup.dovecot import Dovecot
from baleen_trainer.admin.setup.postfix import Postfix
from baleen_trainer.admin.setup.settings_file import SettingsFile
from baleen_trainer.admin.setup.steps import Edit, Step, read

SENDMAIL_SOCKET = "unix:/run/baleen/milter.sock"
REBUILD = "Then run `make -C /etc/mail`, and reload Sendmail."
NO_DELIVERY = (
    "Postfix doesn't seem to hand mail to Dovecot (LMTP or dovecot-lda). Until it does, moves are "
    "reported, but spam is not filed in Junk."
)


def setting_up(
    config: Path,
    postfix: Postfix | None,
    dovecot: Dovecot | None,
    accounts: Sequence[ImapAccount],
) -> list[Step]:
    """The steps that write the settings, start the daemon, and attach it to the servers."""
    file, record_path = SettingsFile(config), config.with_name(record.NAME)
    done = record.load_record(record_path)
    if not postfix and not file.get("socket"):
        file.add("socket", SENDMAIL_SOCKET)
    settings = file.settings()
    if not settings.state_dir.is_dir():
        raise BaleenError(
            f"{settings.state_dir} is missing. The Debian package makes it, with the user and the "
            'units. After installing with pip, follow "Install" in docs/deploying.md first'
        )
    gateway.add_settings(file, accounts, None if dovecot else postfix)
    attached = postfix.is_attached(settings.socket) if postfix else _in_sendmail(settings.socket)
    if not (attached or done.socket or settings.action):
        file.add("action", "observe")
    if dovecot and file.get("ledger.mail_users") is None:
        _add_mail_users(file, dovecot.mail_users())
    file.drop_comment("action")
    settings = file.settings()

    own = by_hand.remove()
    takeover = bool(own.edits)
    own.edits += file.edits()
    standard = config == DEFAULT_PATH
    daemon.start(settings, own, standard=standard, takeover=takeover)
    if postfix:
        folder = Step(actions=postfix.socket_folder(settings))
        server = postfix.attach(settings.socket, done)
        # An entry that is there already must let mail through before the daemon restarts.
        steps = [folder, server, own] if attached else [folder, own, server]
    else:
        steps = [own, Step(notes=_notes_for_sendmail(settings.socket, attached))]
    if dovecot:
        steps.append(dovecot.attach(settings.state_dir, done))
        if postfix and not postfix.may_deliver_to_dovecot():
            steps[-1].notes.append(NO_DELIVERY)
    steps.append(gateway.attach(file, accounts, has_dovecot=bool(dovecot), standard=standard))
    done.socket = settings.socket
    saved = done.saved(record_path)
    return [
        Step([saved] if saved.needed else []),
        *steps,
        Step(notes=_note_on_action(settings, config)),
    ]


def undoing(config: Path, postfix: Postfix | None, dovecot: Dovecot | None) -> list[Step]:
    """The steps that detach Baleen and stop it.

    The settings and the state stay. It works even if the settings can't be used.
    """
    record_path = config.with_name(record.NAME)
    done = record.load_record(record_path)
    socket = Settings().socket
    with contextlib.suppress(BaleenError):
        socket = SettingsFile(config).settings().socket
    steps = [postfix.detach(socket, done)] if postfix else []
    if _in_sendmail(socket):
        steps.append(Step(notes=[f"Take Baleen's line out of /etc/mail/sendmail.mc. {REBUILD}"]))
    steps += dovecot.detach(done) if dovecot else []
    steps += [daemon.stop()] if config == DEFAULT_PATH else []
    return [*steps, Step([Edit(record_path, None)])]


def _add_mail_users(file: SettingsFile, users: list[str]) -> None:
    """Let an account that holds everybody's mail report in each user's name."""
    trusted = file.settings().ledger.mail_users
    accounts = []
    for user in users:
        with contextlib.suppress(KeyError):
            accounts.append(host.Account(user).name)
    if any(name not in trusted for name in accounts):
        file.add("ledger.mail_users", [int(n) if n.isdecimal() else n for n in accounts])


def _in_sendmail(socket: str) -> bool:
    return socket.partition(":")[2] in (read(sendmail.DEFAULT_CONFIG) or "")


def _notes_for_sendmail(socket: str, attached: bool) -> list[str]:
    if attached:
        return []
    return [
        "There is no Postfix here. For Sendmail, add this line to /etc/mail/sendmail.mc, before "
        "the MAILER lines:",
        f"    INPUT_MAIL_FILTER(`baleen', `S={socket}, T=C:10s;S:30s;R:30s;E:1m')dnl",
        REBUILD,
    ]


def _note_on_action(settings: Settings, config: Path) -> list[str]:
    if settings.action != "observe":
        return [f"Baleen acts on its verdicts, as {config} says."]
    return [
        "Baleen only observes: it adds X-Baleen-Status to mail, and files nothing in Junk. "
        f'When its verdicts look right, change "observe" to "tag" in {config}, and run '
        f"`service {daemon.NAME} reload`."
    ]
