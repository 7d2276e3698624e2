"""How far the sampler's prior on Sigma and Omega is from the paper's, averaged over rotations.

Matrices are drawn from the paper's prior, with a half-Cauchy scale of 1. The table has the log of
the ratio of the two densities, less its median, since a constant factor does not matter.
"""

import harness
import numpy as np
from scipy import stats

from modgirt.density.frame import Frame, covariance_prior
from modgirt.kernel.program import Program

SHAPE = 2.0


def closed_form(matrix):
    n_dims, unused = len(matrix), np.zeros((2, 1, 1))
    metric, node = (np.array([value, 0 * value]) for value in (np.eye(n_dims), matrix))
    work = np.zeros((3, n_dims, n_dims))
    frame = Frame(unused, 1, unused[0], metric, metric, 0, work[0, 0], work[0], work, False)
    return Program([(covariance_prior, frame, node, 1.0, SHAPE)])()


def averaged(matrix, rotations):
    turned = rotations @ matrix @ rotations.mT
    variance = np.diagonal(turned, axis1=1, axis2=2)
    scales = np.prod((1 + variance) * variance ** (len(matrix) / 2), axis=1)
    return np.log(np.mean((np.linalg.det(matrix) / variance.prod(axis=1)) ** (SHAPE - 1) / scales))


def main():
    arguments, rows = harness.parser(__doc__).parse_args(), []
    random = np.random.default_rng(arguments.seed)
    for n_dims in (2, 3, 4):
        rotations = stats.ortho_group.rvs(n_dims, 20_000, random_state=random)
        # The correlations of this Wishart matrix are LKJ.
        wishart = stats.wishart.rvs(2 * SHAPE + n_dims - 1, np.eye(n_dims), 500, random)
        sd = abs(random.standard_cauchy((500, n_dims))) / np.diagonal(wishart, 0, 1, 2) ** 0.5
        matrices = wishart * sd[:, :, None] * sd[:, None]
        ratio = np.array([closed_form(m) - averaged(m, rotations) for m in matrices])
        half, most = np.quantile(abs(ratio - np.median(ratio)), [0.5, 0.9])
        rows.append({"Dimensions": n_dims, "Median": f"{half:.2f}", "90%": f"{most:.2f}"})
    harness.show(rows, arguments)


if __name__ == "__main__":
    main()
