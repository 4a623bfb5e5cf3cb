"""Results never replace the data, and are written whole or not at all."""

import errno
import os
from itertools import count
from pathlib import Path

import pytest

import dodensity as dd
from dodensity.cli import main
from dodensity.report import files
from dodensity.report.destination import Destination
from tests.conftest import dosed, fit

OPTIONS = "--outcome y --treatment t --confounders a --method ipw --folds 2 --force"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    for name in ("home", "out"):
        os.mkdir(name)


def estimate(data, out, *flags):
    return main(["estimate", data, *OPTIONS.split(), f"--out={out}", *flags])


def everything(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


# The file, a link to it, the data as given, and --out.
ROUTES = {
    "one of the results": ("summary.csv", None, "summary.csv", "."),
    "one that only a dose writes": ("doses.csv", None, "doses.csv", "."),
    "one that a flag adds": ("out/harmed.csv", None, "out/harmed.csv", "out"),
    "one that an earlier run left": ("out/tests.csv", None, "out/tests.csv", "out"),
    "the report": ("data.html", None, "data.html", "data.html"),
    "by way of a folder that is not there": ("curves.csv", None, "curves.csv", "new/.."),
    "the home folder in --out": ("home/curves.csv", None, "home/curves.csv", "~"),
    "the home folder in the data": ("home/curves.csv", None, "~/curves.csv", "home"),
    "data by a link": ("out/curves.csv", (os.symlink, "t.csv"), "t.csv", "out"),
    "a link among the results": ("t.csv", (os.symlink, "out/curves.csv"), "t.csv", "out"),
    "a hard link": ("t.csv", (os.link, "out/figure.png"), "t.csv", "out"),
}


@pytest.mark.parametrize("route", ROUTES)
def test_the_data_are_never_replaced(table, route, capsys):
    file, link, data, out = ROUTES[route]
    table.to_csv(file)
    Path("out/results.json").write_text('{"checks": {"tests": []}}')
    if link:
        link[0](os.path.abspath(file), link[1])
    before = everything()
    assert estimate(data, out, "--harmed") == 2
    error = capsys.readouterr().err
    assert error.startswith("Error") and "is the data" in error  # before anything was read
    assert everything() == before


@pytest.mark.parametrize("out", ["rows", "rows/t=1/new", "rows/r.html", "link/new", "rows/away"])
def test_nothing_is_written_in_a_folder_of_data(table, out, capsys):
    table.to_parquet("rows", partition_cols=["t"])
    os.symlink("rows/t=0", "link")
    os.symlink("../out", "rows/away")
    before = everything()
    assert estimate("rows", out) == 2
    assert "within the data's folder" in capsys.readouterr().err
    assert everything() == before


def test_a_study_remembers_its_data_in_another_folder(table, tmp_path, monkeypatch):
    table.to_csv("home/t.csv")
    study = fit("home/t.csv", outcome=["y", "b"], confounders=["a"], method="ipw", folds=2)
    before = everything(tmp_path)
    monkeypatch.chdir("out")
    for path in ("../home/t.csv", "~/t.csv", "new/../../home/t.csv"):
        for asked in (study, study["y"]):
            with pytest.raises(dd.InputError, match="is the data"):
                asked.report(path, force=True)
    assert everything(tmp_path) == before
    assert study["y"].report("~/r.html") == tmp_path / "home/r.html"
    assert str(tmp_path) not in (tmp_path / "home/r.html").read_text("utf-8")


def test_only_our_own_stale_files_are_deleted(table):
    dosed(300).to_csv("home/dose.csv"), table.to_csv("home/arms.csv")
    assert estimate("~/dose.csv", "~/new", "--statistics", "mean") == 0
    extras = {"doses.csv", "statistics.csv"}
    assert set(os.listdir("home/new")) == {*files.FILES, *extras}
    Path("home/new/effects.csv").write_text("mine")
    assert estimate("~/arms.csv", "~/new") == 0
    assert set(os.listdir("home/new")) == {*files.FILES, "effects.csv"}
    Path("home/new/doses.csv").write_text("mine")
    assert estimate("~/arms.csv", "~/new") == 0
    assert Path("home/new/doses.csv").read_text() == "mine"


def test_a_locked_file_is_named_and_leaves_all_earlier_results(table, monkeypatch, capsys):
    def locked(source, target, replace=os.replace):  # as a spreadsheet holds a file on Windows
        if Path(target).name == "results.json":
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    table.to_csv("t.csv")
    for name in files.FILES:
        Path("out", name).write_text("earlier")
    before = everything()
    monkeypatch.setattr(os, "replace", locked)
    assert estimate("t.csv", "out") == 2
    assert "results.json' could not be replaced: Access is denied" in capsys.readouterr().err
    assert everything() == before


def write_three(folder):
    writers = dict.fromkeys(["a", "new", "b"], lambda path: path.write_text("later"))
    Destination.of(Path(folder), None, force=True).write(writers, stale=["stale", "absent"])


@pytest.mark.parametrize("folder", ["out", "not/yet"])
@pytest.mark.parametrize("step", range(4))
def test_ctrl_c_after_any_step_changes_nothing(monkeypatch, folder, step):
    def interrupted(act):
        def acting(*arguments, **options):
            try:
                act(*arguments, **options)
            finally:
                if next(steps) == step:
                    raise KeyboardInterrupt

        return acting

    for name in ("a", "b", "stale"):
        Path("out", name).write_text(f"earlier {name}")
    before, steps = everything(), count()
    monkeypatch.setattr(os, "replace", interrupted(os.replace))
    monkeypatch.setattr(Path, "unlink", interrupted(Path.unlink))
    with pytest.raises(KeyboardInterrupt):
        write_three(folder)
    assert everything() == before


def test_a_full_disk_names_the_file():
    def full(path):
        raise OSError(errno.ENOSPC, "No space left")

    with pytest.raises(OSError, match=r"out.+b' could not be written: No space left"):
        Destination.of(Path("out"), None, force=False).write({"a": Path.touch, "b": full})
    assert not os.listdir("out")


def test_a_file_that_cannot_be_put_back_is_kept(monkeypatch):
    def only_once(source, target, replace=os.replace):
        if next(calls):
            raise OSError(errno.EIO, "The disk is gone")
        replace(source, target)

    calls = count()
    Path("out/a").write_text("earlier")
    monkeypatch.setattr(os, "replace", only_once)
    with pytest.raises(OSError, match="a could not be put back") as caught:
        write_three("out")
    (kept,) = Path("out").glob("*/a")
    assert kept.read_text() == "earlier" and kept.parent.name in str(caught.value)
