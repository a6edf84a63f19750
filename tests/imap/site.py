"""A site with one user's mailbox on the server, whose verdicts the test decides."""

import json

from baleen_core.sender.facts import Facts
from baleen_core.settings import load_settings
from baleen_core.store.ledger.queue import VerdictQueue
from baleen_trainer.admin.doctor import accounts
from tests.feedback.scene import Scene, letter, record

OUTSIDE = "Received: from mx.example.net (mx.example.net [192.0.2.7]) by gw with ESMTP; x\n"


def table(**values):
    return "\n[[imap]]\n" + "".join(
        f"{k} = {json.dumps(v, default=str)}\n" for k, v in values.items()
    )


class Gateway(Scene):
    def __init__(self, folder, server, user):
        super().__init__(folder)
        self.server, self.user, self._texts = server, user, 0

    def add_account(self, user, folder="", **more):
        url = f"imap://{user}@127.0.0.1:{self.server.port}{folder}"
        files = {"password_file": self.server.password_file, "ca_file": self.server.ca_file}
        self.config.write_text(self.config.read_text() + table(url=url, **files | more))

    def scanned(self, *, spam, observed=False, headers="", age=60):
        """A new message, with the fields that the daemon would add."""
        self._texts += 1
        (raw,) = self.scan([letter(f"text {self._texts}")], spam=spam, age=age)
        status = f"{'Yes' if spam else 'No'}, score=1.0 required=5.0 reason=score model=m1\n"
        ours = f"X-Spam-Status: {status}" + "X-Spam-Flag: YES\n" * spam
        return (
            (f"X-Baleen-Status: {status}" if observed else ours).encode() + headers.encode() + raw
        )

    def with_facts(self, raw, **facts):
        """The message as it is delivered after a scan that recorded these facts."""
        queue = VerdictQueue()
        raw = record(queue, raw, spam=False, facts=Facts(**facts))
        self.write_backlog(queue)
        queue.close()
        return raw

    def deliver(self, **verdict):
        self.server.deliver(self.scanned(**verdict), self.user)

    def move(self, source, target):
        self.server.move(self.user, source, target)

    def flag_all(self, folder, flag):
        with self.server.client(self.user) as client:
            client.select(folder)
            client.store("1:*", "+FLAGS", flag)
            client.expunge()

    def collect(self):
        """How many a round reports, as ham and as spam."""
        ran = self.run("collect")
        assert ran.status == 0, ran.err
        words = ran.out.split() if ran.out.startswith("Reported") else "00000000"
        return int(words[1]), int(words[5])

    def labels(self):
        return [(mail.reporter, mail.spam, mail.matched) for mail in self.learned()]

    def doctor(self):
        return list(accounts.check(load_settings(self.config)))
