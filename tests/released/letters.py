"""Messages that leave a reader no doubt, and that between them give every column a value."""

from tests import samples

ROUTE = (
    b"Received: from out.example.net (x [203.0.113.4]) by mx.example.test id 1; 2 Jun 2025\n"
    b"Received: from pc ([10.1.1.1]) by out.example.net id 7 for <a@b>; 2 Jun 2025\n"
)
PARCEL = b"""From: Bank <alerts@bank.example>
Reply-To: other@example.net
Message-ID: <1@example.net>
To: alerts@bank.example, b@example.test
In-Reply-To: <0@example.test>
List-Unsubscribe: <mailto:leave@bank.example>
Date: yesterday
Subject: URGENT notice!
Content-Type: multipart/mixed; boundary=b

--b
Content-Type: multipart/alternative; boundary=c

--c
Content-Transfer-Encoding: base64

Y2xhaW0geW91ciBwcml6ZSBvbiB0aHVyc2RheQ==
--c
Content-Type: text/html

<p>claim your prize</p><p><a href="http://203.0.113.9/x">https://bank.example</a>
<a href="http://xn--bnk.example">go</a></p><form></form><img src=x><script></script>
%b--b--
""" % b"".join(
    b'--b\nContent-Type: %b; name="a.%b"\n\nMZ\n' % (kind, ending)
    for kind, endings in ((b"application/x-any", b"exe zip doc pdf"), (b"image/png", b"png"))
    for ending in endings.split()
)
LETTERS = {
    "list": samples.ham(1, headers="List-Id: <team.example.org>\n") + b"> quoted (3) [4]; #5\n",
    "routed": ROUTE + samples.spam(1),
    "parcel": PARCEL,
    "scripts": samples.message(
        "=?utf-8?q?Gr=C3=BC=C3=9Fe?=",
        "FR\u0415E 优惠 pri\u200bze $1,000! http://a.example/ " * 300,
        headers="Content-Type: text/plain; charset=utf-8\n",
    ),
}
