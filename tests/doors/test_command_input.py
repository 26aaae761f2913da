"""Files as people save them give the clean result, or one line that names the cause."""

import datetime
import decimal
import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import evidens as ev

VALUES = [3.6, 1.8, -3.333, 1250.5, 4.5, 2.0]
CLEAN = "id,size,note\na,3.6,x\nb,1.8,x\nc,-3.333,x\nd,1250.5,x\ne,4.5,x\nf,2,x\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
LONE = "".join(f"{value}\n" for value in VALUES)
FIXED = ("--bandwidth", 300, "--points", 9)


def assert_reads(result, values=VALUES, **options):
    assert result.status == 0, result.err
    expected = ev.density(values, 9, bandwidth=300, **options)
    np.testing.assert_array_equal(result.x, expected.points)
    np.testing.assert_allclose(result.density, expected.values, rtol=1e-12)


def assert_refused(result, cause):
    assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
    assert cause in result.err


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": GERMAN,
    "quoted decimal commas": CLEAN.replace("3.6", '"3,6"').replace("1.8", '"1,8"')
    .replace("-3.333", '"-3,333"').replace("1250.5", '"1250,5"').replace("4.5", '"4,5"'),
    "one column of decimal commas": "size\n" + LONE.replace(".", ","),
    "mark and capitals": "\ufeff SIZE \n" + LONE,
    "titles": '\n"Sizes,\nin cm"\n\nsize\nRows,6\n,,,,,,,,far right\n' + CLEAN,
    "quotes in a title": '"Sizes" of things\n' + CLEAN,
    "separator line": "sep=;\r\n" + GERMAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3),
    "old line ends": CLEAN.replace("\n", "\r"),
    "empty rows": CLEAN.replace("c,", "\n  \n,,\nc,") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", ", "),
    "text over two lines": CLEAN.replace("1.8,x", '1.8,"say ""hi"",\nq,7,r"'),
    "inches": CLEAN.replace("1.8,x", '1.8,5" pipe'),
    "compressed": gzip.compress(CLEAN.encode()),
}  # fmt: skip
REFUSED = {
    "'about 1.8' in data row 2": CLEAN.replace("1.8", "about 1.8"),
    "holds units": CLEAN.replace("note\n", "note\n,cm,\n"),
    "more cells": CLEAN.replace(".", ","),
    "fewer cells": CLEAN[:-3],
    "line 3 has a stray quote": CLEAN.replace("1.8,x", '1.8,"x'),
    "stray quote hides the column names": '""x\nsize,note\n1,x\n2,x\n',
    "comma may mark decimals or thousands": 'id,size\na,950\nb,"1,250"\n',
    "point may mark decimals or thousands": "id;size\na;950\nb;1.250\n",
    "'1.250' in data row 2": "w\tsize\n0,5\t950\n1,5\t1.250\n",
    "both points": GERMAN.replace("1250,5", "1.250"),
    "--decimal": GERMAN.replace("1250,5", "1.250,5"),
    "the sum of the rows above": "size\n5\n6\n7\n8\n9\n35\n",
    "row 6 holds 279, the sum": "size\n51\n62\n73\n84\n9\n279\n40\n",
    "row 2 holds 65.03, the sum": "size\n8\n65.03\n11.5\n12.1\n13.2\n14.22\n14.01\n9\n",
    "headed 'Total'": CLEAN + "Total,17,\n",
    "row 3 is headed 'Subtotal:'": CLEAN.replace("c,", "Subtotal:,17,\nc,"),
    "data row 5 is infinite": CLEAN.replace("4.5", "inf"),
    "columns 2 and 3 are each named": CLEAN.replace("note", "size"),
    "the columns are 'id', 'width', 'note'": "A title\n" + CLEAN.replace("size", "width"),
    "no row of column names": LONE,
    "no rows of data": "id,size\n",
    "no values": "id,size\na,\n",
    "is empty": "",
    "--encoding": CLEAN.replace("x", "é").encode("latin-1"),
    "save as UTF-8": (CLEAN + "g,1,x\n" * 9000 + "é,1,x\n").encode("latin-1"),
    "workbook": b"PK\x03\x04....",
    "damaged": gzip.compress((CLEAN + "".join(f"g,{i},x\n" for i in range(9000))).encode())[:-900],
}


