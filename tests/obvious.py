"""Each algorithm as one would first write it: a point at a time, in plain Python."""

import math
from fractions import Fraction
from itertools import combinations

import numpy as np

from mr_canopy.core.measures import measure_named


def total(values):
    """Left to right. The built-in sum compensates for rounding in newer Pythons."""
    result = 0.0
    for value in values:
        result += value
    return result


def dot(a, b):
    return total(x * y for x, y in zip(a, b, strict=True))


def gaps(a, b):
    return [abs(x - y) for x, y in zip(a, b, strict=True)]


def cosine(a, b):
    return max(0.0, 1 - dot(a, b) / (math.sqrt(dot(a, a)) * math.sqrt(dot(b, b))))


def tanimoto(a, b):
    union = dot(a, a) + dot(b, b) - dot(a, b)
    return max(0.0, 1 - dot(a, b) / union) if union else 0.0


def great_circle(a, b):
    """Vincenty's formula for a sphere, in km."""
    p, q, turn = map(math.radians, (a[0], b[0], a[1] - b[1]))
    north = math.sin(q - p) + 2 * math.sin(p) * math.cos(q) * math.sin(turn / 2) ** 2
    across = math.hypot(math.cos(q) * math.sin(turn), north)
    along = math.sin(p) * math.sin(q) + math.cos(p) * math.cos(q) * math.cos(turn)
    return 6371.0088 * math.atan2(across, along)


def canberra(a, b):
    """Stands for a user's own measure."""
    return total(abs(x - y) / (abs(x) + abs(y)) for x, y in zip(a, b, strict=True) if x or y)


def minkowski(exponent):
    # numpy's power, since the C library's may round differently in the last bit
    def distance(a, b):
        powers = total((np.array(gaps(a, b)) ** exponent).tolist())
        return float((np.array([powers]) ** (1 / exponent))[0])

    return distance


def measures(dimensions):
    """For each name, the product's measure and the formula that it must equal."""
    weights = [float(1 + column % 3) for column in range(dimensions)]
    matrix = 2 * np.eye(dimensions) + np.eye(dimensions, k=1) / 2 + np.eye(dimensions, k=-1) / 2

    def mahalanobis(a, b):
        gap = [x - y for x, y in zip(a, b, strict=True)]
        return math.sqrt(dot([dot(gap, column) for column in matrix.T.tolist()], gap))

    formulas = {
        "euclidean": ({}, lambda a, b: math.sqrt(dot(gaps(a, b), gaps(a, b)))),
        "squaredeuclidean": ({}, lambda a, b: dot(gaps(a, b), gaps(a, b))),
        "manhattan": ({}, lambda a, b: total(gaps(a, b))),
        "chebyshev": ({}, lambda a, b: max(gaps(a, b))),
        "minkowski": ({}, minkowski(3.0)),
        "minkowski 1.5": ({"exponent": 1.5}, minkowski(1.5)),
        "minkowski 0.5": ({"exponent": 0.5}, minkowski(0.5)),
        "cosine": ({}, cosine),
        "tanimoto": ({}, tanimoto),
        "weightedeuclidean": (
            {"weights": weights},
            lambda a, b: math.sqrt(dot([gap * gap for gap in gaps(a, b)], weights)),
        ),
        "weightedmanhattan": ({"weights": weights}, lambda a, b: dot(gaps(a, b), weights)),
        "mahalanobis": ({"inverse_covariance": matrix}, mahalanobis),
        "tests.obvious:canberra": ({}, canberra),
    }
    return {
        name: (measure_named(name.split()[0], **settings), formula)
        for name, (settings, formula) in formulas.items()
    }


MEASURE_NAMES = list(measures(1))


def canopy_members(points, distance, t1, t2):
    """Mahout's pass. Gives the rows of each canopy; the first is its seed."""
    canopies = []
    for row, point in enumerate(points):
        bound = False
        for members in canopies:
            d = distance(point, points[members[0]])
            if d < t1:
                members.append(row)
            bound = bound or d < t2
        if not bound:
            canopies.append([row])
    return canopies


def classic_members(points, distance, t1, t2):
    remaining, canopies = list(range(len(points))), []
    while remaining:
        seed = points[remaining[0]]
        distances = {row: distance(points[row], seed) for row in remaining}
        canopies.append([row for row in remaining if distances[row] < t1])
        remaining = [row for row in remaining if distances[row] >= t2]
    return canopies


def nearest(point, centers, distance):
    distances = [distance(point, center) for center in centers]
    return distances.index(min(distances)), min(distances)


def mean_and_deviation(points):
    """In exact arithmetic."""
    means, deviations = [], []
    for column in zip(*points, strict=True):
        values = [Fraction(value) for value in column]
        mean = sum(values) / len(values)
        means.append(float(mean))
        deviations.append(math.sqrt(sum((value - mean) ** 2 for value in values) / len(values)))
    return means, deviations


def kmeans(points, centers, distance, delta, most):
    """Mahout's rule. Gives the centres and the number of iterations."""
    for iteration in range(1, most + 1):
        labels = [nearest(point, centers, distance)[0] for point in points]
        groups = [
            [point for point, label in zip(points, labels, strict=True) if label == cluster]
            for cluster in range(len(centers))
        ]
        moved = [
            mean_and_deviation(group)[0] if group else center
            for group, center in zip(groups, centers, strict=True)
        ]
        settled = all(distance(a, b) <= delta for a, b in zip(centers, moved, strict=True))
        centers = moved
        if settled:
            return centers, iteration
    return centers, most


def most_saving(costs, sizes, k):
    """Pick k rows of a table of costs, each time the one that leaves the least total."""
    chosen = []
    for _ in range(k):
        rest = [row for row in range(len(costs)) if row not in chosen]
        chosen.append(min(rest, key=lambda row: dot(costs[[*chosen, row]].min(axis=0), sizes)))
    return sorted(chosen)


def ward_groups(points, k):
    """Join the two groups that add least to the sum of squares, until k are left."""

    def added(pair):
        first, second = (points[rows] for rows in pair)
        gap = first.mean(axis=0) - second.mean(axis=0)
        return dot(gap, gap) / (1 / len(first) + 1 / len(second))

    groups = [[row] for row in range(len(points))]
    while len(groups) > k:
        first, second = min(combinations(groups, 2), key=added)
        groups.remove(second)
        first += second
    return sorted(map(sorted, groups))


def originals(points, distance, within, confirm=lambda earlier, later: True):
    """For each row, None if it is kept; else its distance to its original, and that row."""
    kept, found = [], []
    for row, point in enumerate(points):
        close = [(distance(point, points[other]), other) for other in kept]
        close = [(d, other) for d, other in close if d < within and confirm(other, row)]
        found.append(min(close, default=None))
        kept += [] if close else [row]
    return found
