"""Tables, as people and their programs save them."""

import gzip

import numpy as np
import pytest

from baleen_core.columns.groups.spambase import NAMES
from baleen_core.errors import BaleenError
from baleen_trainer.sources.tables import read_table
from tests.sources.stores import EXPORTS, put

ROWS = [[0.5, 1200], [0, 30], [2.25, 45], [0, 30]]
LABELS = [True, False, False, True]
CSV = "free,size,label\n0.5,1200,1\n0,30,0\n2.25,45,0\n0,30,1\n"
ARFF = (
    "% mail\n@RELATION m\n@attribute 'free' real\n@attribute size real\n@attribute c {ham,spam}\n"
)


@pytest.fixture
def table(tmp_path):
    return lambda text: read_table(
        put(tmp_path / "table", text if isinstance(text, bytes) else text.encode())
    )


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        CSV.encode("utf-16"),
        gzip.compress(CSV.encode(), mtime=0),
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace(",", "\t"),
        CSV.replace(",", "   "),
        CSV.replace(",", " | "),
        CSV.replace("\n", ",\n"),
        CSV + CSV.partition("\n")[0],
        "sep=;\n" + CSV.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CSV.replace("1200", '"1,200"'),
        f"Our mail, 2024\n\n{CSV},,\nExported on Monday\n",
        "id,free,size,class\n7,.5,1.2e3,Spam\n9,0,30,not spam\n12,2.25,45,HAM\n31,0,30,spam\n",
        ",free,size,is_ham\n0,.5,1200,no\n1,0,30,yes\n2,2.25,45,yes\n3,0,30,no\n",
        'free,size,y\n"1",.5,1200,1\n"2",0,30,-1\n"3",2.25,45,-1\n"4",0,30,1\n',
        "spam,free,size,note\n1.0,.5,1200,seen\n0.0,0,30,\n0.0,2.25,45,odd\n1.0,0,30,\n",
        "label,free,size,label_num\nspam,.5,1200,1\nham,0,30,0\nham,2.25,45,0\nspam,0,30,1\n",
        "free,size,kind\n.5,1200,phishing\n0,30,spam\n2.25,45,spam\n0,30,phishing\n",
        ARFF + "@data\n0.5, 1200, spam % first\n0,30,'ham'\n\n2.25,45,ham\n0,30,spam,{2}\n",
        ARFF + "@data\n{0 0.5,1 1200,2 spam}\n{1 30}\n{0 2.25, 1 45}\n{1 30,2 spam}\n",
    ],
)
def test_every_spelling_gives_the_same_table(table, text):
    found = table(text)
    assert (found.names, found.rows.tolist(), found.labels.tolist()) == (
        ["free", "size"],
        ROWS,
        LABELS,
    )


@pytest.mark.parametrize(
    "text",
    [
        CSV.partition("\n")[2],
        "m1,.5,1200,spam\nm2,0,30,ham\nm3,2.25,45,ham\nm4,0,30,spam\n",
        "1,.5,1200,1\n2,0,30,0\n3,2.25,45,0\n4,0,30,1\n",
        "1,.5,1200\n0,0,30\n0,2.25,45\n1,0,30\n",
    ],
)
def test_a_table_needs_no_header(table, text):
    found = table(text)
    assert (found.rows.tolist(), found.labels.tolist()) == (ROWS, LABELS)


@pytest.mark.parametrize("name", ["id", "", "entry"])
@pytest.mark.parametrize(
    "spell", ["{}.0", "{}.", "{:.6e}", '"{:,}"', '"{},00"', "+{}", "'{}", "{:.3f}"]
)
def test_an_id_is_left_out_however_it_is_written(table, name, spell):
    rows = [f"{spell.format(n)},{n % 3},{n % 2}" for n in range(995, 1005)]
    found = table("\n".join([f"{name},free,label", *rows]))
    assert (found.names, len(found.left_out)) == (["free"], 1)


