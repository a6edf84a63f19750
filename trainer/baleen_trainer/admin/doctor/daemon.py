"""Checking the running daemon, by a test message through its socket and by its metrics."""

import contextlib
import http.client
from collections.abc import Iterator

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from baleen_core.errors import BaleenError
from baleen_core.message.gtube import GTUBE
from baleen_core.model.model import Model
from baleen_core.settings import Settings
from baleen_core.settings.endpoints import HostPort, parse_host_port
from baleen_core.store.ledger.queue import TEST_QUEUE_ID
from baleen_core.verdict_fields import ID, OBSERVED_STATUS, STATUS
from baleen_trainer.admin.doctor import dns
from baleen_trainer.admin.doctor.findings import AS_ROOT, Finding, ok, problem, skipped, warning
from baleen_trainer.admin.doctor.host import TIMEOUT_SECONDS
from baleen_trainer.admin.doctor.milter_client import Envelope, MilterClient, MilterError, Outcome
from baleen_trainer.admin.doctor.model import model_path

# GTUBE is spam to every model.
TEST_MESSAGE = f"From: doctor@baleen.invalid\nSubject: A test\n\n{GTUBE}\n".encode()
TEST_ENVELOPE = Envelope(
    b"doctor@baleen.invalid", [b"nobody@baleen.invalid"], queue_id=TEST_QUEUE_ID
)
READ_LOG = "read `journalctl -u baleen-milter`"
RESTART = "after a change to the settings, `systemctl restart baleen-milter`"
ENOUGH_INSIDE = 50  # messages with none from outside, as in the alert BaleenClientsHidden
FAULTS = {
    "baleen_model_load_failed": "the daemon refused the newest model, and uses an older one",
    "baleen_settings_load_failed": "the daemon refused the newest settings, or a list's file",
}


def scan_test_message(settings: Settings) -> Outcome:
    with MilterClient(settings.socket, timeout=TIMEOUT_SECONDS) as client:
        return client.scan(TEST_MESSAGE, TEST_ENVELOPE)


def check_scan(settings: Settings) -> Iterator[Finding]:
    try:
        outcome = scan_test_message(settings)
    except PermissionError:
        yield problem(f"you may not connect to {settings.socket}", AS_ROOT)
        return
    except (OSError, MilterError) as error:
        yield problem(
            f"no daemon answers on {settings.socket}: {getattr(error, 'strerror', None) or error}",
            f"`systemctl restart baleen-milter`; if that fails, {READ_LOG}",
        )
        return
    observed = outcome.header(OBSERVED_STATUS)
    if outcome.action in ("reject", "quarantine"):
        yield ok(f"a test spam on {settings.socket} got the action {outcome.action}")
    elif outcome.header(ID):
        header = OBSERVED_STATUS if observed else STATUS
        verdict = (outcome.header(header) or "").partition(",")[0]
        only = "; Baleen only observes" if observed else ""
        yield ok(f"a test spam on {settings.socket} got {header}: {verdict}{only}")
    else:
        yield problem(
            f"a test spam on {settings.socket} got no verdict from Baleen",
            f"make sure that no other milter has this socket, and {READ_LOG}",
        )


def check_metrics(settings: Settings) -> Iterator[Finding]:
    if not settings.metrics:
        yield skipped("the settings turn metrics off")
        return
    url = f"http://{settings.metrics}/metrics"
    try:
        samples = _scrape(parse_host_port(settings.metrics))
    except (OSError, ValueError, http.client.HTTPException) as error:
        yield problem(f"can't read {url}: {error}", f"start the daemon; {RESTART}")
        return
    values = {sample.name: sample for sample in samples}
    if "baleen_model_info" not in values:
        yield problem(f"{url} is not Baleen's", f"set `metrics` to a free port; {RESTART}")
        return
    scanned = sum(sample.value for sample in samples if sample.name == "baleen_messages_total")
    yield ok(f"{url} answers; verdicts since the start: {scanned:.0f}")
    yield from _health(samples)
    yield from _clients(samples)
    yield from dns.check(samples)
    yield from _same_model(settings, values["baleen_model_info"].labels["id"])


def _scrape(address: HostPort) -> list[Sample]:
    with contextlib.closing(
        http.client.HTTPConnection(*address, timeout=TIMEOUT_SECONDS)
    ) as connection:
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def _health(samples: list[Sample]) -> Iterator[Finding]:
    for sample in samples:
        if sample.name in FAULTS and sample.value:
            yield problem(FAULTS[sample.name], f"{READ_LOG} for the reason")
        elif sample.name == "baleen_ledger_up" and not sample.value:
            yield warning(
                "the ledger is not being written, so the live rates stand still",
                f"check the database and the state directory's owner and free space; {READ_LOG}",
            )
        elif sample.name == "baleen_errors_total" and sample.value:
            yield warning(f"errors at stage {sample.labels['stage']}: {sample.value:.0f}", READ_LOG)


def _clients(samples: list[Sample]) -> Iterator[Finding]:
    """Warn if a proxy or a relay seems to hide the address of every client."""
    counts = {s.labels["network"]: s.value for s in samples if s.name == "baleen_clients_total"}
    if counts.get("inside", 0) >= ENOUGH_INSIDE and not counts.get("outside"):
        yield warning(
            f"all {counts['inside']:.0f} messages since the start came from private or internal "
            "addresses, so SPF, the DNS lists and the rule against forgeries judge no client",
            "list a gateway or fetcher that adds a Received field in `forwarders`. Behind a proxy, "
            "such as Docker's, give the mail server the true address: use the host's network, or "
            "the PROXY protocol",
        )


def _same_model(settings: Settings, running: str) -> Iterator[Finding]:
    with contextlib.suppress(BaleenError):  # The model's own check reports that.
        configured = Model.load(model_path(settings)).manifest.id
        if configured != running:
            yield warning(
                f"the daemon runs model {running}, but the settings lead to {configured}",
                "`systemctl reload baleen-milter`, and see that it reads the same settings",
            )
