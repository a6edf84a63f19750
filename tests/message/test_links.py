"""The short way to a link's host gives what the URL parser gives."""

import random
import re

from baleen_core.message import links

PIECES = "a B . . - xn-- XN-- 0x 1 ff com .com .Org / ? # @ : 80 \\ %41 é _ nowhere.invalid".split()


def test_plain_hosts_are_read_as_the_parser_reads_them(monkeypatch):
    chance, pieces = random.Random(0), [*PIECES, " ", "\n"]
    tried = ["https://" + "".join(chance.choices(pieces, k=1 + n % 6)) for n in range(30_000)]
    assert sum(bool(links._PLAIN.match(link)) for link in tried) > 300
    quick = list(map(links.host_of, tried))
    monkeypatch.setattr(links, "_PLAIN", re.compile("(?!)"))
    assert quick == list(map(links.host_of, tried))
