"""Self-contained HTML pages: no script, no request to anywhere, and private to their owner."""

from baleen_trainer.page.replay import write_replay
from baleen_trainer.page.report import write_report

__all__ = ["write_replay", "write_report"]
