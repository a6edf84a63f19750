"""The private mail servers keep mail on this machine, and leave nothing behind."""

import psutil
import pytest

from rigs.postfix import Postfix
from rigs.sendmail import Sendmail

MESSAGE = b"Subject: a\n\nb\n"


@pytest.mark.parametrize("kind", [Postfix, Sendmail])
def test_mail_for_elsewhere_is_discarded(kind):
    with kind() as server:
        assert server.send(MESSAGE, recipients=["someone@elsewhere.invalid"]).code == 250
        server.wait_for(lambda: "discard" in server.log(), "it discarded the message")
        assert server.delivered() == []
        started = psutil.Process(server.processes[0].pid)
        assert {each.laddr.ip for each in started.net_connections()} == {"127.0.0.1"}
    assert not started.is_running()
    assert not server.directory.exists()