def test_ids_with_a_point_or_a_gap(table):
    assert read_table(EXPORTS / "id-with-point.csv").left_out == ("id",)
    assert table("a,id,label\n5,1e3,1\n5,,0\n6,7.0,1\n5,9.0,0\n").left_out == ("id",)


def test_a_first_column_of_fractions_is_no_id(table):
    found = table("1.234,1,spam\n2.345,0,ham\n7.125,1,ham\n3.500,0,spam\n")
    assert found.rows[:, 0].tolist() == [1.234, 2.345, 7.125, 3.5]


def test_words_that_are_counted_are_not_taken_for_ids_or_labels(table):
    found = table("Email No.,the,id,spam,Prediction\nE 1,4,0,0,1\nE 2,4,1,1,0\nE 3,2,0,0,0\n")
    assert (found.names, found.left_out) == (["the", "id", "spam"], ("Email No.",))
    assert found.labels.tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        (CSV.replace("2.25", "?"), r"line 4, column 'free': '\?' is a missing value"),
        (CSV.replace("2.25", "inf"), "line 4, column 'free': 'inf' is not a number"),
        (CSV.replace("2.25", "1e99"), "too large"),
        (CSV.replace("45,0", "45,maybe"), "line 4, column 'label': 'maybe' is not a label"),
        (CSV.replace("45,0", "45,2"), "'2' is not a label"),
        (CSV.replace("2.25,", ""), "line 4 has 2 values, and 3 were expected"),
        ("a;b;label\n1.234;2;1\n5;2;0\n", "'1.234' is ambiguous"),
        ("a,b,label\n1,5%,1\n1,6%,0\n", "'5%' is not a number"),
        ("a,spam,b,c\n5,1,3,0\n5,0,4,1\n", "the label may be 'spam' or the last column"),
        (b"PK\x03\x04", "spreadsheet"),
        (ARFF + "@data\n{7 1}\n", "line 7: there is no attribute '7'"),
    ],
)
def test_a_table_that_would_take_a_guess_is_refused_with_the_cause(table, text, cause):
    with pytest.raises(BaleenError, match=cause):
        table(text)


def spambase_text(header, rows):
    lines = [",".join(map(str, [*row, number % 2])) for number, row in enumerate(rows.tolist())]
    return "\n".join([",".join([*header, "spam"])] * bool(header) + lines)


SPAMBASE = np.random.default_rng(0).integers(1, 9, (6, 57)) * np.r_[[0.25] * 54, 1, 1, 1]


@pytest.mark.parametrize(
    "header",
    [
        [],
        NAMES,
        [name.replace(";", "%3B").replace("$", "%24").upper() for name in NAMES],
        [*NAMES[:48], *(f"char_freq_..{n}" for n in range(6)), *NAMES[54:]],
        [name.removeprefix("word_freq_") for name in NAMES],
        [f"V{n}" for n in range(1, 58)],
    ],
)
def test_spambase_gets_its_names(table, header):
    found = table(spambase_text(header, SPAMBASE))
    assert (found.names, found.rows.tolist()) == (list(NAMES), SPAMBASE.tolist())


def test_spambase_may_come_in_another_order(table):
    found = table(spambase_text(NAMES[::-1], SPAMBASE[:, ::-1]))
    assert (found.names, found.rows.tolist()) == (list(NAMES), SPAMBASE.tolist())


@pytest.mark.parametrize(
    ("header", "rows"),
    [(NAMES, SPAMBASE / 9), ([], SPAMBASE - 1), ([f"link {n}" for n in range(57)], SPAMBASE)],
)
def test_what_only_resembles_spambase_does_not_get_its_names(table, header, rows):
    assert not set(table(spambase_text(header, rows)).names) & set(NAMES)


def test_the_real_spambase(corpora):
    found = read_table(corpora / "tables/spambase.data")
    assert (found.names, found.rows.shape, found.labels.sum()) == (list(NAMES), (4601, 57), 1813)
