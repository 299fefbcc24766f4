"""Signs, in a finished run, that the thresholds do not suit the data, each with its cure."""

from collections.abc import Iterator

from mr_canopy.core.canopy import CanopySettings
from mr_canopy.driver.canopy_methods import Found


def advice(settings: CanopySettings, found: Found, points: int) -> Iterator[str]:
    measure, t2, count = settings.measure, settings.thresholds.t2, len(found.clusters)
    # Cosine and Tanimoto distances pass 1 only if there are negative values.
    usual_ceiling = 1 if measure.ceiling <= 2 else measure.ceiling
    if t2 > measure.ceiling or (t2 > usual_ceiling and count == 1):
        yield (
            f"T2 {t2:g} exceeds what {measure} distance can reach here, so all points share one "
            f"canopy. Lower T2 to well below {usual_ceiling:,.0f}."
        )
    if points >= 10 and count >= 0.8 * (points - found.zero_vectors) > 0:
        yield (
            f"Nearly every point is its own canopy ({count:,} of {points:,}). "
            "Raise T2; `mr-canopy suggest` proposes one."
        )
    each = (found.mapper_canopies or 0) / (found.splits or 1)
    if found.merged_with and found.merged_with != settings.merge_thresholds:
        used = found.merged_with
        yield (
            f"Merged with T3 {used.t1:g} and T4 {used.t2:g}, since with T1 and T2 the merge would "
            "have joined canopies that lie far apart. For Mahout's answer, pass "
            f"-t3 {settings.thresholds.t1:.12g} -t4 {t2:.12g}."
        )
    elif 2 * count < each and not settings.may_lower:
        yield (
            f"The merge collapsed most canopies, from {each:,.0f} a split to {count:,} in all, "
            "since centres lie closer together than seeds. To keep more, lower --t3 and --t4, "
            "or use --algorithm classic."
        )
    if count and found.clusters.counts.max() <= settings.cluster_filter:
        yield f"No canopy has more than {settings.cluster_filter} points. Lower -cf to keep some."