@pytest.mark.parametrize("form", SAME)
def test_ways_of_saving_give_the_clean_result(run, table, form):
    result = run(table(SAME[form]), "--column", "size", *FIXED)
    assert_reads(result)
    assert result.err == ""


@pytest.mark.parametrize("cause", REFUSED)
def test_doubtful_files_are_refused_with_the_cause(run, table, cause):
    assert_refused(run(table(REFUSED[cause]), "--column", "size", *FIXED), cause)


@pytest.mark.parametrize(
    ("content", "option", "values"),
    [
        ("id;size\na;950\nb;1.250\n", ("--decimal", ","), [950, 1250]),
        ("id;size\na;950\nb;1.250\n", ("--decimal", "."), [950, 1.25]),
        ("size\n1\u00a0250,5\n2.000.100,25\n", ("--decimal", ","), [1250.5, 2000100.25]),
        ('id,size\na,"1,250.5"\nb,3\n', ("--decimal", "."), [1250.5, 3]),
        ("size\n5\n6\n7\n8\n9\n35\n", ("--keep-last-row",), [5, 6, 7, 8, 9, 35]),
        ("id,size\na,5\nTotal,5\nb,7\n", ("--keep-totals",), [5, 5, 7]),
        (CLEAN.encode("utf-16"), ("--encoding", "utf-16"), VALUES),
        (CLEAN.replace("x", "é").encode("latin-1"), ("--encoding", "latin-1"), VALUES),
        # A timestamp would change the case's name from one worker to the next.
        (
            gzip.compress(CLEAN.replace("x", "€").encode("cp1252"), mtime=0),
            ("--encoding", "cp1252"),
            VALUES,
        ),
    ],
)
def test_options_settle_the_doubt(run, table, content, option, values):
    assert_reads(run(table(content), "-c", "size", *option, *FIXED), values)


@pytest.mark.parametrize(
    ("caption", "summary", "is_above"),
    [
        (",{} Total", np.sum, False),
        (",TOTAL {}", np.sum, True),
        ("{} Average,", np.mean, False),
        ("Zwischensumme,", np.sum, False),
        (",", np.sum, False),
    ],
)
def test_subtotals_are_refused(run, table, rng, caption, summary, is_above):
    lines = []
    for region, count in (("North", 6), ("South", 9), ("East", 1), ("West", 4)):
        values = rng.uniform(10, 20, count)
        rows = [f"{i},{region},{value:.2f}" for i, value in enumerate(values)]
        total = [f"{caption.format(region)},{summary(values):.2f}"]
        lines += total + rows if is_above else rows + total
    path = table("\n".join(["id,region,size", *lines, "0,Other,12"]))
    assert_refused(run(path, "-c", "size"), f"data row {1 if is_above else 7}, like row")


def test_words_and_sums_that_are_not_totals_pass(run, table, rng):
    kinds = rng.choice(["Total", "Partial", "Mean Girls", "annular", "hybrid", "other"], 300)
    for values in (rng.poisson(1, 300), rng.integers(-2, 3, 300), rng.lognormal(0, 3, 300)):
        rows = map("{},{},{}\n".format, range(300), kinds, values)
        assert_reads(run(table("id,kind,size\n" + "".join(rows)), "-c", "size", *FIXED), values)


def test_totals_may_form_a_group_of_their_own(run, table):
    path = table(
        "sex,v\n" + "".join(f"M,{i}\nF,{i + 1}\nTotal,{2 * i + 1}\n" for i in range(9, 20))
    )
    assert set(run(path, "-c", "v", "--by", "sex").labels) == {"M", "F", "Total"}
    assert_refused(run(path, "-c", "v"), "headed 'Total'")


