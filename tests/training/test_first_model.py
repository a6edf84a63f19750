"""From the starter to a site's own model, and wanted mail that a site's training lacked."""

import json

import numpy as np
import pytest

from baleen_core.columns.analysis import Analysis
from baleen_core.message import parse
from baleen_core.model.model import STARTER, Model
from baleen_core.sender import world
from baleen_trainer.learning import general
from baleen_trainer.sources.index import list_index
from baleen_trainer.sources.mail import read_path
from tests import samples
from tests.training.mail import flagged

NEW = range(5000, 5050)
UNFAMILIAR = [
    (
        "Ihre Rechnung 2026-114",
        "Guten Tag, anbei erhalten Sie Ihre Rechnung. Bitte zahlen Sie bis zum 15. Mai.",
    ),
    (
        "明日の打ち合わせ",
        "お世話になっております。明日の打ち合わせは十時からです。よろしくお願いします。",
    ),
    (
        "Reset your password",
        "Somebody asked to reset your password. If it wasn't you, ignore this message.",
    ),
    ("ნახვამდის", "გამარჯობა, ხვალ შევხვდებით სადგურთან. წიგნი არ დაგავიწყდეს."),
]


@pytest.fixture
def site(baleen, tmp_path):
    def run(*arguments):
        return baleen(*arguments, "--state-dir", tmp_path / "state")

    (tmp_path / "state").mkdir()
    run.model = lambda: Model.load(tmp_path / "state/current.model")
    run.stage = lambda: json.loads(run("status", "--json").out)["stage"]
    return run


def store(folder, messages):
    (folder / "cur").mkdir(parents=True, exist_ok=True)
    for number, raw in enumerate(messages):
        (folder / "cur" / f"{samples.START + number}.mx:2,S").write_bytes(raw)


def test_the_shipped_files_are_small_and_hold_only_sets_of_slots():
    assert sum(path.stat().st_size for path in (general.PATH, STARTER, world.TABLE)) <= 15_000_000
    rows = [np.frombuffer(row, np.uint32) for row in general.load().hashes["evidence:words"]]
    assert all((row[1:] > row[:-1]).all() and not (row & 0xFFF).any() for row in rows)


def test_a_new_server_gets_its_model_with_no_further_command(site, tmp_path):
    (tmp_path / "vmail").mkdir()
    assert "stays as it is" in site("train", "--mailboxes", tmp_path / "vmail").out
    assert "nothing to learn from yet" in site("retrain").out and site.stage() == "starter"
    assert f"read their mail in {tmp_path}/vmail" in site("status").out
    store(tmp_path / "vmail/ann/Maildir", map(samples.ham, range(250)))
    store(tmp_path / "vmail/ann/Maildir/.Junk", map(samples.spam, range(40)))
    assert "Promoted" in site("retrain").out and site.stage() == "trained"
    assert flagged(site.model(), map(samples.spam, NEW)) >= 45
    assert flagged(site.model(), map(samples.ham, NEW)) == 0
    assert site("models", "rollback").status == 0 and site.stage() == "starter"
    assert "Promoted" in site("retrain").out and site.stage() == "trained"


def test_a_gateway_gets_its_model_from_reports_and_keeps_it(site, tmp_path):
    samples.write_sources(tmp_path, 270, 200)
    site("report", "--spam", "--whole", tmp_path / "spam")
    site("report", "--ham", "--whole", tmp_path / "ham")
    assert "Promoted" in site("retrain").out and site.stage() == "trained"
    assert flagged(site.model(), map(samples.spam, NEW)) >= 45
    assert "nothing new to learn" in site("retrain").out


def test_ham_alone_gives_a_young_model_that_says_so_and_never_replaces_a_trained_one(
    site, tmp_path
):
    sources = samples.write_sources(tmp_path, 60, 60)
    said = " ".join(site("train", *sources[:2]).out.split())
    assert "fills the gap" in said and "few or no newsletters" in said and "in general" in said
    assert site.stage() == "young" and site.model().manifest.reject_score is None
    assert flagged(site.model(), map(samples.ham, NEW)) == 0
    site("train", *sources)
    refused = site("train", *sources[:2])
    assert refused.status == 2 and "too few to replace" in refused.err and site.stage() == "trained"


