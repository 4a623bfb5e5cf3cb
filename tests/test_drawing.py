"""Pictures with labels in any script, and under any Matplotlib settings."""

import base64
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure

import dodensity as dd
from dodensity.cli import main
from dodensity.plots.checks import draw_balance
from dodensity.plots.style import abridged, fitted
from dodensity.report.drawing import svg_of
from tests.conftest import confounded, fit

# Matplotlib warns of each letter that it draws as a box.
pytestmark = pytest.mark.filterwarnings("error:Glyph")

ARMS, OUTCOME, CONFOUNDER = ["对照", "治疗1组"], "体重", "나이 はば"
ESTIMATE = ["estimate", "t.csv", "--treatment", "t", "--confounders", "all", "--folds", "2"]
UNUSUAL = {
    "text.usetex": True,
    "font.family": "serif",
    "axes.facecolor": "black",
    "savefig.bbox": "tight",
    "savefig.transparent": True,
    "svg.id": "mine",
}


def labelled():
    table = confounded(300).rename(columns={"y": OUTCOME, "a": CONFOUNDER})
    return table.assign(t=table.t.map(dict(enumerate(ARMS))))


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The system's font files. At first there are none, and only Matplotlib's own."""
    paths, manager = [], font_manager.fontManager
    own = [font for font in manager.ttflist if font.fname.startswith(matplotlib.get_data_path())]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(manager, "ttflist", own)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    return paths


def font_with(letters, name):
    """Each of its letters is a triangle."""
    pen, builder = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((0, 0)), pen.lineTo((500, 800)), pen.lineTo((1000, 0)), pen.closePath()
    glyphs = dict.fromkeys([".notdef", "triangle"], pen.glyph())
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(dict.fromkeys(map(ord, letters), "triangle"))
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": name, "styleName": "Regular"})
    builder.setupOS2(), builder.setupPost()
    builder.save(path := os.path.abspath(f"{name}.ttf"))
    return path


def drawn(plot):
    figure = Figure()
    plot(figure.add_subplot())
    figure.draw_without_rendering()
    return figure


def legend_of(figure):
    return [text.get_text() for text in figure.axes[0].get_legend().get_texts()]


def test_plots_use_fonts_even_if_they_were_installed_later(installed):
    study = fit(labelled(), outcome=OUTCOME, confounders="*", folds=2)
    with pytest.warns(UserWarning, match=r"\[1\] = 体重; \[2\] = 对照; \[3\] = 治疗1组\. Install"):
        assert legend_of(drawn(study.plot)) == ["[2]", "[3]"]
    installed += [font_with("对照治疗组体重", "Chinese"), font_with("나이はば", "Others")]
    assert legend_of(drawn(study.plot)) == ARMS
    assert CONFOUNDER in [
        t.get_text() for t in drawn(study.diagnostics().plot).axes[0].get_yticklabels()
    ]


def test_no_plot_has_boxes_without_a_font(installed):
    table = labelled().rename(columns={"b": "身高"}).assign(区=["东", "西"] * 150)
    study = fit(table, outcome=[OUTCOME, "身高"], confounders=[CONFOUNDER, "区"], folds=2)
    single = study[OUTCOME]
    plots = [study.plot, study.do(ARMS[0]).region().plot, single.conditional(None, ARMS[0]).plot]
    plots += [single.decompose(*ARMS).plot, single.compare(*ARMS).sensitivity(2).plot]
    plots.append(lambda ax: dd.plots.plot_cate(single, table, *ARMS, along="区", ax=ax))
    plots.append(lambda ax: dd.plots.plot_ellipses(study, table, *ARMS, ax=ax))
    for plot in plots:
        with pytest.warns(UserWarning, match="No installed font") as caught:
            drawn(plot)
        assert not any("Glyph" in str(warning.message) for warning in caught)


def test_png_files_share_a_key_and_the_report_keeps_the_labels(installed, capsys):
    labelled().to_csv("t.csv", index=False)
    assert main([*ESTIMATE, "--outcome", OUTCOME, "--diagnostics", "--out", "out"]) == 0
    key = f"[1] = {OUTCOME}; [2] = {ARMS[0]}; [3] = {ARMS[1]}; [4] = {CONFOUNDER}. Install"
    assert key in capsys.readouterr().err
    page = Path("out/report.html").read_text("utf-8")
    assert f"<td>[4]</td><td>{CONFOUNDER}</td>" in page
    picture = base64.b64decode(re.search('base64,([^"]*)', page)[1]).decode()
    assert all(f">{label}<" in picture for label in (*ARMS, OUTCOME))


def test_a_picture_fills_its_figure_and_no_label_is_cut_off(table):
    names = {"y": "an outcome whose name is so long that it takes two lines", "a": "a" * 40}
    table = table.assign(y=1e6 * table.y.clip(0)).rename(columns=names)
    study, panels = fit(table, outcome=names["y"], confounders="*"), []
    plots = [study.plot, study.compare(1, 0).sensitivity(2).plot]
    plots.append(lambda ax: draw_balance(ax, study.diagnostics().balance))
    for plot in plots:
        svg_of(lambda ax, plot=plot: (panels.append(ax), plot(ax)), (5, 3.5))
        figure = panels[-1].figure
        box = figure.get_tightbbox(RendererSVG(*figure.bbox.size, io.StringIO()))
        blank = [box.x0, box.y0, 5 - box.x1, 3.5 - box.y1]
        assert min(blank) > 0 and max(blank) < 10 / 72  # inches: the height of a letter


def test_wide_letters_take_the_room_of_two():
    assert fitted("体重" * 8, 20).split() == ["体重" * 5, "体重" * 3]
    assert abridged("一二三四五六七八", 10) == "一二…六七八"


def test_labels_are_not_given_to_tex(study):
    with matplotlib.rc_context({"text.usetex": True}):
        ax = study.plot(Figure().add_subplot())
    assert not any(text.get_usetex() for text in (ax.xaxis.label, *ax.get_legend().get_texts()))


def test_files_neither_depend_on_the_settings_nor_change_them(tmp_path, monkeypatch, table):
    def written(folder):
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}

    monkeypatch.chdir(tmp_path)
    table.to_csv("t.csv", index=False)
    arguments = [*ESTIMATE, "--outcome", "y", "--method", "ipw", "--out"]
    unusual = {name: value for name, value in UNUSUAL.items() if name in matplotlib.rcParams}
    assert main([*arguments, "usual"]) == 0
    with matplotlib.rc_context(unusual):
        before = dict(matplotlib.rcParams.copy().items())
        assert main([*arguments, "unusual"]) == 0
        assert dict(matplotlib.rcParams.copy().items()) == before
    Path("matplotlibrc").write_text("".join(f"{k}: {v}\n" for k, v in unusual.items()))
    line = [sys.executable, "-m", "dodensity", *arguments, "from a file"]
    subprocess.run(line, env=os.environ | {"MPLBACKEND": "absent"}, check=True)
    assert written("usual") == written("unusual") == written("from a file")
