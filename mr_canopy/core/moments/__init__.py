"""The count, mean and population deviation of groups of points. Parts merge in any order.

One member of each group, its origin, is subtracted from the others before they are summed. So
values near 1e9 lose no precision, duplicates have a deviation of exactly 0, and whole numbers add
up exactly.
"""

from mr_canopy.core.moments.running import Moments, batches
from mr_canopy.core.moments.sums import Batch, Sums

__all__ = ["Batch", "Moments", "Sums", "batches"]
