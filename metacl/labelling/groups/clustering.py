"""Clustering embeddings, without being told how many clusters there are."""

import math

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import NearestNeighbors

from metacl.numerics import class_sums, unit_length

FEWEST_ROWS = 3
_NEIGHBOURS, _SMOOTHING_STEPS = 15, 4
_CUTS_TO_TRY = 28


def cluster_centres(rows: np.ndarray, tolerance: float = 0.01) -> np.ndarray:
    """[N, D] centred rows at length 1 -> [K, D] the directions of their clusters.

    Ward's tree of the smoothed rows is cut into the fewest clusters whose silhouette is within
    `tolerance` of the best. Time and memory grow with the square of N, so give it a sample.
    """
    if len(rows) < 4 * FEWEST_ROWS:
        return unit_length(rows.mean(0, keepdims=True))
    smooth = _smoothed(rows)
    tree = ward(squareform(euclidean_distances(smooth), checks=False))
    most = max(len(rows) // 10, min(len(rows) // 4, 20))
    counts = np.unique(np.geomspace(2, most, _CUTS_TO_TRY).astype(int))
    cuts = [fcluster(tree, count, "maxclust") - 1 for count in counts]
    # Smoothed rows alone favour small cliques, and plain rows alone a few vague halves.
    scores = np.array([silhouette(rows, cut) + silhouette(smooth, cut) for cut in cuts])
    chosen = cuts[np.argmax(scores >= scores.max() - tolerance * abs(scores.max()))]
    sizes = np.bincount(chosen)
    return unit_length(class_sums(rows, chosen, len(sizes))[sizes >= FEWEST_ROWS])


def silhouette(rows: np.ndarray, clusters: np.ndarray) -> float:
    """The mean silhouette by cosine distance, of [N, D] at length 1 in [N] clusters from 0.

    A mean cosine to a cluster is one product with its sum, so this needs no [N, N] distances.
    """
    sizes, own = np.bincount(clusters), (np.arange(len(rows)), clusters)
    if len(sizes) == 1:
        return 0
    members = csr_array((np.ones(len(rows), rows.dtype), own[::-1]))
    distances = 1 - rows @ (members @ rows).T / sizes  # [N, K]
    others = sizes[clusters] - 1
    within = distances[own] * (others + 1) / others.clip(min=1)
    distances[own] = np.inf
    nearest = distances.min(1)
    widths = (nearest - within) / np.maximum(nearest, within).clip(min=1e-6)
    return float(np.mean(widths * (others > 0)))


def _smoothed(rows: np.ndarray) -> np.ndarray:
    """Move each row to the mean of its neighbours, a few times. A topic's rows draw together."""
    count = min(_NEIGHBOURS, math.isqrt(len(rows)))
    search = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(rows)
    neighbours = search.kneighbors(return_distance=False).ravel()
    weights = np.tile(np.arange(1, count + 1, dtype=rows.dtype) ** -0.5, len(rows))
    owners = np.arange(len(rows)).repeat(count)
    links = csr_array((weights, (owners, neighbours)), shape=(len(rows), len(rows)))
    links = links + links.T
    for _ in range(_SMOOTHING_STEPS):
        rows = links @ rows / links.sum(1)[:, None]
    return unit_length(rows)
