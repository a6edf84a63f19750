"""`baleen check` and `baleen evaluate`."""

import io
import json

import pytest

from baleen_core.message import parse
from baleen_core.message.gtube import GTUBE
from baleen_core.model.model import Model
from tests import samples

OURS = f"X-Spam-Status: Yes, score=9.0 required=5.0\nX-Baleen-Id: {'0' * 32}\n"


def results(run):
    assert run.status == 0
    return [json.loads(line) for line in run.out.splitlines()]


def test_json_has_a_line_for_each_message_in_order(baleen, site_model, tmp_path):
    raws = [samples.spam(900), samples.ham(900), samples.spam(901)]
    paths = sorted(samples.write_folder(tmp_path, raws).iterdir(), reverse=True)
    found = results(baleen("check", "--json", "--model", site_model, *paths))
    model = Model.load(site_model)
    assert found == [
        {"source": str(path), "verdict": verdict, "score": model.score(parse(path.read_bytes()))}
        for path, verdict in zip(paths, ["spam", "ham", "spam"], strict=True)
    ]


def test_standard_input_and_gtube_with_the_starter(baleen, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(samples.message("Test", GTUBE))))
    (found,) = results(baleen("check", "--json", "--state-dir", tmp_path, "-"))
    assert (found["source"], found["verdict"]) == ("-", "spam")


def test_explain_names_columns_and_readable_words(baleen, site_model, tmp_path):
    raw = samples.message("Hello", "lottery jackpot winner, after the agenda \x1b[2Jcasino")
    folder = samples.write_folder(tmp_path, [raw])
    (found,) = results(baleen("check", "--json", "--explain", "--model", site_model, folder))
    effects = {word["word"]: word["effect"] for word in found["words"]}
    assert effects["jackpot"] > 0 > effects["agenda"]
    assert {column["name"] for column in found["columns"]} >= {"evidence:words"}
    shown = baleen("check", "--explain", "--model", site_model, folder).out
    assert "jackpot" in shown and "\x1b" not in shown


def test_evaluate_counts_verdicts_and_writes_a_report(baleen, site_model, tmp_path):
    ham = samples.write_folder(
        tmp_path / "ham", [*map(samples.ham, range(900, 919)), samples.spam(7)]
    )
    spam = samples.write_folder(tmp_path / "spam", map(samples.spam, range(900, 910)))
    command = ["evaluate", "--model", site_model, "--ham", ham, "--spam", spam]
    (found,) = results(baleen(*command, "--json", "--report", tmp_path / "r.html"))
    assert [found[n] for n in ("ham", "false_positives", "spam", "caught")] == [20, 1, 10, 10]
    assert "5.00% (1 of 20; 95% interval 0.89% to 23.61%)" in baleen(*command).out
    subject, page = parse(samples.spam(7)).subject, tmp_path / "r.html"
    assert "00019.eml" in page.read_text() and subject not in page.read_text()
    baleen(*command, "--report", page, "--show-subjects")
    assert subject in page.read_text()


def test_evaluate_says_which_labels_are_our_own_verdicts(baleen, site_model, tmp_path):
    junk = samples.write_folder(tmp_path, [samples.spam(900, headers=OURS), samples.spam(901)])
    result = baleen("evaluate", "--model", site_model, "--spam", junk)
    assert "Baleen itself flagged 1 of the spam" in result.err


def test_compare_needs_spam_that_we_did_not_file_ourselves(baleen, tmp_path):
    ham = samples.write_folder(tmp_path / "ham", map(samples.ham, range(9)))
    junk = samples.write_folder(tmp_path / "j", (samples.spam(n, headers=OURS) for n in range(9)))
    result = baleen("compare", "--recipe", "default", "--ham", ham, "--spam", junk)
    assert result.status == 2 and "too little spam to judge on" in result.err


@pytest.mark.parametrize(
    "disguise",
    [
        lambda text: text.translate(str.maketrans("aceop", "\u0430\u0441\u0435\u043e\u0440")),
        "\u200b".join,
        lambda text: "".join(chr(0x1D41A + ord(c) - 97) if "a" <= c <= "z" else c for c in text),
    ],
)
def test_disguised_letters_are_still_spam(site_model, disguise):
    head, _, body = samples.spam(900).partition(b"\n\n")
    assert (
        Model.load(site_model).score(parse(head + b"\n\n" + disguise(body.decode()).encode())) >= 5
    )
