"""The text of a message is read wherever a mail client would show it."""

import base64
import binascii
from urllib.parse import quote

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from baleen_core.message import parse

PITCH = "Claim your prize today"


def part(content_type, body, encoding=None):
    coding = f"Content-Transfer-Encoding: {encoding}\n" if encoding else ""
    return f"Content-Type: {content_type}\n{coding}\n".encode() + body


def multipart(subtype, *parts, boundary="b"):
    delimiter = f"\n--{boundary}".encode()
    body = b"".join(delimiter + b"\n" + child for child in parts) + delimiter + b"--\n"
    return part(f'multipart/{subtype}; boundary="{boundary}"', body)


def html(markup):
    return parse(part("text/html; charset=utf-8", markup.encode()))


@pytest.mark.parametrize(
    ("text", "codec", "label"),
    [
        ("Grüße aus Köln, für später", "utf-8", "x-bogus"),
        ("Grüße aus Köln, für später", "utf-8", ""),
        ("Grüße aus Köln, für später", "utf-8", "rot13"),
        (PITCH, "ascii", "iso-2022-kr"),
        ("Grüße aus Köln, für später", "latin-1", "iso-8859-1"),
        ("你好，请购买我们的产品和发票", "gb2312", "GB2312"),  # noqa: RUF001
        ("こんにちは、お元気ですか", "iso-2022-jp", "ISO-2022-JP"),
        ("Привет, купите наши товары сегодня", "koi8-r", "KOI8-R"),
    ],
)
@pytest.mark.parametrize("declared", [True, False])
def test_charsets(text, codec, label, declared):
    content_type = f'text/plain; charset="{label}"' if declared else "text/plain"
    assert parse(part(content_type, text.encode(codec))).text == text


ENCODED = base64.b64encode(PITCH.encode())


@pytest.mark.parametrize(
    "body",
    [
        ENCODED.rstrip(b"="),
        ENCODED[:10] + b"!" + ENCODED[10:],
        ENCODED[:8] + b" \n" + ENCODED[8:],
        base64.b64encode(b"Claim") + b"\n" + base64.b64encode(b" your prize today"),
    ],
)
def test_broken_base64(body):
    assert parse(part("text/plain", body, "BASE64")).text == PITCH


@pytest.mark.parametrize("gap", [b"\n", b"\n\n", b"\n\n-- \n", b"\n________\n"])
@pytest.mark.parametrize("encoded", [ENCODED, ENCODED.rstrip(b"=")])
def test_base64_followed_by_a_lists_footer(encoded, gap):
    text = parse(
        part("text/plain", encoded + gap + b"To leave the list, write to us", "base64")
    ).text
    assert text.startswith(PITCH + "\n")
    assert text.endswith("To leave the list, write to us")


def test_quoted_printable():
    raw = part("text/plain; charset=utf-8", b"pri=\nze =E2=82=AC =zz", "quoted-printable")
    assert parse(raw).text == "prize € =zz"


@pytest.mark.parametrize(
    "raw",
    [
        PITCH.encode(),
        b"Subject: no blank line follows\n" + PITCH.encode(),
        part("multipart/mixed", PITCH.encode()),
        part("multipart/mixed; boundary=absent", PITCH.encode()),
        part(
            "multipart/mixed; boundary=wrong", b"--right\n" + part("text/plain", ENCODED, "base64")
        ),
        part("multipart/mixed; boundary=b", b"--b\n\n" + PITCH.encode()),
        b"Subject: old line ends\r\r" + PITCH.encode(),
        part("multipart/mixed; boundary*0=a; boundary*1=b", b"--ab\n\n" + PITCH.encode()),
        part("nonsense", PITCH.encode()),
        multipart("mixed", multipart("related", part("text/plain", PITCH.encode()), boundary="b1")),
        multipart("mixed", part("message/rfc822", part("text/plain", ENCODED, "base64"))),
        multipart("alternative", part("text/plain", PITCH.encode()), part("text/html", b"<p>")),
    ],
)
def test_broken_structure(raw):
    assert parse(raw).text == PITCH


@pytest.mark.parametrize("megabytes", [3, 30])
def test_size_is_no_way_round(megabytes):
    pdf = part("application/pdf", base64.encodebytes(bytes(megabytes << 20)), "base64")
    text = part("text/plain", PITCH.encode())
    for message in (parse(multipart("mixed", text, pdf)), parse(multipart("mixed", pdf, text))):
        assert (message.text, message.limits) == (PITCH, set())


def test_a_harmless_plain_part_does_not_count_beside_html():
    raw = multipart("alternative", part("text/plain", b"Minutes"), part("text/html", b"<b>Prize"))
    assert parse(raw).text == "Prize"


def test_a_plain_part_after_harmless_html_is_read():
    raw = multipart("alternative", part("text/html", b"<b>Minutes"), part("text/plain", b"Prize"))
    assert "Prize" in parse(raw).text


