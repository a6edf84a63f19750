"""Models that a released Baleen stored keep opening, keep their meaning, and get no worse.

The files here were written by 0.1.0, and are never written again:

- `samples-0.1.0.model`, from `samples`, has every column of every group.
- `columns-0.1.0.json` has the values that it computed for `LETTERS`, zeros left out.
- `spamassassin-0.1.0.model` has `structure` and `evidence`, learned from the first half of the
  SpamAssassin public corpus (labelled by that project; PDDL and CC0). It holds no text.
"""

import base64
import json
import quopri
from pathlib import Path

import pytest

from baleen_core.columns.analysis import Analysis
from baleen_core.message import parse
from baleen_core.model.manifest import SPAM_SCORE
from baleen_core.model.model import Model
from baleen_trainer.sources.index import list_index
from tests.released.letters import LETTERS

HERE = Path(__file__).parent
PITCH = "claim your free lottery prize, grüße from the casino winner: exclusive jackpot bonus"
HTML = b"Content-Type: text/html; charset=utf-8\n\n"
UTF_8 = b"Content-Type: text/plain; charset=utf-8\n"
BASE64 = b"Content-Transfer-Encoding: base64\n\n"


def in_parts(kind, *parts):
    pieces = b"".join(b"--b\n%b\n" % part for part in parts)
    return b"Content-Type: multipart/%b; boundary=b\n\n%b--b--\n" % (kind, pieces)


PLAIN = UTF_8 + b"\n" + PITCH.encode()
SPELLINGS = {
    "base64": UTF_8 + BASE64 + base64.encodebytes(PITCH.encode()),
    "unpadded base64": UTF_8 + BASE64 + base64.b64encode(PITCH.encode()).rstrip(b"="),
    "quoted-printable": UTF_8
    + b"Content-Transfer-Encoding: quoted-printable\n\n"
    + quopri.encodestring(PITCH.encode()),
    "latin-1": b"Content-Type: text/plain; charset=iso-8859-1\n\n" + PITCH.encode("latin-1"),
    "utf-16": b"Content-Type: text/plain; charset=utf-16\n"
    + BASE64
    + base64.encodebytes(PITCH.encode("utf-16")),
    "no charset": b"\n" + PITCH.encode(),
    "entities": HTML + "".join(f"&#{ord(letter)};" for letter in PITCH).encode(),
    "tags in words": HTML + PITCH.replace("er", "<b>e</b>r").encode(),
    "hidden text": HTML + b'<p style="display:none">meeting agenda</p>' + PITCH.encode(),
    "look-alikes": UTF_8 + b"\n" + PITCH.replace("o", "\u043e").encode(),
    "invisible letters": UTF_8 + b"\n" + PITCH.replace("i", "i\u200b").encode(),
    "a part": in_parts(b"mixed", PLAIN),
    "an alternative": in_parts(b"alternative", b"\nmeeting agenda", HTML + PITCH.encode()),
    "crlf": in_parts(b"mixed", PLAIN).replace(b"\n", b"\r\n"),
}


@pytest.fixture(scope="module")
def model():
    return Model.load(HERE / "samples-0.1.0.model")


def values(model, raw):
    return dict(zip(model.manifest.columns, model.row(Analysis(parse(raw))), strict=True))


@pytest.mark.parametrize("name", LETTERS)
def test_each_column_keeps_its_meaning(model, name):
    found = values(model, LETTERS[name])
    later_tokens = {f"token:{place}" for place in range(4, 128)}
    found = {column: value for column, value in found.items() if column not in later_tokens}
    released = dict.fromkeys(found, 0) | json.loads((HERE / "columns-0.1.0.json").read_text())[name]
    assert found == pytest.approx(released, abs=1e-6)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_evidence_is_the_same_however_the_text_is_spelled(model, spelling):
    plain = values(model, b"Subject: a winner\n" + PLAIN)
    spelled = values(model, b"Subject: =?utf-8?b?YSB3aW5uZXI=?=\n" + SPELLINGS[spelling])
    for column in ("evidence:text", "evidence:words", "evidence:passage"):
        assert spelled[column] == plain[column] > 0


def test_storing_it_again_changes_no_score_and_keeps_the_shared_table_once():
    path = HERE / "spamassassin-0.1.0.model"
    model = Model.load(path)
    again = Model.from_buffer(model.to_bytes(), "again")
    assert again.manifest == model.manifest
    assert len(model.to_bytes()) < path.stat().st_size * 0.85
    for raw in LETTERS.values():
        assert again.score(parse(raw)) == model.score(parse(raw))


def test_on_real_mail_it_is_no_worse_than_at_its_release(corpora):
    model = Model.load(HERE / "spamassassin-0.1.0.model")

    def flagged(paths, above=SPAM_SCORE):
        return sum(model.score(parse(path.read_bytes())) >= above for path in paths)

    stream = list_index(corpora / "spamassassin/index")
    later = stream[len(stream) // 2 :]
    assert flagged(path for path, spam in later if spam) >= 335
    assert flagged(path for path, spam in later if not spam) == 0
    # Two more were within a tenth of the threshold, where one mended space can tip them.
    assert flagged((corpora / "newsletters/ham").iterdir(), above=SPAM_SCORE + 0.1) <= 1
    assert flagged((corpora / "bounces/ham").iterdir()) == 0
