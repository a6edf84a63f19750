"""The files in conf/dovecot, fitted to a site's Dovecot so that they replace none of its settings.

`Config` is what `doveconf -n` says without our files.
"""

import itertools
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from baleen_core.errors import BaleenError
from baleen_trainer.admin.doctor.doveconf import Config, pop3_post_login, serves_pop3
from baleen_trainer.admin.doctor.dovecot import HOOK, OWN_RULES, POP3_HOOK

SHIPPED = Path(__file__).parent / "shipped"
SCRIPTS = ("file-junk.sieve", "report-ham.sieve", "report-spam.sieve")
TOKEN = "baleen-token"
PROGRAMS = (HOOK, OWN_RULES, TOKEN, POP3_HOOK)
PROGRAM_FOLDERS = {
    HOOK: "sieve_pipe_bin_dir",
    **dict.fromkeys((OWN_RULES, TOKEN), "sieve_execute_bin_dir"),
}
EXTENSIONS = (
    *("vnd.dovecot.pipe", "vnd.dovecot.execute", "vnd.dovecot.environment"),
    *("special-use", "editheader"),
)
USUAL_SCRIPT = "~/.dovecot.sieve"
HEADING = """\
# Written by `baleen setup`, to fit your other settings. After you change any of those for Sieve
# or POP3, run `baleen setup --apply` again, or this file may override the change.
"""
NO_FILING = (
    "POP3 can't show Junk, and Baleen can't join your post-login service for POP3, so flagged "
    "mail stays in everybody's inbox, tagged. To have it filed, run that service as root, under "
    "the name of its socket, and run this again."
)
POP3_GETS_SPAM = (
    "POP3 can't show Junk, so a POP3 login moves that user's flagged mail to the inbox. To show "
    'the tag in every mail program, set subject_tag = "[SPAM]".'
)
NO_OWN_RULES = "Users' Sieve scripts are not in files, so their rules can't keep mail out of Junk."


class Fitted(NamedTuple):
    settings: str
    files: dict[Path, str]  # the scripts and the programs
    notes: list[str]


def template(version: str) -> str:
    path = SHIPPED / f"baleen-{version}.conf"
    if not path.exists():
        raise BaleenError(f"there are settings for Dovecot 2.3 and 2.4, and this is {version}")
    return path.read_text()


def fitted(config: Config, version: str, folder: Path, state_dir: Path) -> Fitted:
    """Our files for this site. They go into `folder`, unless the site has one for programs."""
    text = re.sub(r"^ *#.*\n", "", template(version), flags=re.MULTILINE)
    text = text.replace("/etc/dovecot/baleen", str(folder))
    text, junk = _with_junk_folder(text, config)
    text, notes = _with_pop3(text, config)
    text = _merged_for_2_3(text, config) if version == "2.3" else _merged_for_2_4(text, config)
    if script := _users_script(config):
        text = text.replace(USUAL_SCRIPT, script)
    else:
        notes.append(NO_OWN_RULES)
    files = {folder / name: _shipped(name).replace('"Junk', f'"{junk}') for name in SCRIPTS}
    for name in PROGRAMS:
        setting = PROGRAM_FOLDERS.get(name, "")
        if theirs := config.get(("plugin", setting)) or config.get((setting,)):
            text = re.sub(rf" *{setting} = .*\n", "", text)
        program = _shipped(name).replace("/var/lib/baleen", f"'{state_dir}'")
        files[Path(theirs or folder, name)] = program.replace("=Junk", f"={shlex.quote(junk)}")
    return Fitted(HEADING + text, files, notes)


def _shipped(name: str) -> str:
    return (SHIPPED / "baleen" / name).read_text()


def _users_script(config: Config) -> str:
    """Where each user's active script is, with Dovecot's variables. It is "" if not in a file."""
    # 2.3 has one setting, as in file:~/sieve;active=~/.dovecot.sieve
    if location := config.get(("plugin", "sieve")):
        path, *options = location.removeprefix("file:").split(";")
        active = [one.removeprefix("active=") for one in options if one.startswith("active=")]
        return "" if re.match(r"\w+:", path) else (active or [path])[0]
    storages: dict[str, dict[str, str]] = {}
    for key, value in config.items():
        if key[0].startswith("sieve_script ") and len(key) == 2:
            storages.setdefault(key[0], {})[key[1].removeprefix("sieve_script_")] = value
    personal = next((s for s in storages.values() if s.get("type", "personal") == "personal"), {})
    if personal.get("driver", "file") != "file":
        return ""
    return personal.get("active_path") or personal.get("path") or USUAL_SCRIPT


