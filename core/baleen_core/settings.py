"""The settings that both programs share: each one's name, type, default, help and check.

`load_settings` reads them from TOML, and raises `SettingsError`, naming the file and the
key, for anything that it can't use. An empty or absent default file gives the defaults.
"""

import ipaddress
import math
import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, field

from baleen_core.endpoints import parse_host_port, parse_milter_socket
from baleen_core.errors import BaleenError
from baleen_core.ledger.settings import LedgerSettings

DEFAULT_PATH = Path("/etc/baleen/baleen.toml")
PRIVATE_NETWORKS = ("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")
PRIVATE_NETWORKS_V6 = ("::1/128", "fc00::/7")
ADDRESS_OR_DOMAIN = re.compile(r'(?:[^\s@*<>,;"]+@)?[\w-]+(?:\.[\w-]+)*')

Action = Literal["observe", "tag", "quarantine", "reject"]
AuthservId = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*\Z")]


class SettingsError(BaleenError):
    """The settings can't be used."""


def _about(description: str) -> Meta:
    return Meta(description=description)


class Listing(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An allow list or a block list."""

    senders: Annotated[
        tuple[str, ...],
        _about("Sender addresses and domains. A domain covers its subdomains."),
    ] = ()
    networks: Annotated[
        tuple[str, ...], _about("Addresses and CIDR networks of the connecting client.")
    ] = ()

    def __post_init__(self) -> None:
        _check_names("senders", self.senders)
        _check_networks("networks", self.networks)


class RecipientRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Thresholds and an action for some recipients. What it leaves out is inherited."""

    to: Annotated[
        tuple[str, ...],
        Meta(min_length=1),
        _about("Recipient addresses and domains. A domain covers its subdomains."),
    ]
    action: Annotated[Action | None, _about("Replaces `action`.")] = None
    spam_score: Annotated[float | None, _about("Replaces `spam_score`.")] = None
    reject_score: Annotated[float | None, _about("Replaces `reject_score`.")] = None

    def __post_init__(self) -> None:
        _check_names("to", self.to)
        _check_scores(self.spam_score, self.reject_score)


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Everything in baleen.toml."""

    action: Annotated[
        Action | None,
        _about(
            'What to do with spam: "observe" (add only X-Baleen headers, whatever other settings '
            'say), "tag", "quarantine" or "reject". Unset means "tag", or "reject" if '
            "`reject_score` is set."
        ),
    ] = None
    spam_score: Annotated[
        float,
        _about("Mail is spam from this score up. Models put their false-positive budget at 5.0."),
    ] = 5.0
    reject_score: Annotated[
        float | None,
        _about(
            "Reject from this score up, and tag the spam below it. Unset means the model's own "
            "reject score, once its training mail supports one."
        ),
    ] = None
    model: Annotated[
        Path | None,
        _about("The model file. Unset means the site's current model, or else the starter."),
    ] = None
    kind_model: Annotated[
        Path | None,
        _about("A second model that names the kind of each spam. It changes no verdict."),
    ] = None
    state_dir: Annotated[Path, _about("Where models, the ledger and reports are kept.")] = Path(
        "/var/lib/baleen"
    )
    socket: Annotated[
        str, _about("Where the mail server connects: unix:PATH, inet:PORT@HOST or inet6:PORT@HOST.")
    ] = "unix:/var/spool/postfix/baleen/milter.sock"
    metrics: Annotated[str, _about('HOST:PORT that serves /metrics, or "" for none.')] = (
        "127.0.0.1:9725"
    )
    workers: Annotated[
        int, Meta(ge=1, le=64), _about("Processes that scan mail. Each can keep one core busy.")
    ] = 2
    drain_seconds: Annotated[
        float, Meta(ge=0, le=3600), _about("How long a stop waits for the messages in flight.")
    ] = 30.0
    scan_authenticated: Annotated[bool, _about("Scan mail from users who logged in.")] = False
    internal_networks: Annotated[
        tuple[str, ...],
        _about("Clients whose mail is outbound, and not scanned, if a recipient is elsewhere."),
    ] = PRIVATE_NETWORKS + PRIVATE_NETWORKS_V6
    local_domains: Annotated[
        tuple[str, ...],
        _about(
            "The domains that the site receives mail for, with their subdomains. If empty, a "
            "recipient is elsewhere when the mail server routes it to its SMTP client."
        ),
    ] = ()
    forwarders: Annotated[
        tuple[str, ...],
        _about("Networks of forwarders and backup MX hosts. Their spam is only ever tagged."),
    ] = ()
    authserv_id: Annotated[
        AuthservId | None,
        _about("The name that the site's own verifier puts in Authentication-Results."),
    ] = None
    gate_socket: Annotated[
        str | None,
        _about(
            "A second milter socket, attached ahead of the verifier, that removes forged "
            "Authentication-Results. Results count only on mail that passed through it."
        ),
    ] = None
    allow: Annotated[
        Listing,
        _about("Mail that is never spam. A sender entry needs an aligned SPF, DKIM or DMARC pass."),
    ] = field(default_factory=Listing)
    block: Annotated[
        Listing, _about("Mail that is always spam. A sender entry matches From or the envelope.")
    ] = field(default_factory=Listing)
    recipients: Annotated[
        tuple[RecipientRule, ...],
        _about("Rules by recipient. Of a message's recipients, the most lenient one decides."),
    ] = ()
    ledger: Annotated[
        LedgerSettings, _about("The record of verdicts and reports behind the live rates.")
    ] = field(default_factory=LedgerSettings)

    def __post_init__(self) -> None:
        _check_scores(self.spam_score, self.reject_score)
        _check_networks("internal_networks", self.internal_networks)
        _check_networks("forwarders", self.forwarders)
        _check_names("local_domains", self.local_domains)
        _check_each_recipient_once(self.recipients)
        parse_milter_socket(self.socket, "socket")
        if self.metrics:
            parse_host_port(self.metrics, "metrics")
        if self.gate_socket is not None:
            parse_milter_socket(self.gate_socket, "gate_socket")
            if self.gate_socket == self.socket:
                raise ValueError("`gate_socket` must differ from `socket`")


def load_settings(path: Path | None) -> Settings:
    """Read `path`, or else the default file if there is one."""
    source = (path or DEFAULT_PATH).absolute()
    try:
        table = tomllib.loads(source.read_text(encoding="utf-8-sig"))
        # A relative path means the same file to every program, wherever it was started.
        return msgspec.convert(table, Settings, dec_hook=lambda _, text: _beside(source, text))
    except OSError as error:
        if path is None and isinstance(error, FileNotFoundError):
            return Settings()
        raise SettingsError(f"{source}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise SettingsError(f"{source}: not UTF-8 text; save it as UTF-8") from error
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise SettingsError(f"{source}: {str(error).replace('`$.', '`')}") from error


def _beside(source: Path, text: object) -> Path:
    if not isinstance(text, str) or not text or "\0" in text:
        raise ValueError("Expected a path")
    return source.parent / text


def _check_scores(spam_score: float | None, reject_score: float | None) -> None:
    for key, score in (("spam_score", spam_score), ("reject_score", reject_score)):
        if score is not None and not math.isfinite(score):
            raise ValueError(f"`{key}` must be a finite number")
    if spam_score is not None and reject_score is not None and reject_score < spam_score:
        raise ValueError(f"`reject_score` must be at least `spam_score` ({spam_score})")


def _check_names(key: str, names: tuple[str, ...]) -> None:
    for name in names:
        if not ADDRESS_OR_DOMAIN.fullmatch(name):
            raise ValueError(f"`{key}`: {name!r} is neither user@example.org nor example.org")


def _check_networks(key: str, networks: tuple[str, ...]) -> None:
    for network in networks:
        try:
            ipaddress.ip_network(network)
        except ValueError as error:
            raise ValueError(f"`{key}`: {error}") from error


def _check_each_recipient_once(rules: tuple[RecipientRule, ...]) -> None:
    seen = set()
    for name in (name.lower() for rule in rules for name in rule.to):
        if name in seen:
            raise ValueError(f"`recipients`: {name!r} is listed twice")
        seen.add(name)
