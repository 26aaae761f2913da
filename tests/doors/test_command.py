"""The command's options, output and exit status."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import evidens as ev

FAITHFUL = Path(__file__).parents[2] / "examples" / "data" / "faithful.csv"


@pytest.fixture
def survey(table, rng):
    labels = rng.choice(["10", "9", "007"], 3000)
    values, weights = rng.gamma(3, size=3000) + labels.astype(int), rng.uniform(size=3000)
    rows = map("{},{},{}\n".format, labels, values, weights)
    return table("g,v,w\n" + "".join(rows)), labels, values, weights


def test_default_is_the_library_default(run, read_table, backend):
    result = run(FAITHFUL, "--column", "eruptions")
    curve = ev.density(read_table("faithful.csv")["eruptions"])
    np.testing.assert_array_equal(result.x, curve.points)
    np.testing.assert_array_equal(result.density, curve.values)


def test_options_reach_the_estimate(run, survey):
    path, _, values, weights = survey
    flags = "--weights w --bandwidth sj --kernel biweight --bounds -1e-1 none --boundary reflect"
    result = run(path, "-c", "v", *flags.split(), "--adaptive", "--bias-correction", "--points", 50)
    options = {"kernel": "biweight", "bounds": (-0.1, None), "boundary": "reflect"}
    options |= {"adaptive": True, "bias_correction": True}
    curve = ev.density(values, 50, weights=weights, bandwidth="sj", **options)
    np.testing.assert_allclose(result.density, curve.values, rtol=1e-9)


@pytest.mark.parametrize("max_rows", [3000, 700])
def test_groups_in_memory_and_streamed(run, survey, monkeypatch, max_rows):
    monkeypatch.setattr("evidens.cli.tables.CHUNK_ROWS", 500)
    path, labels, values, weights = survey
    flags = "-c v --weights w --by g --bandwidth 0.4 --max-rows"
    result = run(path, *flags.split(), max_rows)
    assert ("sketch" in result.err) == (max_rows < 3000)
    assert list(dict.fromkeys(result.labels)) == ["007", "9", "10"]
    for label in set(labels):
        kde = ev.KDE(values[labels == label], weights=weights[labels == label], bandwidth=0.4)
        rows = result.labels == label
        np.testing.assert_allclose(result.density[rows], kde.pdf(result.x[rows]), atol=1e-6)


def test_a_streamed_column_matches_the_exact_one(run, survey):
    result = run(survey[0], "-c", "v", "--bandwidth", 0.4, "--max-rows", 1)
    exact = ev.density(survey[2], result.x, bandwidth=0.4).values
    np.testing.assert_allclose(result.density, exact, atol=1e-6 * exact.max())


@pytest.mark.parametrize("max_rows", [100, 1])
def test_a_group_without_spread_is_named_and_spares_the_rest(run, table, max_rows):
    result = run(table("g,v\na,1\na,2\na,4\nb,7\n"), "-c", "v", "--by", "g", "--max-rows", max_rows)
    assert (result.status, set(result.labels)) == (0, {"a"})
    assert "1 of 2 groups, such as 'b'" in result.err


def test_labels_stay_text_in_the_table_and_the_picture(run, table, tmp_path):
    labels = ["=1+1", "@x", "-1", "-a", '"a,""b"""', r"$\bad{$", "_x", ""]
    path = table("$g^$,$v_$\n" + "".join(f"{label},{v}\n" for label in labels for v in (1, 2)))
    result = run(path, "-c", "$v_$", "--by", "$g^$", "--bandwidth", 1, "--plot", tmp_path / "p.svg")
    assert set(result.labels) == {"'=1+1", "'@x", "-1", "'-a", 'a,"b"', r"$\bad{$", "_x", ""}
    assert "<!-- _x -->" in (tmp_path / "p.svg").read_text()


def test_a_label_is_not_split_where_semicolons_separate(run, table):
    result = run(table("g,v\na;=1+1,1\n"), "-c", "v", "--by", "g", "--bandwidth", 1)
    assert result.out.splitlines()[1].startswith('"a;=1+1",')


def test_labels_that_look_alike_are_pointed_out(run, table):
    path = table("g,v\nOld,1\nold,2\n\u00e9,1\n e\u0301 ,2\na b,1\na\u00a0b\0,2\n")
    result = run(path, "-c", "v", "--by", "g", "--bandwidth", 1)
    assert set(result.labels) == {"Old", "old", "\u00e9", "a b"}
    assert "'Old' and 'old'" in result.err


def test_files_are_written_whole_or_not_at_all(run, tmp_path):
    output, picture = tmp_path / "curve.csv", tmp_path / "curve.PNG"
    result = run(FAITHFUL, "-c", "waiting", "-o", output, "--plot", picture)
    assert (result.status, result.out) == (0, "")
    assert output.read_text() == (printed := run(FAITHFUL, "-c", "waiting").out)
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert run(FAITHFUL, "-c", "absent", "-o", output).status == 1
    assert output.read_text() == printed
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_the_input_is_never_overwritten(run, table, tmp_path, link):
    path = table("v\n1\n2\n")
    link(path, other := tmp_path / "other.csv")
    for output in (path, other):
        assert "overwrite the input" in run(path, "-o", output).err
    assert path.read_text() == "v\n1\n2\n"


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("--kernel round", 1, "kernel"),
        ("--bandwidth wide", 1, "--bandwidth"),
        ("--bandwidth -1", 1, "positive"),
        ("--bounds 2 3", 1, "outside the bounds"),
        ("--bounds 0 high", 2, "invalid bound"),
        ("--points 0", 2, "invalid count"),
        ("--weights w", 1, "data row 2 is missing"),
        ("--weights n", 1, "data row 1 is -1"),
        ("--plot curve.doc", 1, ".png"),
        ("--output absent/curve.csv", 1, "does not exist"),
        ("--encoding hex", 2, "invalid encoding"),
        ("--colour red", 2, "unrecognized"),
    ],
)
def test_mistakes_get_one_line(run, table, flags, status, cause):
    result = run(table("v,w,n\n1,1,-1\n5,,1\n"), "-c", "v", *flags.split())
    assert (result.status, result.out, result.err.count("\n")) == (status, "", 1)
    assert cause in result.err


def test_a_missing_file_or_extra_is_named(run, tmp_path, monkeypatch):
    assert "absent.csv: No such file" in run(tmp_path / "absent.csv").err
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "evidens[plot]" in run(FAITHFUL, "--plot", tmp_path / "p.png").err


def test_the_program_reads_a_pipe(run):
    command = [sys.executable, "-m", "evidens", "density", "-", "-c", "waiting"]
    done = subprocess.run(command, input=FAITHFUL.read_bytes(), capture_output=True, check=True)
    assert done.stdout.decode() == run(FAITHFUL, "-c", "waiting").out
