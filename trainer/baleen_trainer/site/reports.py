"""Users' stored reports, as mail to learn from."""

from collections.abc import Iterable, Iterator

from baleen_core.settings import Settings
from baleen_core.store.ledger.reports import ReportedMail
from baleen_trainer.site.records import with_records
from baleen_trainer.sources.mail import Mail
from baleen_trainer.sources.wrappers import unwrapped


def as_mail(reports: Iterable[ReportedMail], settings: Settings) -> Iterator[Mail]:
    """The reported messages as mail, each with the facts of its verdict if the ledger has them."""
    mail = (
        Mail(
            f"a report by {report.reporter}",
            unwrapped(report.raw),
            report.spam,
            report.time,
            reporter=report.reporter,
            for_everyone=report.for_everyone,
        )
        for report in reports
    )
    return with_records(mail, lambda: settings)
