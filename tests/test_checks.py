"""Diagnostics, causal graphs, hard confounding, and their flags."""

import json
from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.dummy import DummyClassifier

import dodensity as dd
from dodensity.cli import main
from dodensity.data.graph import check_backdoor
from dodensity.data.roles import Roles
from dodensity.diagnostics.calibration import randomised_ranks
from dodensity.inference.grid import Grid
from dodensity.nuisances.outcome import grid_cdf
from tests import oracles
from tests.conftest import FixedNormal, assert_near, confounded, dosed, effect, fit

pytestmark = pytest.mark.filterwarnings("ignore::dodensity.OverlapWarning")


def test_a_sound_study_passes_and_its_balance_equals_a_direct_sum(study, table):
    checks = study.diagnostics()
    assert checks.passed and repr(checks).startswith("No check found a problem")
    row = checks.balance.query("treatment == '1' and term == 'a'").iloc[0]
    direct = (table.a[table.t == 1].mean() - table.a.mean()) / table.a.std(ddof=0)
    assert row.before == pytest.approx(direct, abs=1e-3) and abs(row.after) < 0.1
    sizes = [study.do(t).effective_size for t in (0, 1)]
    np.testing.assert_allclose(checks.overlap.effective_size, sizes, rtol=1e-12)


def test_balance_in_chunks_equals_a_sum_over_the_groups():
    table = confounded(5000)
    study = fit(table, model=FixedNormal())
    sample, (cdf,) = study._engine.samples()[0], study._cdfs([1], None)
    weights = cdf.at.plan(sample, cdf.population)(sample).weights
    shares, x = weights / weights.sum(), table.a - table.a.mean()
    influence = (
        (shares * (x - shares @ x) - x / len(x)).groupby(sample.held_out.groups.of_row).sum()
    )
    error = max(np.linalg.norm(influence), x.std() * np.linalg.norm(shares - 1 / len(x)))
    row = study.diagnostics().balance.query("treatment == '1' and term == 'a'").iloc[0]
    assert [row.after, row.z] == pytest.approx(shares @ x / np.array([x.std(), error]), rel=1e-3)


def test_ranks_lie_within_the_cells_of_their_outcomes(table):
    sample = fit(table.assign(y=table.y.clip(0, 3)))._engine.samples()[0]
    rows, ranks = sample.rows, randomised_ranks(sample, 0)
    grid = Grid.over(rows.support, rows.outcome)
    cdfs = grid_cdf(sample, sample.folds, rows.own_design(), grid)
    for cdf, y, rank in zip(cdfs, rows.outcome, ranks, strict=True):
        assert cdf[grid.lasts < y].max(initial=0) - 1e-9 <= rank <= cdf[grid.lasts >= y][0] + 1e-9


@pytest.mark.parametrize("treatment", ["t", ["t", "u"]], ids=["dose", "doses"])
def test_doses_are_checked_too(treatment):
    checks = fit(dosed().assign(u=np.cos(np.arange(1500))), treatment=treatment).diagnostics()
    linear = checks.balance.query("term == 'a'")
    assert linear.after.abs().max() < linear.before.abs().max() / 2
    assert "confounding is left over" not in checks.verdict


def confounded_by(function, n=2000):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n, 6)), columns=list("abcdef"))
    cause = function(table)
    t = 1 * (rng.random(n) < expit(cause))
    return table.assign(t=t, y=t + 2 * cause + rng.normal(size=n))


def test_leftover_confounding_is_named():
    table = confounded_by(lambda d: d.a * d.b)
    checks = fit(table, model=FixedNormal(0.0), propensity=DummyClassifier()).diagnostics()
    assert not checks.passed and "left over in 'a * b'" in " ".join(checks.verdict.split())
    assert "outcome model" in checks.verdict.splitlines()[0]


@pytest.mark.parametrize("function", [lambda d: np.sign(d.a * d.b), lambda d: d.a * d.b * d.c])
def test_interactions_are_adjusted_for(function):
    table = confounded_by(function)
    estimate = effect(fit(table, confounders=list("abcdef")))
    weights = oracles.effect_weights(table, expit(function(table)))
    assert_near(estimate, 1, oracles.mean_error(weights))
    assert estimate.std_error < 0.08


def test_an_outlier_is_flagged(table):
    assert (
        "outliers" in fit(table.assign(y=table.y.mask(table.index == 0, 1e6))).diagnostics().verdict
    )


