"""Signs that a code stands for "don't know" or "refused", and not for an opinion."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from modgirt.survey.frames import is_number

_CONVENTIONAL = re.compile(r"[789]|66+|77+|88+|9+[4-9]")
_NO_OPINION = re.compile(
    r"""(\d+\ )?(
    .*\b(don\ ?t|do\ not|doesn\ ?t|does\ not)\ know(\ .*)? | dk(\ .*)? | dontknow
    | refus(ed?|al)(\ to\ (answer|say))? | declined?\ to\ .* | prefer\ not\ to\ .*
    | no\ (answer|response|opinion)\b.* | not\ (answered|asked|applicable|stated|ascertained)\b.*
    | not\ sure | (can\ ?t|cannot)\ (choose|say) | na | n\ a | nan | nap | iap | inap(plicable)?\b.*
    | missing(\ .*)? | skipped(\ .*)?
    | w\ n | k\ a | wei(ss|ß)\ (es\ )?nicht.* | keine\ (angabe|antwort) | verweigert
    | nsp | ne\ sai[st]\ pas | refus | sans\ (réponse|opinion) | no\ (sabe|contesta|responde).*
    | ns | nc | ns\ n[cr] | não\ sabe.* | non\ (so|sa) | weet\ niet | vet\ (ej|ikke|inte)
    )""",
    re.VERBOSE,
)


def says_no_opinion(label: Any) -> bool:
    """Whether a label reads like "don't know", "refused" or "not asked"."""
    if not isinstance(label, str):
        return False
    words = " ".join(re.findall(r"[^\W_]+", label[:200].lower()))
    return _NO_OPINION.fullmatch(words) is not None


def suspect_codes(values: Sequence[Any], labels: Mapping[Any, str]) -> list[Any]:
    """The values that look like missing codes, by their labels or by lying off the scale."""
    named = [value for value in values if says_no_opinion(labels.get(value, value))]
    numbers = sorted(value for value in values if is_number(value) and value not in named)
    stray = _negative(numbers)
    stray += _detached([value for value in numbers if value not in stray])
    if any(isinstance(value, str) and value not in named for value in values):
        # Among labels, a bare code past the end of the scale has no neighbours to judge it by.
        stray += [v for v in numbers if v < 0 or (is_conventional(v) and v > len(values))]
    return [value for value in values if value in named or value in stray]


def is_conventional(value: float) -> bool:
    """Whether surveys commonly use a code, such as 8 or 99, for a missing answer."""
    return _CONVENTIONAL.fullmatch(str(value)) is not None


def _negative(numbers: list[float]) -> list[float]:
    """Negative codes, but for those of a scale that is balanced about zero."""
    negative = [value for value in numbers if value < 0]
    if len(negative) == len(numbers):
        return [-value for value in _detached([-value for value in reversed(numbers)])]
    top = _detached(numbers[len(negative) :])
    for first in range(len(negative)):
        scale = [value for value in numbers[first:] if value not in top]
        if 0 not in scale and first:
            break
        if _balanced(scale) or _balanced(numbers[first:]):
            return negative[:first]
    return negative


def _balanced(scale: list[float]) -> bool:
    if 0 not in scale:
        return scale == [-value for value in reversed(scale)]
    step = min(high - low for low, high in pairwise(scale))
    return abs(scale[0] + scale[-1]) <= step and (len(scale) > 2 or step == 1)


def _detached(numbers: list[float]) -> list[float]:
    """The codes above a gap: conventional ones such as 8, 9 and 99, or any that lie far out."""
    even = len(numbers) > 3 and len({high - low for low, high in pairwise(numbers)}) == 1
    for split in range(1, len(numbers)):
        scale, rest = numbers[:split], numbers[split:]
        step = max((high - low for low, high in pairwise(scale)), default=1)
        gap = rest[0] - scale[-1]
        conventional = gap > 1 and not even and all(map(is_conventional, rest))
        far = split > 1 and gap >= 3 * step and gap > scale[-1] - scale[0]
        if conventional or far:
            return rest
    return []
