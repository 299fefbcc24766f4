import numpy as np
import pytest

from mr_canopy.core.duplicates import keeping
from mr_canopy.core.duplicates.rows import Links, Rows, Rule
from mr_canopy.core.measures import Euclidean
from mr_canopy.errors import UsageError
from tests.helpers import with_peak_memory


def some_links(seed, count, rows):
    earlier, later = np.sort(np.random.default_rng(seed).integers(rows, size=(2, count)), axis=0)
    return Links(earlier.copy(), later.copy(), (later - earlier) / 2, {seed: str(seed)})


def test_joined_links_hold_each_pair_once_and_in_order():
    parts = [some_links(seed, 50, 12) for seed in range(3)]
    found = Links.joined(parts)
    pairs = {pair for p in parts for pair in zip(p.later, p.earlier, p.distances, strict=True)}
    assert list(zip(found.later, found.earlier, found.distances, strict=True)) == sorted(pairs)
    assert found.names == {0: "0", 1: "1", 2: "2"}


def test_joining_takes_under_50_bytes_for_each_pair():
    parts = (some_links(seed, 10_000, 10**6) for seed in range(10))
    _, peak = with_peak_memory(lambda: Links.joined(parts))
    assert peak < 50 * 100_000


def test_too_many_kept_crowded_rows_are_refused(monkeypatch):
    monkeypatch.setattr(keeping, "MAX_STATE_BYTES", 1000)
    rows = Rows(np.arange(50), np.eye(50), None, None)
    with pytest.raises(UsageError, match="take more than 2 GB"):
        keeping.originals(Rule(Euclidean(), 0.1), Links.joined(()), [rows])
