"""Where the target jumps or bends sharply in a column. Smooth curves blur both.

An age of eligibility is a jump. A cap on benefits is a bend, and so is a tail that runs away.
"""

import numpy as np

from dodensity.arrays import Array
from dodensity.learners.basis import Bend, Design, Jump, Knot, Term, evaluate
from dodensity.learners.newton import Optimum

_MAX_KNOTS = 12  # in one search
_MAX_PARENTS = 4  # of one column
_MAX_CUTS, _END_CUTS = 1024, 16
_MIN_SIDE = 3  # rows


def find_knots(design: Design, terms: list[Term], optimum: Optimum) -> list[tuple[Term, int, Knot]]:
    """(parent, column, knot) wherever the largest score statistic is significant.

    A column of the terms is searched alone, and in its product with whatever multiplies it there.
    """
    scaled = optimum.weights / optimum.dispersion
    scores, weights = (
        (scaled * own).astype(np.float32) for own in (optimum.gradient, optimum.curvature)
    )
    owners, arms, found = design.owners.tolist(), [(arm,) for arm in design.arms], []
    parents: dict[int, dict[Term, None]] = {}
    for term in terms:
        for j in {owners[atom] for atom in term}.intersection(design.basis.curves):
            parent = tuple(a for a in term if owners[a] != j)
            parents.setdefault(j, {(): None})[parent] = None
            if parent in arms:
                parents[j] |= dict.fromkeys(arms)
    for j, own in parents.items():
        # A binary parent shows a jump more sharply than a curve that stands in for one.
        tried = sorted(own, key=lambda parent: sum(not design.binary[a] for a in parent))
        # A heuristic count of independent tests among a column's cuts. It is higher for a dose,
        # where a false knot is a false effect; one in a confounder does little harm.
        n_tests = (5000 if j in design.treatments else 200) * len(design.basis.curves)
        for z2, parent, knot in _best_knots(design, j, tried[:_MAX_PARENTS], scores, weights):
            if z2 > 2 * np.log(n_tests):
                found.append((z2, parent, j, knot))
    return [own[1:] for own in sorted(found, key=lambda own: -own[0])[:_MAX_KNOTS]]


def _best_knots(
    design: Design, j: int, parents: list[Term], scores: Array, weights: Array
) -> list[tuple[float, Term, Knot]]:
    """The jump and the bend with the largest z^2 given the column's curves, over all parents."""
    order = design.order_of_rows(j)
    ordered = design.atoms[j].take(order)
    starts = _bin_starts(ordered)
    if len(starts) < 4:
        return []
    ends = np.append(starts[1:], len(ordered))
    curves = np.ones((1 + len(family := design.family_of(j)), len(starts)))
    curves[1:] = design.atoms[np.array(family)[:, None], order[(starts + ends) // 2]]
    x = curves[1]

    factors = evaluate(parents, design.atoms)
    both = np.concatenate([factors * scores, factors * factors * weights]).take(order, axis=1)
    binned = np.add.reduceat(both, starts, axis=1).astype(float)
    scores, weights = binned[: len(parents)], binned[len(parents) :]
    weighted, total = curves * weights[:, None], weights.sum(1)[:, None] + 1e-9
    gram = weighted @ curves.T + 1e-9 * total[..., None] * np.eye(len(curves))
    whiten = np.linalg.inv(np.linalg.cholesky(gram))
    weighted = whiten @ weighted
    scores = scores - ((whiten @ (scores @ curves.T)[..., None]).mT @ weighted)[:, 0]

    # Sums over the bins up to each cut test every jump at once. Summed again, they test the bends.
    below = np.concatenate([scores[:, None], weights[:, None], weighted], axis=1).cumsum(2)[
        ..., :-1
    ]
    gaps = x[1:] - x[:-1]
    twice = (below * gaps).cumsum(2)
    squares = ((2 * twice[:, 1] - below[:, 1] * gaps) * gaps).cumsum(1)
    fewest = np.minimum(starts, len(ordered) - starts)[1:]
    jumps = _z2(below, below[:, 1], 1e-4 * total) * (fewest >= _MIN_SIDE)
    fewest = np.minimum(starts, len(ordered) - ends)[1:]
    bends = _z2(twice, squares, 1e-8 * squares + 1e-7 * total) * (fewest >= _MIN_SIDE)

    parent, k = divmod(int(jumps.argmax()), len(gaps))
    jump = Jump(float(ordered[ends[k] - 1] + ordered[ends[k]]) / 2, 1 - int(ends[k]) / len(ordered))
    found: list[tuple[float, Term, Knot]] = [(jumps[parent, k], parents[parent], jump)]
    parent, k = divmod(int(bends.argmax()), len(gaps))
    # It is 0 on the side with more rows.
    end = (
        x[weights[parent] > 0][0 if 2 * ends[k] < len(ordered) else -1] if bends.any() else x[k + 1]
    )
    if end != x[k + 1]:
        found.append((bends[parent, k], parents[parent], Bend(float(x[k + 1]), float(end))))
    return found


def _bin_starts(ordered: Array) -> Array:
    """The first position of each bin: of equal values if they are few, and finest at the ends."""
    starts = np.append(0, np.flatnonzero(ordered[1:] > ordered[:-1]) + 1)
    if len(starts) <= _MAX_CUTS:
        return starts
    inner = starts[_END_CUTS : -_END_CUTS : -(-len(starts) // _MAX_CUTS)]
    return np.concatenate([starts[:_END_CUTS], inner, starts[-_END_CUTS:]])


def _z2(sums: Array, squares: Array, floor: Array) -> Array:
    """Parents x cuts, from the sums of scores, of weights, and of each whitened curve."""
    variance = squares - np.einsum("ijk,ijk->ik", sums[:, 2:], sums[:, 2:])
    return sums[:, 0] ** 2 / (np.maximum(variance, 0) + floor)
