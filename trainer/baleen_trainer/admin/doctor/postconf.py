"""Postfix's configuration as `postconf` gives it: each SMTP service, with its own settings."""

import re
from dataclasses import dataclass
from pathlib import Path

from baleen_trainer.admin.doctor.host import output_of

PARAMETERS = (
    "content_filter",
    "mail_owner",
    "milter_default_action",
    "milter_protocol",
    "non_smtpd_milters",
    "queue_directory",
    "receive_override_options",
    "smtpd_milters",
    "smtpd_proxy_filter",
)
MILTER = re.compile(r"\{\s*([^\s,}]+)([^}]*)\}|([^\s,]+)")
DEFAULT_ACTION = re.compile(r"default_action\s*=\s*(\w+)")
MASTER_FIELDS = 8


@dataclass(frozen=True)
class Milter:
    address: str
    default_action: str


@dataclass(frozen=True)
class Service:
    """An smtpd in master.cf. Its `settings` are main.cf's, with its -o options on top."""

    name: str
    kind: str
    chrooted: bool
    settings: dict[str, str]

    @property
    def queue(self) -> Path:
        return Path(self.settings["queue_directory"])

    @property
    def overrides(self) -> list[str]:
        return self.settings["receive_override_options"].replace(",", " ").split()

    @property
    def skips_milters(self) -> bool:
        return "no_milters" in self.overrides

    @property
    def overrides_with_milters(self) -> str:
        """Its `receive_override_options` without no_milters."""
        return ",".join(name for name in self.overrides if name != "no_milters")

    def milters(self, parameter: str = "smtpd_milters") -> list[Milter]:
        """The milters in a list, whose entries are `address` or `{ address, name=value, ... }`."""
        milters = []
        for braced, options, plain in MILTER.findall(self.settings[parameter]):
            own = DEFAULT_ACTION.search(options)
            action = own[1] if own else self.settings["milter_default_action"]
            milters.append(Milter(braced or plain, action))
        return milters


def smtp_services(postconf: str, config: Path | None) -> list[Service]:
    """Every smtpd in master.cf. Raises BaleenError if `postconf` fails."""
    command = (postconf, "-x", *(("-c", str(config)) if config else ()))
    main = parse_settings(output_of(*command, *PARAMETERS))
    options = parse_settings(output_of(*command, "-P"))
    # A "-" in the chroot column meant yes until compatibility level 1.
    by_default = output_of(*command, "-h", "compatibility_level").strip() == "0"
    services = []
    for line in output_of(*command, "-M").splitlines():
        name, kind, _, _, chroot, _, _, program = line.split()[:MASTER_FIELDS]
        if program == "smtpd":
            prefix = f"{name}/{kind}/"
            own = {key.removeprefix(prefix): value for key, value in options.items()}
            chrooted = by_default if chroot == "-" else chroot == "y"
            settings = {key: own.get(key, value) for key, value in main.items()}
            services.append(Service(name, kind, chrooted, settings))
    return services


def without_blanks(value: str) -> str:
    """A list as an -o option in master.cf must be written."""
    return re.sub(r"[\s,]+", ",", re.sub(r"(?<=[{=])\s+|\s+(?=[}=])", "", value))


def parse_settings(text: str) -> dict[str, str]:
    """The `name = value` lines that `postconf` prints."""
    pairs = (line.partition("=") for line in text.splitlines())
    return {name.strip(): value.strip() for name, _, value in pairs}