@pytest.mark.parametrize(
    "hidden",
    [
        '<div style="DISPLAY : none">agenda</div>',
        '<span style="visibility:hidden">agenda</span>',
        '<span style="font-size:0">agenda</span>',
        '<span style="font-size: 1px">agenda</span>',
        '<span style="opacity:0">agenda</span>',
        '<span style="color:#FFFFFF">agenda</span>',
        '<font color="white">agenda</font>',
        "<p hidden>agenda</p>",
        '<style>.x { display: none }</style><p class="x">agenda</p>',
        '<span style="color:#fdfdfd">agenda</span>',
        '<span style="background:rgb(0 0 0);color:#111">agenda</span>',
        '<span style="background:black">agenda</span>',
        '<span style="color:rgba(0,0,0,.02)">agenda</span>',
        '<span style="font:0/0 a">agenda<b style="font-size:12px"></b></span>',
        '<span style="display:none!important;display:inline">agenda</span>',
        '<span style="display:n\\6f ne">agenda</span>',
        '<span style="max-height:0;overflow:hidden">agenda</span>',
        '<span style="clip:rect(0,0,0,0)">agenda</span>',
        '<span style="position:absolute;top:-100em">agenda</span>',
        '<span style="transform:scale(0)">agenda</span>',
        "<style>@media screen{body i.x,#y{opacity:0}}</style><i class=x>agenda</i>",
        "<style>@media screen, print{i{opacity:0}}</style><i>agenda</i>",
        "<style>@media not print{i{opacity:0}}</style><i>agenda</i>",
        "<style>i:not(.k){display:none}</style><i>agenda</i>",
        "<style>i:nth-child(n){display:none}</style><i>agenda</i>",
        '<i style="font-size:calc(10px - 10px)">agenda</i>',
        '<i style="color:oklch(1 0 0)">agenda</i>',
        "<details>agenda</details>",
        "<i hidden></i>" * 300 + "<i hidden>agenda</i>",
        "<!-- agenda -->",
        "<script>agenda</script>",
    ],
)
def test_hidden_text_is_not_read(hidden):
    assert html(f"<body>pri{hidden}ze").text == "prize"


@pytest.mark.parametrize(
    "shown",
    [
        '<div style="font-size:0"><p style="font-size:14px">prize</p></div>',
        '<div style="background:#000"><span style="color:#fff">prize</span></div>',
        '<p style="background-color:#fff;opacity:0.9">prize</p>',
        '<style>@media print{.a{color:red}.x{display:none}}</style><p class="x">prize</p>',
        '<p hidden style="display:block">prize</p>',
        '<p style="display:none; display:block">prize</p>',
        '<style>.x{display:none}</style><p class="x" style="display:block">prize</p>',
        "<p>p<b>ri</b>&#122;e</p>",
        "<frameset>prize",
        "<style>@media screen and (max-width:596px){p{display:none}}</style><p>prize",
        '<span style="direction:rtl;unicode-bidi:bidi-override">ez<b>ir</b>p</span>',
        "&#x202e;ezirp",
        '<td bgcolor="navy"><font color="white">prize</font>'.join(("<table>", "</table>")),
        "<table><tr><td>" * 1000 + "prize",
    ],
)
def test_shown_text_is_read(shown):
    assert html(shown).text == "prize"


def test_a_wrong_guess_leaves_the_text_in_a_reading_without_the_filler():
    message = html(
        f"<style>.s{{display:none}}.s:is(p){{display:block}}</style><p class=s>{PITCH}</p>"
        f"<p hidden>{'agenda ' * 100}</p>"
    )
    assert PITCH in map(str.strip, message.readings)


@pytest.mark.parametrize(
    "raw",
    [
        multipart("digest", b"\n" + part("text/plain", ENCODED, "base64")),
        part(
            'application/x; name="a.eml"', base64.b64encode(b"A: b\n\n" + PITCH.encode()), "base64"
        ),
        part('application/x; name*1="t"; name*0="a.tx"', PITCH.encode()),
        part("text/plain; format=flowed; delsp=yes", b"Cla \nim your prize today"),
        part(
            "text/plain", b"begin 644 a\n" + binascii.b2a_uu(PITCH.encode()) + b"end", "x-uuencode"
        ),
        part("text (a (nested) comment) / html", b"<b>" + PITCH.encode()),
    ],
)
def test_text_that_a_client_opens(raw):
    assert parse(raw).text == PITCH


@given(st.text(min_size=1, max_size=20).filter(str.isprintable), st.randoms(use_true_random=False))
def test_a_file_name_in_pieces_in_any_order(name, chance):
    pieces = [f"; name*{n}*={quote(letter, '')}" for n, letter in enumerate(f"é{name}.exe")]
    chance.shuffle(pieces)
    header = "".join(pieces).replace("name*0*=", "name*0*=utf-8''")
    assume("=?" not in name)
    assert parse(part(f"application/x{header}", b"")).parts[0].file_name == f"é{name}.exe"


def test_encoded_words_of_two_charsets_among_plain_text():
    raw = b"Subject:\n Dr. =?iso-8859-1?Q?J=FCrgen_?= =?UTF-8?B?w5g=?="
    raw += b" =?utf-8?q?=C3?=\n =?utf-8?q?=A9?= x\n"
    assert parse(raw).subject == "Dr. Jürgen Øé x"


@pytest.mark.parametrize(
    ("field", "sender"),
    [
        (b"Ann <Ann@Example.org>", "ann@example.org"),
        (b'"boss@example.org" <crook@example.net>', "crook@example.net"),
        (b"crook@example.net (boss@example.org)", "crook@example.net"),
        (b"boss@example.org, crook@example.net", ""),
        (b":" * 2000, ""),
    ],
)
def test_sender(field, sender):
    assert parse(b"From: " + field + b"\n\n").sender == sender
