"""The error and the warning that users meet, and help with misspelt names."""

from collections.abc import Iterable
from difflib import get_close_matches


class ModgirtError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""


class ModgirtWarning(UserWarning):
    """A result that should not be trusted as it stands, or data that were set aside."""


def listing(names: Iterable[object], most: int = 10) -> str:
    """Quote names for a message, and count those past the first few."""
    quoted = [repr(str(name)) for name in names]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def unknown(kind: str, name: object, valid: Iterable[object]) -> ModgirtError:
    """The error for a name that is not among the valid ones, with the nearest of them."""
    by_lower_case = {str(choice).lower(): str(choice) for choice in valid}
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    choices = listing(by_lower_case.values(), most=20) or "none"
    return ModgirtError(f"There is no {kind} {str(name)!r}.{hint} Valid choices: {choices}.")
