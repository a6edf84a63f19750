"""The top level of baleen.toml: each setting's name, type, default, help and check."""

import re
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, field

from baleen_core.settings.digest import DigestSettings
from baleen_core.settings.dns import Dns
from baleen_core.settings.endpoints import parse_host_port, parse_milter_socket
from baleen_core.settings.forms import about, check_names, check_networks
from baleen_core.settings.imap import ImapAccount
from baleen_core.settings.listings import Blocking, Listing
from baleen_core.settings.outbound import FATES, Fate, OutboundSettings
from baleen_core.settings.recipients import (
    Action,
    RecipientRule,
    check_each_recipient_once,
    check_scores,
)
from baleen_core.settings.rules import PatternRule, check_together
from baleen_core.settings.storage import LedgerSettings, MemorySettings

PRIVATE_NETWORKS = ("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")
PRIVATE_NETWORKS_V6 = ("::1/128", "fc00::/7")
PERSON = re.compile(r"\s*([^<>]*\w[^<>]*?)\s*<([^<>]+)>\s*")

AuthservId = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*\Z")]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Everything in baleen.toml."""

    action: Annotated[
        Action | None,
        about(
            'What to do with spam: "observe" (add only X-Baleen headers, whatever other settings '
            'say), "tag", "quarantine" or "reject". Unset means "tag", or "reject" if '
            "`reject_score` is set."
        ),
    ] = None
    spam_score: Annotated[
        float,
        about("Mail is spam from this score up. A model keeps to its budget at 5.0."),
    ] = 5.0
    max_fp: Annotated[
        Annotated[float, Meta(ge=1e-9, le=0.1)] | None,
        about(
            "The share of wanted mail that may be flagged, such as 0.001. It needs no training. "
            "Unset means 0.002, or what `train --max-fp` was given."
        ),
    ] = None
    reject_score: Annotated[
        float | None,
        about(
            "Reject from this score up, and tag the spam below it. Unset means the model's own "
            "reject score, once its training mail supports one."
        ),
    ] = None
    subject_tag: Annotated[
        Annotated[str, Meta(max_length=60)] | None,
        about(
            "Text to put before the subject of spam, for POP3 and Outlook users. It breaks the "
            "message's DKIM signature."
        ),
    ] = None
    model: Annotated[
        Path | None,
        about("The model file. Unset means the site's current model, or else the starter."),
    ] = None
    kind_model: Annotated[
        Path | None,
        about("A second model that names the kind of each spam. It changes no verdict."),
    ] = None
    state_dir: Annotated[Path, about("Where models, the ledger and reports are kept.")] = Path(
        "/var/lib/baleen"
    )
    socket: Annotated[
        str,
        about("Where the mail server connects: unix:PATH, inet:PORT@HOST or inet6:PORT@HOST."),
    ] = "unix:/var/spool/postfix/baleen/milter.sock"
    metrics: Annotated[str, about('HOST:PORT that serves /metrics, or "" for none.')] = (
        "127.0.0.1:9725"
    )
    workers: Annotated[
        int,
        Meta(ge=1, le=64),
        about("Processes that scan mail. Each can keep one core busy."),
    ] = 2
    drain_seconds: Annotated[
        float,
        Meta(ge=0, le=3600),
        about("How long a stop waits for the messages in flight."),
    ] = 30.0
    scan_authenticated: Annotated[
        bool,
        about("Scan mail from users who logged in, if a recipient is the site's own."),
    ] = False
    internal_networks: Annotated[
        tuple[str, ...],
        about("Clients whose mail is outbound, and not scanned, if a recipient is elsewhere."),
    ] = PRIVATE_NETWORKS + PRIVATE_NETWORKS_V6
    local_domains: Annotated[
        tuple[str, ...],
        about(
            "The domains that the site receives mail for, with their subdomains. If empty, a "
            "recipient is elsewhere when the mail server routes it to its SMTP client, and a "
            "message's recipients stand for the site's own domains. Proven mail from any of them "
            "is a colleague's, and unproven mail from outside looks forged."
        ),
    ] = ()
    forwarders: Annotated[
        tuple[str, ...],
        about(
            "Networks of forwarders and backup MX hosts. The hop before them is judged, and their "
            "spam is only ever tagged."
        ),
    ] = ()
    authserv_id: Annotated[
        AuthservId | None,
        about(
            "Baleen's name in Authentication-Results, which no other milter may share. Unset "
            'means "baleen." and the mail server\'s name.'
        ),
    ] = None
    protected_names: Annotated[
        tuple[str, ...],
        about(
            "People whose name is spam on any other address, each as Name <address or domain>. "
            "Repeat a name for each of its addresses."
        ),
    ] = ()
    dns: Annotated[Dns, about("Verifying senders, and DNS lists.")] = field(default_factory=Dns)
    allow: Annotated[
        Listing,
        about(
            "Mail that is never spam. A sender must pass SPF or DKIM for its own domain. A service "
            "in `senders` may also put your own domain in From, and that mail is scored as usual."
        ),
    ] = field(default_factory=Listing)
    block: Annotated[
        Blocking,
        about("Mail that is always spam. A sender entry matches From or the envelope."),
    ] = field(default_factory=Blocking)
    recipients: Annotated[
        tuple[RecipientRule, ...],
        about("Settings for some recipients, which hold for them alone."),
    ] = ()
    split_recipients: Annotated[
        bool,
        about(
            "Make outside servers send a separate copy to recipients whose settings differ, which "
            "can delay it. Those settings then hold without Dovecot, and for reject and quarantine."
        ),
    ] = False
    rules: Annotated[
        tuple[PatternRule, ...],
        about("Your own rules, which add or take points. `baleen rules` tries them on your mail."),
    ] = ()
    outbound: Annotated[
        OutboundSettings,
        about("The watch on users' own mail, for accounts that are hijacked."),
    ] = field(default_factory=OutboundSettings)
    imap: Annotated[
        tuple[ImapAccount, ...],
        about("Accounts on another server, which are learned from and watched for corrections."),
    ] = ()
    memory: Annotated[
        MemorySettings,
        about("What the site remembers of senders, correspondents and reports."),
    ] = field(default_factory=MemorySettings)
    ledger: Annotated[
        LedgerSettings,
        about("The record of verdicts and reports behind the live rates."),
    ] = field(default_factory=LedgerSettings)
    digest: Annotated[
        DigestSettings,
        about("The mail in which `baleen digest` lists what was junked or held."),
    ] = field(default_factory=DigestSettings)

    def __post_init__(self) -> None:
        check_scores(self.spam_score, self.reject_score)
        if (tag := self.subject_tag) and (tag.isspace() or "=?" in tag or not tag.isprintable()):
            raise ValueError('`subject_tag` must be plain text on one line, such as "[SPAM]"')
        check_networks("internal_networks", self.internal_networks)
        check_networks("forwarders", self.forwarders)
        check_names("local_domains", self.local_domains)
        check_names("digest", (*self.digest.to, *self.digest.skip))
        check_each_recipient_once(self.recipients)
        check_together(self.rules)
        parse_milter_socket(self.socket)
        if self.metrics:
            parse_host_port(self.metrics, "metrics")
        check_names("protected_names", tuple(split_person(p)[1] for p in self.protected_names))

    @property
    def listings(self) -> list[Listing]:
        """Every allow and block list: the site's, and the recipients' own."""
        owners: list[Settings | RecipientRule] = [self, *self.recipients]
        return [listing for owner in owners for listing in (owner.allow, owner.block)]

    @property
    def list_files(self) -> list[Path]:
        """The files that those name, each once."""
        return list(dict.fromkeys(path for listing in self.listings for path in listing.files))

    @property
    def suspects_fate(self) -> Fate:
        """What becomes of the mail of a login that looks hijacked."""
        return "accept" if self.action == "observe" else FATES[self.outbound.action]


def split_person(entry: str) -> tuple[str, str]:
    """The name and the address of an entry in `protected_names`."""
    if match := PERSON.fullmatch(entry):
        return match[1], match[2]
    raise ValueError(f"`protected_names`: {entry!r} is not like 'Ann Lee <ann@example.org>'")
