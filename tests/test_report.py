"""The report, in a real browser, and how every result prints and plots."""

import html
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from selenium import webdriver

import dodensity as dd
from dodensity.cli import main
from dodensity.report import files
from tests.conftest import confounded, dosed, effect, fit

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MARKUP = "<img src=x onerror=alert(1)> $\\oops{$ &amp;\x1b"
SECTIONS = ["Distributions", "Quantile effects", "Tails and tests", "Diagnostics"]
SECTIONS += ["Sensitivity to hidden confounding", "Assumptions", "Data", "To reproduce this report"]


def hostile():
    table = confounded(300).rename(columns={"y": f"y {MARKUP}", "a": f"a {MARKUP}"})
    table["t"] = table.t.map({0: "_control", 1: f"={MARKUP}"})
    return dd.fit(table, outcome=f"y {MARKUP}", treatment="t", confounders="*", folds=2)


STUDIES = {
    "markup in labels": hostile,
    "a dose": lambda: fit(dosed(400), folds=2),
    "a vector": lambda: fit(dosed(400), treatment=["t", "b"], confounders=["a"], folds=2),
    "two outcomes": lambda: fit(confounded(300), outcome=["y", "b"], confounders=["a"], folds=2),
    "mostly zeros": lambda: fit(confounded().eval("y = y * (y > 3)"), folds=2, method="ipw"),
    "yes or no": lambda: fit(confounded(300).eval("y = y > 0"), folds=2, method="plugin"),
}


@pytest.fixture(scope="module")
def browser():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for switch in ("headless", "disable-background-networking", "disable-component-update"):
        options.add_argument(f"--{switch}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.mark.parametrize("name", STUDIES)
def test_the_report_in_a_browser(browser, tmp_path, name):
    path = STUDIES[name]().report(tmp_path / "report.html")
    assert not re.search(
        r"<script|<link|https?:|\bnan\b", re.sub('base64,[^"]*', "", path.read_text("utf-8"))
    )
    for width in (1200, 375):
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        browser.get(path.as_uri())
        page = browser.execute_script(
            """return {
                sections: [...document.querySelectorAll("h2")].map(h => h.textContent),
                pictures: [...document.images].map(i => [i.naturalWidth, i.width]),
                fetched: performance.getEntriesByType("resource").length,
                width: document.documentElement.scrollWidth,
                title: document.querySelector("h1").textContent,
            }"""
        )
        assert (page["sections"], page["fetched"]) == (SECTIONS, 0)
        assert page["width"] <= width
        assert page["pictures"] and all(own > 0 and shown > 300 for own, shown in page["pictures"])
        assert (MARKUP in page["title"]) == (name == "markup in labels")
    assert browser.print_page()


def text_of(page, element):
    return html.unescape(re.search(f'id="{element}">(.*?)<', page, re.DOTALL)[1])


def test_the_finding_gives_the_effect_and_the_code_reproduces_it(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.assign(y=-table.y).to_csv("t.csv", index=False)
    study = fit(tmp_path / "t.csv", folds=2, seed=3)
    page, drop = study.report("first.html").read_text("utf-8"), -effect(study)
    low, high = drop.interval()
    claim = f"lower the mean of y by {drop.value:.2f} (95% interval {low:.2f} to {high:.2f})"
    assert claim in text_of(page, "finding") and text_of(page, "finding").count(". ") == 2
    raw = -table.groupby("t").y.mean().diff()[1]
    assert f"{raw:.2f}</td>" in next(line for line in page.splitlines() if "Mean, unadj" in line)
    assert str(tmp_path) not in page
    exec(text_of(page, "command"), {})
    assert Path("reproduced.html").read_text("utf-8") == page
    with pytest.raises(dd.InputError, match="force=True"):
        study.report("first.html")


def test_the_command_reproduces_the_report(table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table.assign(id=table.index, b=table.b.mask(table.index < 5, -9)).to_excel("my t.xlsx")
    arguments = "--outcome y --treatment t --confounders all --exclude id --missing -9 --folds 2"
    assert (
        main(["estimate", str(tmp_path / "my t.xlsx"), *arguments.split(), "--out", "r.html"]) == 0
    )
    assert re.search(r"b +confounder +number .*; 5 missing", capsys.readouterr().err)
    page = Path("r.html").read_text("utf-8")
    assert main(shlex.split(text_of(page, "command"))[1:]) == 0
    assert Path("reproduced/report.html").read_text("utf-8") == page


def test_an_interrupted_run_leaves_nothing(table, tmp_path, monkeypatch, capsys):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(files, "save_figure", interrupt)
    table.to_csv("t.csv")
    arguments = "estimate t.csv --outcome y --treatment t --confounders a --method ipw --out a/b"
    assert main(arguments.split()) == 130
    assert os.listdir() == ["t.csv"]


def test_every_result_prints_and_plots():
    study, joint = hostile(), STUDIES["two outcomes"]()
    versus, rows = study.compare(*study.arms), study.conditional(None, study.arms[0])
    curve = fit(dosed(400), folds=2).curve([0, 1])
    gap, law = study.decompose(*study.arms), versus.treated
    results = [
        study,
        versus,
        law,
        law.mean(),
        law.cdf(np.arange(12)),
        curve,
        curve.quantile([0.1, 0.9]),
    ]
    results += [gap, gap.mean(), versus.harmed(), versus.sensitivity(2), study.diagnostics(), rows]
    results += [
        joint,
        joint.do(1),
        joint.compare(1, 0),
        joint.do(1).covariance(),
        joint.conditional(None, 1),
    ]
    for result in results:
        assert re.search(r"\d", repr(result))
        assert "<img" not in result._repr_html_()
    results += [versus.test("equal"), versus.breakdown(), rows.region(), joint.do(1).region()]
    for result in results:
        figure = Figure()
        result.plot(figure.add_subplot())
        figure.draw_without_rendering()  # which fails if a label is parsed as mathematics
        assert any(ax.has_data() for ax in figure.axes)


def test_long_tails_leave_the_bulk_readable():
    rng = np.random.default_rng(0)
    wealth = np.sinh(2.5 * rng.normal(1, size=4000)) * 300 * (rng.random(4000) > 0.1)
    study = fit(pd.DataFrame({"y": wealth, "t": np.arange(4000) % 2}), confounders=[], folds=2)
    ax = study.do(1).plot(Figure().add_subplot())
    left, right = ax.transData.transform(np.c_[np.quantile(wealth, [0.25, 0.75]), [0, 0]])[:, 0]
    assert right - left > ax.bbox.width / 6
    x, height = ax.lines[0].get_data()
    decades = np.arcsinh(x / ax.xaxis._scale.linear_width) / np.log(10)
    assert np.trapezoid(height, decades) == pytest.approx(0.9, abs=0.03)
