"""Training through a real Dask scheduler gives the model that one machine gives."""

import pytest

from tests import samples

distributed = pytest.importorskip("distributed", reason="needs the dask extra")


def test_two_workers_give_the_same_model(baleen, tmp_path):
    train = ["train", *samples.write_sources(tmp_path, 700, 500), "--out"]
    assert baleen(*train, tmp_path / "local").status == 0
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=tmp_path / "dask",
    ) as cluster:
        assert (
            baleen(*train, tmp_path / "far", "--scheduler", cluster.scheduler_address).status == 0
        )
        tasks = " ".join(cluster.scheduler.task_prefixes)
    assert "extract" in tasks and "search_mask" in tasks
    assert (tmp_path / "far").read_bytes() == (tmp_path / "local").read_bytes()


def test_a_scheduler_that_is_not_an_address(baleen, tmp_path):
    sources = samples.write_sources(tmp_path, 9, 9)
    result = baleen("train", *sources, "--out", tmp_path / "m", "--scheduler", "nonsense://")
    assert result.status == 2 and "Dask scheduler" in result.err