def _with_pop3(text: str, config: Config) -> tuple[str, list[str]]:
    """Run the site's own post-login scripts for POP3 after ours. Also give notes for the user.

    Where that can't be done, nothing is filed in Junk, because POP3 users would lose it.
    """
    notes = [POP3_GETS_SPAM] if serves_pop3(config) else []
    if (theirs := pop3_post_login(config)) is None:
        return text, notes
    runner, _, scripts = theirs.get("executable", "").partition(" ")
    as_root = theirs.get("user", "") in ("", "root") and not scripts.startswith("-")
    if runner.endswith("script-login") and as_root and not theirs.get("chroot"):
        return text.replace(f"/{POP3_HOOK}\n", f"/{POP3_HOOK} {scripts}\n"), notes
    text = re.sub(r"^service .*?\n\}\n", "", text, flags=re.DOTALL | re.MULTILINE)
    if not serves_pop3(config):
        return text, []
    filing = r" *sieve_before = .*\n|sieve_script baleen-junk \{[^}]*\}\n"
    return re.sub(filing, "", text), [NO_FILING]


def _with_junk_folder(text: str, config: Config) -> tuple[str, str]:
    """Use the folder that the site marks as \\Junk. Also give its name as clients see it."""
    inboxes = (key[0] for key, value in config.items() if key[1:] == ("inbox",) and value == "yes")
    namespace = next(inboxes, "namespace")
    marked = [
        key[-2]
        for key, value in config.items()
        if key[-1].endswith("special_use")
        and "\\junk" in value.lower()
        and key[:-2] in ((namespace,), ())
    ]

    def is_created(box: str) -> bool:
        return config.get((namespace, box, "auto"), "no") != "no"

    # Dovecot's examples mark Junk, so another folder with the mark is the site's own choice.
    box = max(marked or ["mailbox Junk"], key=lambda box: (is_created(box), box != "mailbox Junk"))
    if is_created(box) or namespace == "namespace":  # One without a name can't be added to.
        text = re.sub(r"namespace inbox \{.*?\n\}\n\n", "", text, count=1, flags=re.DOTALL)
    name = config.get((namespace, "prefix"), "") + box.removeprefix("mailbox ").strip('"')
    text = text.replace("namespace inbox", namespace).replace("mailbox Junk", box)
    return text.replace("= Junk\n", f'= "{name}"\n').replace("from Junk", f'from "{name}"'), name


def _merged_for_2_3(text: str, config: Config) -> str:
    theirs = {key[1]: value for key, value in config.items() if value and key[0] == "plugin"}
    # An extension that is named as global is taken away from users' own scripts.
    usable = {word.lstrip("+") for word in theirs.get("sieve_extensions", "").split()}
    lists = {
        "sieve_plugins": ["sieve_imapsieve", "sieve_extprograms"],
        "sieve_global_extensions": [f"+{name}" for name in EXTENSIONS if name not in usable],
    }
    for name, words in lists.items():
        merged = " ".join(dict.fromkeys([*theirs.get(name, "").split(), *words]))
        text = re.sub(rf"(?<={name} = ).*", merged, text)
    # Dovecot stops reading a numbered setting at the first number that is missing.
    befores = (f"sieve_before{number if number > 1 else ''}" for number in itertools.count(1))
    text = text.replace("sieve_before =", f"{next(n for n in befores if n not in theirs)} =")
    taken = next(n for n in itertools.count() if f"imapsieve_mailbox{n + 1}_name" not in theirs)
    return re.sub(r"(?<=imapsieve_mailbox)\d", lambda number: str(int(number[0]) + taken), text)


def _merged_for_2_4(text: str, config: Config) -> str:
    """Fit our settings to Dovecot 2.4, which merges lists and scripts by itself.

    As in 2.3, an extension that users' scripts may use must not be named as global.
    """
    listed = config.get(("sieve_extensions",), "").split()
    for name in EXTENSIONS:
        if name in listed or config.get(("sieve_extensions", name)) == "yes":
            text = text.replace(f"  {name} = yes\n", "")
    return text
