"""The correlation of two latent normal responses, from the covariance of the ordinal answers.

With answers scored 0, 1, 2, ..., Mehler's expansion gives their covariance as a power series in
the latent correlation, ``sum_k h_k(q) h_k(r) rho^k``, which rises with rho.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

_TERMS = 100
_LARGEST = 0.98


def hermite_coefficients(above: NDArray[np.float64]) -> NDArray[np.float64]:
    """h_k, as (term, case), from the shares above each cut, as (case, cut).

    ``h_k = sum over cuts of phi(tau) He_(k-1)(tau) / sqrt(k!)``.
    """
    tau = -ndtri(np.clip(above, 1e-15, 1 - 1e-15))
    previous, current = np.zeros_like(tau), np.exp(-(tau**2) / 2) / np.sqrt(2 * np.pi)
    coefficients = np.empty((_TERMS, len(tau)))
    for k in range(1, _TERMS + 1):
        coefficients[k - 1] = current.sum(axis=1) / np.sqrt(k)
        previous, current = current, (tau * current - np.sqrt(k - 1) * previous) / np.sqrt(k)
    return coefficients


def latent_correlation(
    series: NDArray[np.float64], covariance: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Solve ``sum_k series[k - 1] rho^k = covariance`` for each case, by bisection."""
    rho = np.zeros(len(covariance))
    for halving in range(1, 25):
        value = rho * np.polynomial.polynomial.polyval(rho, series, tensor=False)
        rho += np.sign(covariance - value) * _LARGEST / 2**halving
    return rho