def test_diagnostics_explain_what_do_refuses(table):
    checks = fit(table.assign(t=table.a > 0)).diagnostics()
    assert "too little" in checks.verdict and any("overlap" in note for note in checks.notes)


GRAPH = "a -> t -> m -> y; a -> y; u -> t; u -> k; v -> k; v -> y; t -> s; y -> s; b -> y"


@pytest.mark.parametrize(
    ("confounders", "message"),
    [
        (["a", "m"], r"'m' is a mediator.*confounders=\['a'\]"),
        (["a", "b", "k"], r"'k' is a collider.*confounders=\['a', 'b'\]"),
        (["a", "s"], "'s' is a collider"),
        (["b"], r"stays open: t <- a -> y.*confounders=\['a', 'b'\]"),
    ],
)
def test_the_graph_refuses_by_name(table, confounders, message):
    with pytest.raises(dd.InputError, match=message):
        fit(table.assign(m=0, k=0, s=0), confounders=confounders, graph=GRAPH)


def test_a_valid_graph_changes_nothing_and_a_hopeless_one_says_so(table, study):
    graph = nx.DiGraph([("A", "t"), ("A", "y"), ("b", "y"), ("t", "y")])
    assert effect(fit(table, graph=graph)).value == effect(study).value
    graph.add_edges_from([("hidden", "t"), ("hidden", "y")])
    with pytest.raises(dd.InputError, match="No set of the table's columns"):
        fit(table, graph=graph)


@pytest.mark.parametrize(
    ("hidden", "message"),
    [
        ("t <- U -> y", "stays open"),
        ("t <-> y", "stays open"),
        ("U -> T; u -> Y", "stays open"),
        ("U -> t, y", "not understood"),
        ("U -> t; U -> yy", "Did you mean 'y'"),
    ],
)
def test_no_spelling_hides_a_path(table, hidden, message):
    with pytest.raises(dd.InputError, match=message):
        fit(table, graph=f"y <- a -> t -> y; b -> y; {hidden}")


@given(st.sets(st.sampled_from(list(combinations("abtcyd", 2)))), st.sets(st.sampled_from("abcd")))
def test_what_the_graph_accepts_is_unbiased_in_a_linear_model(edges, chosen):
    nodes, graph = "abtcyd", nx.DiGraph(sorted(edges))
    graph.add_nodes_from(nodes)
    try:
        check_backdoor(graph, Roles.of("y", "t", sorted(chosen)), nodes)
    except dd.InputError as error:
        chosen = json.loads(str(error).split("confounders=")[1][:-1].replace("'", '"'))
    slopes = nx.to_numpy_array(graph, list(nodes)) * np.random.default_rng(0).uniform(1, 2, (6, 6))
    total = np.linalg.inv(np.eye(6) - slopes)
    covariance, given = total.T @ total, [nodes.index(name) for name in ["t", *chosen]]
    slope = np.linalg.solve(covariance[np.ix_(given, given)], covariance[given, 4])[0]
    assert slope == pytest.approx(total[2, 4], abs=1e-8)


def test_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = confounded().assign(g=np.tile(["North", "South"], 300))
    table.rename(columns={"b": "=b"}).to_csv("t.csv", index=False)
    arguments = ["estimate", "t.csv", "--outcome=y", "--treatment=t", "--confounders=a,=b,g"]
    flags = ["--among=g=north", "--among=a=-2..", "--statistics=above:1,top:0.1", "--tests"]
    flags += ["--harmed", "--decompose", "--diagnostics", "--sensitivity=1.5", "--json"]
    assert main([*arguments, *flags, "--out=out"]) == 0
    checks = json.loads(capsys.readouterr().out)["checks"]
    among = {"g": "North", "a": pd.Interval(-2, np.inf, "both")}
    versus = fit(table, confounders=["a", "b", "g"]).compare(1, 0, among)
    assert checks["harmed"][0]["upper"] == pytest.approx(versus.harmed().upper.value)
    assert checks["tests"][0]["p_value"] == versus.test("equal").p_value
    assert "'=b" in set(pd.read_csv("out/balance.csv").term) and Path("out/balance.png").exists()
    assert main([*arguments, "--out=out", "--force"]) == 0
    assert len(list(Path("out").iterdir())) == 5
    for bad in ("--among=y=1", "--among=a=x", "--statistics=ginny", "--graph=t->a->y;=b->y;g->y"):
        assert main([*arguments, bad]) == 2
