"""`baleen import`: each line of another filter's lists is carried over, or named."""

import os
import stat

import pytest

from baleen_core.settings import list_files, load_settings

LOCAL_CF = """\
# Ours
whitelist_from Ann@example.org  *@example.net # partners
welcomelist_from\t*@*.example.com, gone@example.org
unwhitelist_from gone@example.org
ifplugin Mail::SpamAssassin::Plugin::DKIM
  Welcomelist-Auth b\\#b@example.org
  def_whitelist_from_dkim *@bank.example mail.bank.example
endif
whitelist_from_rcvd *@shop.example relay.example
blacklist_from *.xyz
blocklist_from offers@example.net *casino*@* example.edu
blacklist_to old@example.test
score BAYES_99 4.0
if (version < 3.004)
  blacklist_from *@old.example
endif
unblocklist_from *@never.example
"""
MAP = """\
# Ours
example.org
Ann@example.net# a partner
192.0.2.0/24
[2001:db8::]/32
/^promo.*@example\\.com$/i
example.com bl:1.0
"""


@pytest.fixture
def imported(baleen, tmp_path):
    def run(option, text, encoding="utf-8"):
        (tmp_path / "theirs.cf").write_text(text, encoding)
        ran = baleen("import", option, tmp_path / "theirs.cf", "--out", tmp_path / "out")
        for side in ("allow", "block") * (ran.status == 0):
            setattr(ran, side, (tmp_path / f"out/{side}.txt").read_text().split())
        return ran

    return run


def named(ran, how):
    return [int(line.split(":")[2]) for line in ran.out.splitlines() if line.startswith(how)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_spamassassins_lists(imported, encoding):
    ran = imported("--spamassassin", LOCAL_CF, encoding)
    assert ran.allow == [
        *("ann@example.org", "*@example.net", "*.example.com", "b#b@example.org"),
        *("*@bank.example", "*@shop.example"),
    ]
    assert ran.block == ["*.xyz", "offers@example.net"]
    assert named(ran, "Not carried over") == [11, 11, 12, 13, 15, 17]
    assert named(ran, "Changed") == [9]
    assert "write *@example.edu" in ran.out and "[[recipients]]" in ran.out


@pytest.mark.parametrize(("side", "other"), [("allow", "block"), ("block", "allow")])
def test_rspamds_maps(imported, side, other):
    ran = imported(f"--rspamd-{side}", MAP)
    assert getattr(ran, side) == ["example.org", "ann@example.net", "192.0.2.0/24", "2001:db8::/32"]
    assert (getattr(ran, other), named(ran, "Not carried over")) == ([], [6, 7])


def test_the_printed_settings_work_and_the_daemons_user_can_read_the_files(imported, tmp_path):
    mask = os.umask(0o077)
    try:
        ran = imported("--spamassassin", LOCAL_CF)
    finally:
        os.umask(mask)
    (tmp_path / "baleen.toml").write_text("\n".join(ran.out.splitlines()[-2:]))
    (path,) = load_settings(tmp_path / "baleen.toml").allow.files
    assert list_files.read(path) == (set(ran.allow), set(), ())
    assert stat.S_IMODE(path.stat().st_mode) == 0o644


def test_a_file_keeps_its_own_lines_and_a_second_run_adds_nothing(imported, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/allow.txt").write_text("#mine\nExample.org")
    for _ in range(2):
        ran = imported("--rspamd-allow", "example.org\nexample.net\nexample.net\n")
        assert ran.allow == ["#mine", "Example.org", "example.net"]


def test_a_later_file_in_a_folder_undoes_an_earlier_one(baleen, tmp_path):
    (tmp_path / "10.cf").write_text("blacklist_from a@example.org b@example.org\n")
    (tmp_path / "20.cf").write_text("unblacklist_from a@example.org\n")
    assert baleen("import", "--spamassassin", tmp_path, "--out", tmp_path).status == 0
    assert (tmp_path / "block.txt").read_text() == "b@example.org\n"


def test_nothing_is_written_after_a_mistake(baleen, tmp_path):
    (tmp_path / "map").write_text("example.org\n")
    for options in ([], ["--rspamd-allow", tmp_path / "map", tmp_path / "missing"]):
        assert baleen("import", *options, "--out", tmp_path).status == 2
    assert not (tmp_path / "allow.txt").exists()
