"""Screens, the strategies of a search. Each bounds distances cheaply; none decides a close call."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from mr_canopy.core.measures import Measure, Tanimoto
from mr_canopy.core.points import Points, is_sparse
from mr_canopy.core.screens.dense import Direct, Product, Thermometer
from mr_canopy.core.screens.grid import FEWEST_CENTERS, Grid
from mr_canopy.core.screens.projected import FEWEST_DIMENSIONS, MOST_DIMENSIONS, Projected
from mr_canopy.core.screens.rare_terms import RareTerms
from mr_canopy.core.screens.screen import EveryPair, Screen, Shortlist, Suited, UnsuitedError
from mr_canopy.core.screens.sparse import Densified, LargestEntry, SparseProduct
from mr_canopy.core.screens.tree import Tree

__all__ = ["Screen", "Shortlist", "UnsuitedError", "precise_screen_for", "screens_for"]

ScreenMaker = Callable[[Measure, Suited], Screen]
_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_NARROW = 512  # a sparse point with no more dimensions than this is cheap to make dense


def screens_for(measure: Measure, centers: Points) -> list[ScreenMaker]:
    """The screens that suit these centres, quickest first. The last one always works."""
    if measure.order is None:
        return [EveryPair]
    choose = _for_sparse if is_sparse(centers) else _for_dense
    return choose(measure, measure.order, *centers.shape)


def precise_screen_for(measure: Measure, centers: Points) -> ScreenMaker:
    """The quickest strategy whose bounds are tight enough to stand for the distances."""
    if measure.order == 2 and not is_sparse(centers):
        return partial(Product, dtype=_DOUBLE)
    return screens_for(measure, centers)[-1]


def _for_sparse(measure: Measure, order: float, count: int, dimensions: int) -> list[ScreenMaker]:
    if order != 2 and dimensions <= _NARROW:
        return [partial(Densified, screen=make) for make in _all_pairs(measure, order)]
    if order > 2:
        return [LargestEntry]
    products = [partial(SparseProduct, dtype=dtype) for dtype in (_SINGLE, _DOUBLE)]
    is_many = count >= 20 and not isinstance(measure, Tanimoto)
    return [RareTerms, *products] if is_many else [*products]


def _for_dense(measure: Measure, order: float, count: int, dimensions: int) -> list[ScreenMaker]:
    screens = _all_pairs(measure, order)
    if isinstance(measure, Tanimoto):  # only the plain products can bound a relative length
        return screens
    if dimensions <= 6 and count >= 256 * 2**dimensions and order in (1, 2, math.inf):
        return [Tree, *screens]
    if order != 2:
        return screens
    if dimensions <= 16 and count >= 512:
        screens.insert(-1, Tree)  # products fail only on tight clusters far apart, which suit it
    if FEWEST_DIMENSIONS <= dimensions <= MOST_DIMENSIONS and count >= 2 * dimensions:
        screens[0] = Projected
    return [Grid, *screens] if count >= FEWEST_CENTERS else screens


def _all_pairs(measure: Measure, order: float) -> list[ScreenMaker]:
    """The screens that bound every pair of dense points."""
    single, double = partial(Product, dtype=_SINGLE), partial(Product, dtype=_DOUBLE)
    if isinstance(measure, Tanimoto):
        return [single, double]
    if order == 2:
        return [single, double, Direct]
    if order <= 1:
        return [partial(Thermometer, dtype=_SINGLE), Direct if order == 1 else EveryPair]
    return [single, Direct]
