"""A mail system with further local hops: Postfix, a content filter, Postfix again, Dovecot."""

import contextlib
import smtplib
import socketserver
import threading

from rigs.dovecot import Dovecot
from rigs.mta import RECIPIENT
from rigs.server import LOOPBACK, free_port
from rigs.shipped import shipped_postfix
from tests.milter.driving import ROOT

FILTER_FIELDS = (
    b"X-Virus-Scanned: a filter at example.test\r\n"
    b"Received: from mx.example.test ([127.0.0.1])\r\n"
    b"\tby localhost (mx.example.test [127.0.0.1]) (filter, port 10024)\r\n"
    b"\twith ESMTP id 1 for <user@example.test>; Mon, 5 Jan 2026 10:00:01 +0000\r\n"
)


class ContentFilter(socketserver.StreamRequestHandler):
    """Takes mail by LMTP, adds the fields that Amavis would, and hands it back by SMTP."""

    def handle(self):
        self.wfile.write(b"220 filter\r\n")
        while (line := self.rfile.readline()) and not line.startswith(b"QUIT"):
            if line.startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                lines = iter(self.rfile.readline, b".\r\n")
                self.hand_back(b"".join(line.removeprefix(b".") for line in lines))
            self.wfile.write(b"250-ok\r\n250 8BITMIME\r\n" if b"LHLO" in line else b"250 ok\r\n")

    def hand_back(self, raw):
        with smtplib.SMTP(LOOPBACK, self.server.return_port, "localhost") as session:
            session.sendmail("", [RECIPIENT], FILTER_FIELDS + raw)


@contextlib.contextmanager
def long_way_round(daemon):
    """Yield Postfix, and the folder in which Dovecot stores what Postfix is sent."""
    with (
        Dovecot(daemon.state_dir) as dovecot,
        socketserver.ThreadingTCPServer((LOOPBACK, 0), ContentFilter) as content_filter,
    ):
        content_filter.return_port = free_port()
        threading.Thread(target=content_filter.serve_forever, args=(0.05,)).start()
        service = (ROOT / "conf/postfix/master.cf").read_text()
        settings = {
            "content_filter": f"lmtp:inet:{LOOPBACK}:{content_filter.server_address[1]}",
            "virtual_transport": f"lmtp:unix:{dovecot.lmtp_socket}",
        }
        services = [service.replace("10025", str(content_filter.return_port))]
        try:
            with shipped_postfix([daemon.socket], settings, services=services) as postfix:
                yield postfix, dovecot.store
        finally:
            content_filter.shutdown()
