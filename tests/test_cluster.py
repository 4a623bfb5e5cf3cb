"""On a real Dask cluster of separate processes."""

import json
import os
import pickle
import signal
from itertools import pairwise

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from distributed import Client, get_task_stream

import dodensity as dd
from dodensity import cluster, extras
from dodensity.cli import main
from tests.conftest import confounded, dosed, figures, fit

pytestmark = [
    pytest.mark.usefixtures("small_limits"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]


def messy(n):
    table, rng = confounded(n), np.random.default_rng(2)
    table["t"] = table.t.map({0: "off", 1: "on"})
    table["g"] = rng.choice(["north", "south", None], n)
    table["dose"] = rng.choice([0.1, 0.2], n).astype(np.float32)
    table["c"], table["w"] = rng.integers(n // 3, size=n), rng.random(n)
    table.loc[n - 5, "g"] = "lone"
    table.loc[::50, "y"] = table.loc[3::70, "t"] = None
    table.loc[n - 9, "a"] = -99
    return table


OPTIONS = {"confounders": ["a", "b", "g", "dose"], "cluster": "c", "weights": "w", "missing": -99}


def partitioned(table, cuts):
    ends = [0, *cuts, len(table)]
    pieces = [table[a:b] for a, b in pairwise(ends)]
    return dask.dataframe.from_map(lambda piece: piece, pieces, meta=table.head(0))


def assert_same(first, second, *pair):
    np.testing.assert_allclose(figures(first, *pair), figures(second, *pair), rtol=1e-5)
    assert first.notes == second.notes


@pytest.mark.parametrize("n", [900, 7000])
def test_partitions_change_nothing(client, n):
    table = messy(n)
    local = fit(table, **OPTIONS)
    for cuts in ([], [0, 1, 1, 450, 451, n - 2]):
        remote = fit(partitioned(table, cuts), **OPTIONS)
        assert_same(remote, local, "on", "off")
    pd.testing.assert_frame_equal(remote.columns, local.columns)
    among = {"dose": 0.1, "g": "north"}
    assert remote.do("on", among).mean().value == pytest.approx(local.do("on", among).mean().value)
    assert remote.diagnostics().verdict == local.diagnostics().verdict


def test_what_only_some_partitions_show(client):
    table = confounded(7000)
    table["g"] = (table.a.rank() // 600).astype(int)
    table["b"] = table.b.round(4).astype(str).mask(table.index == 6543, ".")
    table = table.sort_values("g", ignore_index=True)
    frame = partitioned(table, [2000, 5000]).astype({"g": "category"})
    tables = (frame, table.astype({"g": "category"}))
    assert_same(*(fit(own, confounders=["g", "b"], folds=2) for own in tables))


def test_blocks_that_share_a_task_change_nothing(client, monkeypatch):
    monkeypatch.setattr(cluster.remote, "_TASKS_PER_THREAD", 1)
    table = messy(9000)
    local = fit(table, **OPTIONS)
    for data in (partitioned(table, [0, 1, 2500, 2500, 8000]), table):
        remote = fit(data, **OPTIONS, scheduler=client)
        assert len(remote._engine._partitions[0].blocks.items) == 3  # of five blocks
        assert_same(remote, local, "on", "off")
        np.testing.assert_array_equal(remote.row_positions, local.row_positions)


def test_doses_and_several_outcomes(client):
    table = dosed(5000).assign(u=np.random.default_rng(9).normal(size=5000))
    frame = partitioned(table, [1234])
    assert_same(fit(frame), fit(table))
    assert_same(*(fit(own, treatment=["t", "u"]) for own in (frame, table)), (1, 0), (0, 0))
    joint = (fit(own, outcome=["y", "u"], model="GaussianCopula").do(0) for own in (frame, table))
    chances = [law.probability(lambda Y: Y[:, 0] > Y[:, 1]).value for law in joint]
    assert chances[0] == pytest.approx(chances[1])


def test_workers_score_and_the_study_survives_the_loss_of_one(client):
    table = confounded(7000)
    local, remote = fit(table), fit(partitioned(table, [2000, 4000]))
    with get_task_stream(client) as stream:
        remote.do(0)
    assert len([task for task in stream.data if "call" in task["key"]]) == 4  # one for each block
    holders = client.who_has(remote._engine._partitions[0].blocks.items)
    victim = next(iter(holders.values()))[0]
    os.kill(client.run(os.getpid)[victim], signal.SIGKILL)
    assert_same(remote, local)
    assert victim not in client.nthreads()
    assert remote.do(1, "overlap").mean().value == pytest.approx(
        local.do(1, "overlap").mean().value
    )
    saved = pickle.loads(pickle.dumps(remote))
    assert not isinstance(saved._engine._partitions[0].blocks, cluster.RemoteWork)
    assert_same(saved, local)


@pytest.mark.parametrize("name", ["t.parquet", "t.csv"])
def test_the_command_line(client, name, tmp_path, capsys):
    table, path = confounded(5000).astype({"t": float}), tmp_path / name
    table.to_csv(path) if "csv" in name else table.to_parquet(path, row_group_size=1300)
    words = ["estimate", str(path), "--outcome=y", "--treatment=t", "--confounders=a,b", "--json"]
    tables = []
    for more in ([], ["--scheduler", client.scheduler.address]):
        assert main(words + more) == 0
        tables.append(pd.DataFrame(json.loads(capsys.readouterr().out)["summary"]))
    pd.testing.assert_frame_equal(*tables, rtol=1e-5)


def test_a_fault_on_a_worker_is_an_input_error(client):
    table = confounded(5000).assign(w=1.0)
    table.loc[4500, "w"] = -1
    with pytest.raises(dd.InputError, match="'w' has negative weights"):
        fit(partitioned(table, [100]), weights="w")


def test_results_outlive_the_client_but_questions_do_not(client):
    with Client(client.scheduler.address, set_as_default=False) as own:
        study = fit(confounded(), scheduler=own, folds=2)
        treated = study.do(1)
    assert treated.mean().std_error > 0
    with pytest.raises(dd.InputError, match="is closed"):
        study.do(0)


def test_without_a_cluster(monkeypatch):
    monkeypatch.setattr(cluster, "connect", lambda scheduler: None)
    table = confounded(500)
    assert_same(fit(partitioned(table, [7])), fit(table))
    monkeypatch.setattr(extras, "find_spec", lambda package: None)
    with pytest.raises(dd.InputError, match=r"dodensity\[dask\]"):
        fit(table, scheduler="somewhere")


def test_an_address_that_is_none():
    with pytest.raises(dd.InputError, match="No Dask scheduler answers"):
        fit(confounded(), scheduler="nonsense://")
