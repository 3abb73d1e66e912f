"""Rating migration statistics. ECB (2019), 2.5.5.1 and 2.5.5.2.

`moves[..., i, j]` counts the cases that began in grade i and ended in grade j, safest first.
"""

import numpy as np

from rocaudit.engines.aggregates import Array, divide_or_nan


def _compute_notch_distances(grade_count: int) -> Array:
    """Return j - i for each cell (i, j): positive for a downgrade, negative for an upgrade."""
    index = np.arange(grade_count)
    return index[None, :] - index[:, None]


def compute_bandwidths(moves: Array) -> tuple[Array, Array]:
    """Return the matrix-weighted bandwidths above and below the diagonal; NaN for a side with no cases.

    Each is the total distance moved, divided by the maximum distance that those cases' start grades allow.
    """
    notches = _compute_notch_distances(moves.shape[-1])
    distance = np.abs(notches)
    max_distance = distance.max(axis=1, keepdims=True, initial=0)

    def compute_side_bandwidth(side: Array) -> Array:
        moved = np.where(side, moves, 0)
        return divide_or_nan((distance * moved).sum(axis=(-2, -1)), (max_distance * moved).sum(axis=(-2, -1)))

    return compute_side_bandwidth(notches > 0), compute_side_bandwidth(notches < 0)


def compute_neighbour_z(moves: Array, start_counts: Array) -> Array:
    """Return the z-score by which each off-diagonal share is below its neighbour nearer the diagonal.

    `start_counts[..., i]` counts all cases that began in grade i, including those that defaulted or left.
    """
    grade_count = moves.shape[-1]
    notches = _compute_notch_distances(grade_count)
    size = start_counts[..., None]
    share = divide_or_nan(moves, size)
    start, end = np.indices((grade_count, grade_count))
    neighbour_share = share[..., start, end - np.sign(notches)]
    variance = divide_or_nan(
        share * (1 - share) + neighbour_share * (1 - neighbour_share) + 2 * share * neighbour_share, size
    )
    return np.where(notches == 0, np.nan, divide_or_nan(neighbour_share - share, np.sqrt(variance)))
