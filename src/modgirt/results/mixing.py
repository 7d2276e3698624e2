"""Rank-normalised split R-hat and bulk ESS (Vehtari et al. 2021), batched over parameters."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.special import ndtri

from modgirt.record import chunks

Floats = NDArray[np.floating[Any]]


def rhat_and_ess(draws: NDArray[Any]) -> tuple[Floats, Floats]:
    """R-hat and bulk ESS of each parameter of (chain, draw, ...).

    Both are NaN for a constant, or with fewer than four draws. A parameter with a draw that is
    not finite has an infinite R-hat and no effective draws. One chain is compared by halves.
    """
    n_chains, n_draws, *shape = draws.shape
    size, half = int(np.prod(shape)), n_draws // 2
    rhat, ess = np.full((2, size), np.nan)
    if half >= 2:
        n = 2 * n_chains * half
        scores = _normal_scores(np.arange(n), n)
        flat = draws.reshape(n_chains, n_draws, size)
        for part in chunks(size, 8 * n):
            halves = np.concatenate([flat[:, :half, part], flat[:, -half:, part]]).reshape(n, -1)
            rhat[part], ess[part] = _judge(np.ascontiguousarray(halves.T, float), scores, half)
    return rhat.reshape(shape), ess.reshape(shape)


def _judge(values: NDArray[Any], scores: Floats, length: int) -> tuple[Floats, Floats]:
    broken = ~np.isfinite(values).all(axis=1)
    values[broken] = 0
    n = values.shape[1]
    bulk, ordered = _ranked(values, scores)
    values -= (ordered[:, n // 2 - 1 : n // 2] + ordered[:, n // 2 : n // 2 + 1]) / 2
    tails, _ = _ranked(np.abs(values, out=values), scores)
    bulk, tails = (z.reshape(len(values), -1, length) for z in (bulk, tails))
    with np.errstate(divide="ignore", invalid="ignore"):
        rhat, ess = np.fmax(_rhat(bulk), _rhat(tails)), _ess(bulk)
    constant = ordered[:, 0] == ordered[:, -1]
    rhat[constant], ess[constant] = np.nan, np.nan
    rhat[broken], ess[broken] = np.inf, 0
    return rhat, ess


def _normal_scores(ranks: NDArray[Any], n: int) -> Floats:
    return ndtri((ranks + 5 / 8) / (n + 1 / 4)).astype(np.float32)


def _ranked(values: NDArray[Any], scores: Floats) -> tuple[Floats, Floats]:
    """Normal scores of each row's ranks, and the row sorted.

    Each value carries its position in its last bits, since sorting is faster than argsort.
    """
    mask = (1 << values.size.bit_length()) - 1
    keys = values.view(np.int64) & ~mask
    keys |= np.arange(values.size).reshape(values.shape)
    keys.view(float).sort(axis=1)
    positions = keys & mask
    keys ^= positions
    ordered = keys.view(float)
    ranked = np.empty(values.shape, np.float32)
    ranked.reshape(-1)[positions] = scores
    # A few ties may fall in any order. Many mean a stuck chain, which needs their mean rank.
    ties = (ordered[:, 1:] == ordered[:, :-1]).sum(axis=1, dtype=np.int32)
    for row in np.flatnonzero(ties > len(scores) // 10):
        _, run, count = np.unique(ordered[row], return_inverse=True, return_counts=True)
        middle = np.cumsum(count) - (count + 1) / 2
        ranked.reshape(-1)[positions[row]] = _normal_scores(middle, len(scores))[run]
    return ranked, ordered


def _rhat(chains: Floats) -> Floats:
    n = chains.shape[2]
    means = chains.mean(axis=2)
    squares = np.vecdot(chains, chains) - n * means**2
    within = np.maximum(squares.mean(axis=1), 0) / (n - 1)
    return np.sqrt(means.var(axis=1, ddof=1) / within + (n - 1) / n)


def _ess(chains: Floats) -> Floats:
    size, n_chains, n = chains.shape
    means = chains.mean(axis=2)
    padded = fft.next_fast_len(2 * n, real=True)
    spectrum = fft.rfft(chains - means[..., None], padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    autocov = fft.irfft(power, padded)[:, :n] / n
    total = autocov[:, :1] + means.var(axis=1, ddof=1)[:, None]
    rho = 1 - (autocov[:, :1] * n / (n - 1) - autocov) / total
    rho[:, 0] = 1
    # Geyer's rule: sum pairs of lags, made monotone, up to the first that is not positive.
    n_pairs = max(1, (n - 1) // 2)
    even = rho[:, : 2 * n_pairs : 2]
    pairs = even + rho[:, 1 : 2 * n_pairs : 2]
    stop = np.minimum(np.cumprod(pairs > 0, axis=1).sum(axis=1), n_pairs - 1)
    kept = np.arange(n_pairs) < stop[:, None]
    tau = 2 * (np.minimum.accumulate(pairs, axis=1) * kept).sum(axis=1) - 1
    tau += np.maximum(even[np.arange(size), stop], 0)
    return n_chains * n / np.maximum(tau, 1 / np.log10(n_chains * n))
