"""`baleen collect` reports people's moves, and never what a server filed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baleen_core.store.ledger.queue import new_id
from baleen_trainer.collecting.moves import MailboxHistory, Sighting, find_moves
from baleen_trainer.sources.imap import connection
from rigs.imap import MASTER
from tests.feedback.scene import DAY
from tests.imap.site import Gateway

NOTHING, RESCUE, MISS = (0, 0), (1, 0), (0, 1)


def watching(tmp_path, server, user):
    site = Gateway(tmp_path, server, user)
    site.add_account(user)
    assert site.collect() == NOTHING
    return site


@pytest.fixture
def site(tmp_path, server, user):
    return watching(tmp_path, server, user)


def test_a_move_is_reported_once_and_a_move_back_undoes_it(site, user):
    site.let_pass(9)
    site.deliver(spam=True)
    assert site.collect() == NOTHING
    site.move("Junk", "Kept")
    assert (site.collect(), site.collect()) == (RESCUE, NOTHING)
    assert site.labels() == [(user, False, True)]
    assert site.status()["total"]["reported_false_positive_ratio"]["value"] == 0.1
    site.move("Kept", "INBOX")
    assert site.collect() == NOTHING
    site.move("INBOX", "Junk")
    assert site.collect() == MISS
    assert site.labels() == [(user, True, True)]
    assert site.status()["total"]["reported_false_positive_ratio"]["value"] == 0
    assert site.server.bodies_fetched(user) == 2


@pytest.mark.parametrize("first_look", [False, True])
@pytest.mark.parametrize("busy", [False, True])
def test_a_move_before_the_next_look_is_known_by_its_trace(
    tmp_path, server, user, busy, first_look
):
    site = Gateway(tmp_path, server, user)
    site.add_account(user)
    assert first_look or site.collect() == NOTHING
    if busy:  # Mail that is deleted at once leaves traces too, and another filter junks one.
        for spam, folder in ((True, "Junk"), (False, "INBOX"), (False, "INBOX")):
            site.deliver(spam=spam)
            site.flag_all(folder, r"\Deleted")
        site.server.upload(user, "Rubbish", [site.scanned(spam=False)])
    site.deliver(spam=True)
    site.move("Junk", "Kept")
    site.deliver(spam=False)
    if busy:
        site.flag_all("INBOX", r"\Seen")
    site.move("INBOX", "Junk")
    assert (site.collect(), site.collect()) == ((1, 1), NOTHING)


def test_a_first_look_counts_old_moves_only_if_their_traces_match(tmp_path, server, user):
    for name, expected in ((user, RESCUE), (f"x{user}", NOTHING)):
        site = Gateway(tmp_path / name, server, name)
        site.add_account(name)
        site.deliver(spam=True, age=DAY)
        site.move("Junk", "INBOX")
        if expected == NOTHING:
            site.deliver(spam=True)
            site.flag_all("Junk", r"\Deleted")
        assert site.collect() == expected


def test_a_quick_move_counts_where_another_filter_is_at_work(site, user):
    site.server.upload(user, "Rubbish", [site.scanned(spam=False)])
    assert site.collect() == NOTHING
    site.deliver(spam=False)
    site.move("INBOX", "Junk")
    assert site.collect() == MISS


def test_without_the_sieve_script_the_lenient_verdict_is_the_one_corrected(site):
    others = f"X-Baleen-For: 0123456789ab\n\t; {new_id()}; Yes, score=9.0 required=5.0; 9.0; ;\n"
    site.deliver(spam=False, headers=others)
    assert site.collect() == NOTHING
    site.move("INBOX", "Junk")
    assert (site.collect(), site.labels()) == (MISS, [(site.user, True, True)])


def test_deleting_or_sorting_spam_is_no_rescue(site):
    for folder in ("Trash", "Junk.Old", "Rubbish", "Maybe-spam", "Drafts"):
        site.deliver(spam=True)
        assert site.collect() == NOTHING
        site.deliver(spam=True)
        site.move("Junk", folder)
    assert site.collect() == NOTHING


@pytest.mark.parametrize("mark", ["X-MS-Exchange-Organization-SCL: 6\n", ""])
def test_what_another_filter_junked_is_no_report_until_it_is_rescued(site, user, mark):
    for junked in (0, 1):
        # A POP3 client leaves just the trace that a move would.
        site.deliver(spam=False)
        site.flag_all("INBOX", r"\Deleted")
        site.server.upload(user, "Junk", [site.scanned(spam=False, headers=mark)] * junked)
        assert site.collect() == NOTHING
    site.move("Junk", "INBOX")
    assert site.collect() == RESCUE


def test_a_mark_alone_keeps_another_filters_junk_from_counting(site, user):
    site.server.upload(user, "Junk", [site.scanned(spam=False, headers="X-Spam-Flag: YES\n")])
    site.deliver(spam=False)
    site.move("INBOX", "Sent")
    assert site.collect() == NOTHING


def test_flagged_mail_that_no_rule_files_is_no_rescue(tmp_path, server, user):
    site = watching(tmp_path, server, f"norule-{user}")
    site.deliver(spam=True)
    assert site.collect() == NOTHING
    site.move("INBOX", "Junk")
    site.move("Junk", "Trash")
    site.deliver(spam=True)
    assert site.collect() == NOTHING
    assert "delivered outside Junk" in "".join(f.text for f in site.doctor())


def test_where_observed_mail_lies_says_nothing_but_a_move_does(site, user):
    site.deliver(spam=True, observed=True)
    site.server.upload(user, "Junk", [site.scanned(spam=False, observed=True)])
    site.server.upload(user, "Rubbish", [site.scanned(spam=False, observed=True)])
    site.move("Rubbish", "Sent")
    assert site.collect() == NOTHING
    site.move("INBOX", "Junk")
    assert site.collect() == MISS


def test_a_sender_who_repeats_an_id_makes_no_move(site, user):
    flagged = site.scanned(spam=True)
    site.server.deliver(flagged, user)
    site.collect()
    site.server.deliver(flagged.replace(b"X-Spam-Flag", b"X-Other"), user)
    assert (site.server.count(user, "INBOX"), site.collect()) == (1, NOTHING)


def test_a_restore_a_rename_a_migration_or_lost_state_reports_nothing(site, user):
    site.server.upload(user, "Spam", [site.scanned(spam=True)])
    site.deliver(spam=True)
    site.deliver(spam=False)
    site.collect()
    for folder in ("Junk", "INBOX"):
        site.server.renumber(user, folder)
    with site.server.client(user) as client:
        client.rename("Spam", "Odds")
    site.server.upload(user, "INBOX", [site.scanned(spam=True, age=9 * DAY) for _ in range(3)])
    assert site.collect() == NOTHING
    for path in (site.state_dir / "collect").iterdir():
        path.write_bytes(b"damaged")
    assert site.collect() == NOTHING
    site.move("Junk", "INBOX")
    assert site.collect() == RESCUE


def test_mail_that_was_moved_for_a_pop3_client_is_no_rescue(site, user):
    site.deliver(spam=True)
    site.collect()
    site.flag_all("Junk", "$BaleenPop3")
    site.move("Junk", "INBOX")
    assert site.collect() == NOTHING


def test_microsoft_365_may_itself_move_unread_mail(tmp_path, exchange, user):
    site = watching(tmp_path, exchange, user)
    site.deliver(spam=False)
    site.deliver(spam=False)
    site.deliver(spam=False, age=3 * DAY)
    site.collect()
    with exchange.client(user) as client:
        client.select()
        client.store("1", "+FLAGS", r"\Seen")
    site.move("INBOX", "Junk")
    assert site.collect() == (0, 2)


def test_a_body_that_exchange_wrote_anew_still_counts_in_the_rates(tmp_path, exchange, user):
    site = watching(tmp_path, exchange, user)
    exchange.deliver(site.scanned(spam=True, age=3 * DAY) + b"<html>", user)
    site.collect()
    site.move("Junk", "INBOX")
    assert (site.collect(), site.labels()) == (RESCUE, [(user, False, True)])
    assert "Reviewed 1: 1 wanted" in site.run("audit", stdin=b"h\n").out


def test_a_wrong_master_password_is_not_tried_for_every_user(tmp_path, server, monkeypatch):
    monkeypatch.setattr(connection, "MAX_FAILED_LOGINS", 1)
    site = Gateway(tmp_path, server, "")
    (tmp_path / "users").write_text("first\nsecond\n")
    site.add_account(MASTER, users_file=tmp_path / "users")
    said = site.run("collect").err
    assert "first@" in said and "second@" not in said and "gave up" in said


def test_one_bad_account_stops_no_other_and_no_user_is_the_administrator(tmp_path, server):
    site = Gateway(tmp_path, server, "root")
    site.add_account("stranger", password_file=server.master_file)
    (tmp_path / "users").write_text("root\n")
    site.add_account(MASTER, password_file=server.master_file, users_file=tmp_path / "users")
    site.deliver(spam=True)
    site.move("Junk", "INBOX")
    ran = site.run("collect")
    assert ran.status == 2 and "stranger@127.0.0.1" in ran.err
    assert [(one.reporter, one.for_everyone) for one in site.learned()] == [
        ("root@127.0.0.1", False)
    ]


_side = st.sampled_from(["junk", "kept", "away"])


@given(st.lists(st.lists(st.tuples(st.sampled_from(["junk", "kept", None]), _side, st.booleans()))))
def test_however_a_server_files_new_mail_that_is_no_report(looks):
    memory = MailboxHistory()
    for look, filed in enumerate(looks):
        new = [
            Sighting(b"%d %d" % (look, uid), DAY * 99, due, side, inbox and side == "kept", "", uid)
            for uid, (due, side, inbox) in enumerate(filed)
        ]
        assert find_moves(memory, new, {}, DAY * 99 + look) == []