def test_a_named_decimal_mark_does_not_drop_the_other(run, table):
    assert_refused(run(table(CLEAN), "-c", "size", "--decimal", ","), "'3.6' in data row 1")


def test_missing_values_are_left_out_and_counted(run, table):
    result = run(table(CLEAN + "g,,x\nh,NA,x\ni,nan,x\n"), "-c", "size", *FIXED)
    assert_reads(result)
    assert "left out 3 of 9 rows" in result.err


def test_faults_are_found_and_placed_in_later_chunks(run, table, monkeypatch):
    monkeypatch.setattr("evidens.cli.tables.CHUNK_ROWS", 2)
    assert_reads(run(table("One\nTwo\n" + CLEAN), "-c", "size", *FIXED))
    assert_refused(run(table(CLEAN.replace("4.5", "?")), "-c", "size"), "'?' in data row 5")


def test_a_lone_column_needs_no_name(run, table):
    assert_reads(run(table(LONE), *FIXED))
    assert_reads(run(table("size\n" + LONE), *FIXED))
    assert_refused(run(table(CLEAN)), "choose a column")
    assert_refused(run(table(LONE.replace(".", ","))), "no row of column names")


def test_a_number_is_a_name_only_at_the_top(run, table):
    assert_reads(run(table("2019,2020\n1,5\n2,8\n"), "-c", "2020", *FIXED), [5, 8])
    assert_refused(run(table("a,b\n1,5\n2,8\n3,9\n"), "-c", "2"), "no column is named")


def test_an_exact_name_wins_over_another_case(run, table, tmp_path):
    assert_reads(run(table("t,T\n1,5\n2,8\n"), "-c", "T", *FIXED), [5, 8])
    columns = {"nested": [{"T": [1]}] * 2, "t": [1, 2], "T": [5, 8]}
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    assert_reads(run(tmp_path / "t.parquet", "-c", "T", *FIXED), [5, 8])


def test_names_of_files_and_columns_stay_text(run, table):
    table("size\n7\n8\n", "a1.csv")
    name = "x'); DROP TABLE t --"
    for file in ("a[1].csv", "a*.csv", "a?.csv", "it's.gz"):
        assert_reads(run(table(f"id,{name}\na,1\nb,5\n", file), "-c", name, *FIXED), [1, 5])


def test_parquet_columns_of_each_numeric_type(run, tmp_path):
    columns = {
        "float": pa.array([1.5, None, 4], pa.float32()),
        "decimal": [decimal.Decimal("1.5"), None, decimal.Decimal(4)],
        "text": ["1.5", None, "4"],
        "weight": pa.array([1, 2, 3], pa.uint8()),
        "day": [datetime.date(2020, 1, 1)] * 3,
    }
    pq.write_table(pa.table(columns), path := tmp_path / "t.parquet")
    for name in ("float", "decimal", "text"):
        assert_reads(run(path, "-c", name, "--weights", "weight", *FIXED), [1.5, 4], weights=[1, 3])
    assert_refused(run(path, "-c", "day"), "holds a date")
    path.write_bytes(path.read_bytes()[:-9])
    assert_refused(run(path, "-c", "float"), "damaged")


def test_arrays_are_read_by_field_or_position(run, tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, VALUES)
    assert_reads(run(path, *FIXED))
    np.save(path, np.c_[np.arange(6), VALUES])
    assert_reads(run(path, "-c", 1, "--weights", 0, *FIXED), weights=np.arange(6))
    np.save(path, np.rec.fromarrays([VALUES], names="size"))
    assert_reads(run(path, "-c", "Size", *FIXED))
    np.save(path, np.array([{}]), allow_pickle=True)
    assert_refused(run(path), "objects")