def test_spam_reports_alone_cost_neither_the_starters_catch_nor_wanted_mail(
    site, corpora, tmp_path
):
    stream = list_index(corpora / "spamassassin/index")[3023:]
    spam, ham = ([p.read_bytes() for p, label in stream if label == kind] for kind in (True, False))
    starter = Model.load(STARTER)
    missed = [raw for raw in spam[:250] if not flagged(starter, [raw])]
    site("report", "--spam", "--whole", samples.write_folder(tmp_path / "missed", missed))
    assert "Promoted" in site("retrain").out and site.stage() == "young"
    assert flagged(site.model(), spam[250:]) >= flagged(starter, spam[250:])
    assert flagged(site.model(), ham[::5]) <= flagged(starter, ham[::5]) + 2


@pytest.mark.parametrize(("ham", "spam"), [(6, 6), (300, 9), (80, 80), (1, 0), (0, 1)])
def test_any_amount_of_mail_gives_a_model_that_spares_unfamiliar_wanted_mail(
    site, tmp_path, ham, spam
):
    assert site("train", *samples.write_sources(tmp_path, ham, spam)).status == 0
    assert flagged(site.model(), (samples.message(*note) for note in UNFAMILIAR)) == 0
    assert flagged(site.model(), map(samples.ham, NEW)) == 0


@pytest.mark.parametrize(("ending", "signed"), [("at", False), ("shop", True)])
def test_a_small_foreign_business_that_is_in_no_list_gets_its_receipts_through(ending, signed):
    domain, link = f"hofladen-huber.{ending}", " https://zahlung.kleiner-dienst.example/r/114"
    fields = (
        "Received: from out.mailer.example (out.mailer.example [203.0.113.9]) by mx\n"
        "Content-Type: text/plain; charset=utf-8\n"
    ) + f"DKIM-Signature: v=1; d={domain}; s=a\n" * signed
    receipts = [
        samples.message(subject, text + link, sender=f"Huber <info@{domain}>", headers=fields)
        for subject, text in UNFAMILIAR
    ]
    assert flagged(Model.load(STARTER), receipts) == 0


def test_a_hijacked_known_domain_buys_only_a_few_points():
    starter, signed = Model.load(STARTER), "DKIM-Signature: v=1; d={}; s=a\n"
    pitch = " ".join(samples.PITCH)
    scores = [
        starter.score(
            parse(samples.message("Hello", pitch, sender=f"a@{d}", headers=signed.format(d)))
        )
        for d in ("unknown-bakery.org", "wikipedia.org")
    ]
    assert 1 < scores[0] - scores[1] <= 2.5


@pytest.mark.parametrize("step", [6, 1], ids=["small", "large"])
def test_a_site_of_one_kind_of_mail_spares_other_wanted_mail(site, corpora, tmp_path, step):
    stream = list_index(corpora / "lists/index")[:6000:step]
    lines = [f"{'spam' if spam else 'ham'} {path}\n" for path, spam in stream]
    (tmp_path / "index").write_text("".join(lines))
    assert site("train", "--index", tmp_path / "index").status == 0
    fields = (
        "Received: from mail.firm.example (mail.firm.example [203.0.113.9]) by mx\n"
        "DKIM-Signature: v=1; d=firm.example; s=a\nContent-Type: text/plain; charset=utf-8\n"
    )
    notes = [
        samples.message(*note, sender="ann@firm.example", headers=fields) for note in UNFAMILIAR
    ]
    assert flagged(site.model(), notes) == flagged(Model.load(STARTER), notes) == 0
    newsletters = [mail.raw for mail in read_path(corpora / "newsletters/ham", print)]
    assert flagged(site.model(), newsletters[::3]) <= 1
    later = [
        path.read_bytes() for path, spam in list_index(corpora / "lists/index")[6000::9] if spam
    ]
    assert flagged(site.model(), later) >= 0.85 * len(later)
    row = np.array([site.model().row(Analysis(parse(notes[0])))])
    assert site.model().scores(row)[0] == pytest.approx(site.model().score(parse(notes[0])))
