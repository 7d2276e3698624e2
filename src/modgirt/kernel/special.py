"""Elementary functions without branches or library calls, so that loops over them vectorise.

Each is a polynomial or rational fit with a relative error near 1e-14, in portable arithmetic.
"""

from typing import Any

import numpy as np
from numba import types

from modgirt.kernel.compiling import inline, intrinsic

_FUSED = ("contract",)
LOG_2 = 0.6931471805599453
NORMAL_PEAK = 0.3989422804014327
MILLS_RANGE = 32.0


def _polynomial(coefficients: list[float]) -> Any:
    """A compiled polynomial, highest power first, written out by Estrin's scheme.

    LLVM does not reliably unroll a loop over the coefficients, and will not vectorise around one.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        power = arguments[0]
        terms = [power.type(value) for value in reversed(coefficients)]
        while len(terms) > 1:
            paired = [
                builder.fadd(low, builder.fmul(high, power, flags=_FUSED), flags=_FUSED)
                for low, high in zip(terms[::2], terms[1::2], strict=False)
            ]
            terms, power = paired + terms[2 * len(paired) :], builder.fmul(power, power)
        return terms[0]

    return intrinsic(lambda context, x: (types.float64(types.float64), generate))


# fmt: off
# Chebyshev interpolant of exp on [-log(2) / 2, log(2) / 2].
_exp_near_zero = _polynomial([
    2.7649405975853787e-06, 2.4885022797049953e-05, 0.00019841147895541348, 0.0013888800476772423,
    0.008333333403076093, 0.041666667049288564, 0.16666666666506605, 0.4999999999942022,
    1.0000000000000104, 1.000000000000014,
])
# Chebyshev interpolant of 2 artanh(s) / s, in s^2, for |s| up to 3 - 2 sqrt(2).
_log_ratio = _polynomial([
    0.1693224070934669, 0.18113769663931123, 0.22223699952683282, 0.2857141198835569,
    0.4000000009043152, 0.6666666666647257, 2.0,
])
# Near-minimax rational fit of Phi(-x) / phi(x) on [0, MILLS_RANGE].
_mills_top = _polynomial([
    1.9031427089203794e-05, 0.0004408650920363477, 0.004970421479009886, 0.03505112847353951,
    0.1678467302396001, 0.5577767113970636, 1.2602886173454622, 1.7887304222965297,
    1.2533141373155021,
])
_mills_bottom = _polynomial([
    1.903142708759887e-05, 0.00044086509229937114, 0.004989452886733664, 0.03549199442009815,
    0.17277906339603039, 0.5919466579339164, 1.4183759181559963, 2.2809257565649017,
    2.2250849481919386, 1.0,
])
# fmt: on
# Stirling's series for log Gamma and for its derivative, in 1 / y^2.
_stirling = _polynomial([1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12])
_stirling_slope = _polynomial([1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12])


@intrinsic
def _bits(context: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.int64))

    return types.int64(types.float64), generate


@intrinsic
def _number(context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.float64))

    return types.float64(types.int64), generate


@inline
def exp(x: float) -> float:
    """exp(x), for |x| under 700."""
    power = np.rint(x * (1 / LOG_2))
    # Adding 2^52 leaves a whole number in the low bits. AVX2 has no conversion for this.
    two_to_power = _number(_bits(power + (2.0**52 + 1023)) << 52)
    return _exp_near_zero(x - power * LOG_2) * two_to_power


@inline
def log(x: float) -> float:
    """log(x), for positive normal numbers."""
    shifted = _bits(x) + 0x00095F619980C433  # Puts the mantissa in [sqrt(1/2), sqrt(2)).
    biased = np.int64(np.uint64(shifted) >> np.uint64(52))
    mantissa = _number((shifted & 0x000FFFFFFFFFFFFF) + 0x3FE6A09E667F3BCD)
    s = (mantissa - 1) / (mantissa + 1)
    return np.float64(np.int32(biased - 1023)) * LOG_2 + s * _log_ratio(s * s)


@inline
def mills(x: float) -> float:
    """Phi(-x) / phi(x), for x in [0, MILLS_RANGE]."""
    return _mills_top(x) / _mills_bottom(x)


@inline
def _shifted_gamma(x: float) -> tuple[float, float, float]:
    """log Gamma(x + 6) less a constant, the product x ... (x + 5), and digamma(x)."""
    y, w = x + 6, x * (x + 5)
    product = w * (w + 4) * (w + 6)
    shared = 1 / (y * product)
    inverse, log_y = shared * product, log(y)
    square = inverse * inverse
    value = (y - 0.5) * log_y - y + inverse * _stirling(square)
    slope = log_y - 0.5 * inverse - square * _stirling_slope(square)
    return value, product, slope - (2 * x + 5) * ((3 * w + 20) * w + 24) * shared * y


@inline
def log_rising(a: float, n: float) -> tuple[float, float]:
    """log Gamma(a + n) - log Gamma(a), and its derivative in a."""
    low, low_product, low_slope = _shifted_gamma(a)
    high, high_product, high_slope = _shifted_gamma(a + n)
    return high - low + log(low_product / high_product), high_slope - low_slope
