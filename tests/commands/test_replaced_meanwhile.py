"""A result that another run replaces is never read half old and half new."""

import pandas as pd
import pytest

import mr_canopy
from mr_canopy.results import store
from tests.helpers import SAMPLES

PLANE = SAMPLES / "plane.csv"


def clustered(k, **flags):
    return mr_canopy.canopy(PLANE, "old", k=k, overwrite=True, runner="inline", **flags)


@pytest.mark.parametrize(
    "command", ["assign -c old -o out -i", "clusterdump -i", "export -o out -i"]
)
@pytest.mark.parametrize("moment", ["_read", "StoredClusters"])
def test_a_command_that_reads_it_stops(cli, monkeypatch, command, moment):
    clustered(2, clustering=True)
    step = getattr(store, moment)

    def replaced_after(*arguments):
        outcome = step(*arguments)
        clustered(3, clustering=True)
        return outcome

    monkeypatch.setattr(store, moment, replaced_after)
    source = PLANE if command.startswith("assign") else "old"
    if source is PLANE and moment == "StoredClusters":  # by then it has all that it needs
        assert "Clusters:       2" in cli(command, source).out
    else:
        assert "changed during the run" in cli(command, source, fails=True).err


def test_a_result_object_does_not_show_its_successors_rows(cli):
    first, second = clustered(2, table="csv"), clustered(3, table="csv")
    assert second.assignments.cluster.nunique() == 3
    with pytest.raises(mr_canopy.CanopyError, match="since been replaced"):
        first.assignments.cluster.nunique()
    with pytest.raises(mr_canopy.CanopyError, match="since been replaced"):
        first.predict(pd.read_csv(PLANE))
