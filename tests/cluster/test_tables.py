"""An audit on two real workers is the one on a single machine."""

import json

import dask.array as da
import numpy as np
import oracles
import polars as pl
import pytest
from distributed import Client

import eigentilt as et
from eigentilt.cli import run
from eigentilt.cluster.tables import spread_over
from eigentilt.io.tables import read_table

SPREADS = 0.8 ** np.arange(40)


@pytest.fixture(scope="module")
def values():
    """Large enough to stay on the workers, with a pile of forged rows."""
    values = np.random.default_rng(0).standard_normal((110_000, 40)) * SPREADS + 5
    values[70_000:70_300, 2] += 6
    return values


@pytest.fixture(scope="module")
def folder(values, tmp_path_factory):
    folder, frame = tmp_path_factory.mktemp("parts"), pl.DataFrame(values).with_columns(site=pl.lit("east"))
    frame[50_000, "column_3"] = None
    for number, part in enumerate(frame.iter_slices(30_000)):
        part.write_parquet(folder / f"part.{number}.parquet")
    return folder


def leaves(record):
    if isinstance(record, dict | list):
        return [
            leaf
            for each in (record.values() if isinstance(record, dict) else record)
            for leaf in leaves(each)
        ]
    return [record]


def test_a_folder_gives_the_same_certificate(scheduler, folder, values, capsys):
    records = []
    for where in ([], ["--scheduler", str(scheduler)]):
        assert run(["audit", str(folder), "-k", "2", "--missing", "drop-rows", "--json", *where]) == 0
        records.append(json.loads(capsys.readouterr().out))
    for spread, local in zip(*map(leaves, records[::-1]), strict=True):
        assert spread == (pytest.approx(local, rel=1e-6, abs=1e-9) if isinstance(local, float) else local)
    expected = oracles.singular_values(np.delete(values, 50_000, axis=0))[:6]
    assert records[1]["singular_values"] == pytest.approx(expected, rel=1e-9)
    assert "east (row 10001 of part.2.parquet)" in leaves(records[1]["exposure"]["suspect_rows"])


def test_a_dask_array_is_audited_on_the_workers(scheduler, values):
    with Client(str(scheduler)) as client:
        before = client.run(lambda dask_worker: dask_worker.state.executed_count)
        noise = da.random.default_rng(0).standard_normal(values.shape, chunks=(30_000, 40)) * SPREADS
        audit = et.audit(noise, 2, resamples=0)
        after = client.run(lambda dask_worker: dask_worker.state.executed_count)
        dense = noise.compute()
    assert all(after[worker] > before[worker] + 4 for worker in before)
    assert audit.singular_values == pytest.approx(oracles.singular_values(dense)[:6], rel=1e-9)


def test_no_row_is_lost_or_counted_twice_when_a_worker_dies(scheduler, folder, values):
    with spread_over(str(scheduler), folder) as store:
        table = read_table(folder, exclude=["column_3"], store=store)
        scheduler.workers[0].kill(), scheduler.workers[0].wait()
        found = et.worst_tilt(table.values, 2, et.RankOne(1)).singular_values
    assert found == pytest.approx(oracles.singular_values(np.delete(values, 3, axis=1))[:3], rel=1e-9)


def test_faults_in_the_files_are_named_as_on_one_machine(scheduler, tmp_path, capsys):
    pl.DataFrame({"a": [1.0, np.inf, 2.0], "b": [3, 1, 2]}).write_parquet(tmp_path / "a.parquet")
    assert run(["audit", str(tmp_path), "--scheduler", str(scheduler)]) == 2
    assert 'row 2 of a.parquet, column "a" holds "inf"' in capsys.readouterr().err
    assert run(["audit", str(tmp_path / "a.csv"), "--scheduler", str(scheduler)]) == 2
    assert "takes a Parquet file" in capsys.readouterr().err
