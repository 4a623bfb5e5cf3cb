import json
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from dodensity.cli import main
from tests import oracles
from tests.conftest import assert_near, dosed, effect

ARGUMENTS = ["estimate", "t.csv", "--outcome", "y", "--treatment", "t", "--confounders", "a, b"]


@pytest.fixture(autouse=True)
def in_a_folder_with_a_table(tmp_path, monkeypatch, table):
    monkeypatch.chdir(tmp_path)
    table.to_csv("t.csv", index=False)


def test_json_equals_the_library(study, capsys):
    assert main([*ARGUMENTS, "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["summary"]
    assert [(r["treatment"], r["reference"]) for r in rows[:3]] == [(1, None), (0, None), (1, 0)]
    assert (rows[2]["statistic"], rows[2]["estimate"]) == ("mean", effect(study).value)


@pytest.mark.parametrize("flag", ["--seed", "--repeats", "--n-jobs", "--folds"])
def test_a_fraction_is_not_rounded_to_a_whole_number(flag, capsys):
    assert main([*ARGUMENTS, flag, "2.5"]) == 2
    assert "=2.5 is not valid" in capsys.readouterr().err
    assert main([*ARGUMENTS, flag, "2.0", "--method", "ipw"]) == 0


def test_plugin_prints_without_intervals(capsys):
    assert main([*ARGUMENTS, "--method", "plugin", "--reference", "1", "--out", "out"]) == 0
    assert "nan" not in capsys.readouterr().out
    mean_effect = json.loads(Path("out/results.json").read_text())["summary"][2]
    assert (mean_effect["reference"], mean_effect["std_error"]) == (1, None)


def test_files_are_written_inert_and_never_replaced_in_silence(table, capsys):
    table.assign(t=table.t.map({0: "Placebo", 1: "=1+1"})).to_csv("t.csv", index=False)
    assert main([*ARGUMENTS, "--out", "out"]) == 0
    names = {path.name for path in Path("out").iterdir()}
    assert names == {"report.html", "summary.csv", "curves.csv", "results.json", "figure.png"}
    for name in ("summary.csv", "curves.csv"):
        written = pd.read_csv(f"out/{name}")
        assert set(written.treatment) == {"Placebo", "'=1+1"}
        assert set(written.reference.dropna()) == {"Placebo"}
    before = Path("out/results.json").read_text()
    assert main([*ARGUMENTS, "--out", "out", "--seed", "1"]) == 2
    assert "--force" in capsys.readouterr().err
    assert Path("out/results.json").read_text() == before
    assert main([*ARGUMENTS, "--out", "out", "--seed", "1", "--force"]) == 0
    assert Path("out/results.json").read_text() != before


def test_bad_input_exits_2_without_a_traceback():
    command = [sys.executable, "-m", "dodensity", *ARGUMENTS[:-1], "a,bb"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "Error: There is no column 'bb'. Did you mean 'b'?\n"
    assert main(ARGUMENTS[:-2]) == 2


def test_demo_agrees_with_the_published_effect_and_keeps_earlier_figures(capsys):
    Path("dodensity-demo.png").write_text("mine")
    assert main(["demo"]) == 0
    line = next(x for x in capsys.readouterr().out.splitlines() if x.startswith("mean"))
    found, error = map(float, line.split()[3:5])
    assert abs(found - 3.44) < error  # Hernán and Robins, by inverse-probability weighting
    assert Path("dodensity-demo.png").read_text() == "mine"
    assert Path("dodensity-demo-2.png").read_bytes().startswith(b"\x89PNG")


def test_progress_shows_on_a_terminal_only(capsys, monkeypatch):
    main(ARGUMENTS)
    assert "Fitting" not in capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    main(ARGUMENTS)
    assert "Fitting" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signal")
def test_ctrl_c_stops_cleanly_and_leaves_nothing():
    before, line = (
        set(Path().iterdir()),
        [sys.executable, "-m", "dodensity", *ARGUMENTS, "--out=out"],
    )
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, preexec_fn=interruptible) as run:
        assert run.stderr.readline().startswith("Read")
        run.send_signal(signal.SIGINT)
        assert run.stderr.read().endswith("Stopped.\n")
    assert run.returncode == 130 and set(Path().iterdir()) == before


def interruptible():
    """A test run in the background would pass on its deafness to the signal."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_doses_are_picked_or_chosen(capsys):
    dosed().to_csv("t.csv", index=False)
    assert main([*ARGUMENTS, "--at", "-1,0.5", "--at", "1", "--json", "--out", "out"]) == 0
    rows = json.loads(capsys.readouterr().out)["summary"]
    assert {(r["treatment"], r["reference"]) for r in rows[3:5]} == {(0.5, -1), (1, -1)}
    means = pd.read_csv("out/doses.csv").query("statistic == 'mean'").set_index("dose")
    assert means.estimate[1.0] == pytest.approx(rows[1]["estimate"])
    assert main(ARGUMENTS) == 0
    assert capsys.readouterr().out.count("difference") == 2
    assert main([*ARGUMENTS, "--at", "200"]) == 2
    assert "The supported range is" in capsys.readouterr().err


def test_several_treatments(table, capsys):
    table.assign(t=table.t.map({0: "no", 1: "yes"})).to_csv("t.csv", index=False)
    arguments = [*ARGUMENTS[:4], "--treatment", "t,b", "--confounders", "a", "--out", "out"]
    assert main([*arguments, "--at", "Yes,0.5", "--reference", "no,0", "--json"]) == 0
    gap = json.loads(capsys.readouterr().out)["summary"][2]
    assert (gap["treatment"], gap["reference"]) == (["yes", 0.5], ["no", 0])
    first = oracles.kernel_weights(table.b, 0.5, oracles.arm_weights(table, 1))
    second = oracles.kernel_weights(table.b, 0, oracles.arm_weights(table, 0))
    found = SimpleNamespace(value=gap["estimate"], std_error=gap["std_error"])
    assert_near(found, 1.25, oracles.mean_error(first - second))
    assert main([*arguments, "--force"]) == 0
    assert main([*arguments, "--force", "--at", "yes"]) == 2


def test_help_imports_no_numerical_library():
    code = "import sys, dodensity.cli as c; c.main(['--help']); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
