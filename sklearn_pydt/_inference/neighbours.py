"""Rough nearest neighbours from random projection trees, in O(N log N) at any width."""

from collections.abc import Callable

import numpy as np

from .._jit import Array, kernel
from .._sizes import CELLS_A_CALL

# The lists only guide proposals, so rough ones cost some mixing and no correctness.
N_NEIGHBOURS, N_PROJECTIONS = 12, 4
MANY_ROWS = 20_000  # beyond this half as many do, as the lists serve only a sweep or two
BUCKET = 64  # rows that are compared pair by pair


def spatial_order(
    points: Array, rng: np.random.Generator, check_cancelled: Callable[[], None]
) -> Array:
    """Order the rows so that nearby positions hold nearby points.

    Halves the rows again and again along the line through two of them, down to buckets.
    """
    n = len(points)
    order = rng.permutation(n)
    n_parts = 1
    while n > BUCKET * n_parts:
        check_cancelled()
        _halve(points, order, n_parts, rng)
        n_parts *= 2
    return order


def nearest_neighbours(
    points: Array, rng: np.random.Generator, check_cancelled: Callable[[], None]
) -> Array:
    """Return (N, k) indices of rows near each row, the nearest first."""
    n = len(points)
    k = min(N_NEIGHBOURS, n - 1)
    neighbours = np.zeros((n, k), dtype=np.int32)
    distances = np.full((n, k), np.inf)
    n_buckets = 1 << int(np.ceil(np.log2(max(n / BUCKET, 1))))
    edges = np.arange(n_buckets + 1) * n // n_buckets
    stride = max(1, CELLS_A_CALL // (BUCKET * (points.shape[1] + 32)))
    for _ in range(1 if n_buckets == 1 else N_PROJECTIONS // (1 + (n > MANY_ROWS))):
        order = spatial_order(points, rng, check_cancelled)
        for first in range(0, n_buckets, stride):
            check_cancelled()
            _search_buckets(points, order, edges[first : first + stride + 1], neighbours, distances)
    return neighbours


@kernel
def _halve(points: Array, order: Array, n_parts: int, rng: np.random.Generator) -> None:
    """Split each of the equal parts of `order` at the median of a projection, by quickselect."""
    n = len(order)
    height = np.empty(n)
    for part in range(n_parts):
        low, high = part * n // n_parts, (part + 1) * n // n_parts - 1
        tail = order[low + int(rng.random() * (high - low))]
        head = order[high]
        for i in range(low, high + 1):
            total = 0.0
            for j in range(points.shape[1]):
                total += points[order[i], j] * (points[head, j] - points[tail, j])
            height[i] = total
        middle = (2 * part + 1) * n // (2 * n_parts)
        while low < high:
            pivot, left, right = height[middle], low, high
            while left <= right:
                while height[left] < pivot:
                    left += 1
                while height[right] > pivot:
                    right -= 1
                if left <= right:
                    height[left], height[right] = height[right], height[left]
                    order[left], order[right] = order[right], order[left]
                    left, right = left + 1, right - 1
            low, high = left if right < middle else low, right if middle < left else high


@kernel
def _search_buckets(
    points: Array, order: Array, edges: Array, neighbours: Array, distances: Array
) -> None:
    """Offer each row its bucket's other rows, keeping the sorted lists free of repeats."""
    last = neighbours.shape[1] - 1
    packed, squared = np.empty((points.shape[1], BUCKET)), np.empty(BUCKET)
    for bucket in range(len(edges) - 1):
        rows = order[edges[bucket] : edges[bucket + 1]]
        for i, row in enumerate(rows):  # by column, so that the distances vectorise
            for j in range(len(packed)):
                packed[j, i] = points[row, j]
        for row in rows:
            squared[:] = 0.0
            for j in range(len(packed)):
                x = points[row, j]
                for i in range(len(rows)):
                    squared[i] += (x - packed[j, i]) ** 2
            for i in range(len(rows)):
                other, distance = rows[i], squared[i]
                if other == row or distance >= distances[row, last]:
                    continue
                known = False
                for k in range(last):
                    known |= neighbours[row, k] == other and distances[row, k] < np.inf
                if known:
                    continue
                k = last
                while k > 0 and distances[row, k - 1] > distance:
                    distances[row, k] = distances[row, k - 1]
                    neighbours[row, k] = neighbours[row, k - 1]
                    k -= 1
                distances[row, k], neighbours[row, k] = distance, other
