"""The form in which a fitted estimator holds its predictive distribution.

It is made of dicts, lists and arrays, so that a saved model names nothing private. The keys are the
field names of Columns, Mixture and Warp, and the record layouts are BRANCH and COMPONENT. Changing
any of those needs a new FORMAT_VERSION and a step in `upgraded`.
"""

from typing import Any

from .._columns.encoding import Columns
from .._columns.warp import Warp
from .._predictive.ensemble import Member
from .._predictive.mixture import Mixture

FORMAT_VERSION = 1


def pack(columns: Columns, members: list[Member]) -> dict[str, Any]:
    """Return plain data."""
    return {
        "format": FORMAT_VERSION,
        "columns": columns._asdict(),
        "mixtures": [member.mixture._asdict() for member in members],
        "warps": [member.warp._asdict() for member in members],
    }


def unpack(saved: dict[str, Any]) -> tuple[Columns, list[Member]]:
    """Undo `pack`, without copying any array."""
    pairs = zip(saved["mixtures"], saved["warps"], strict=True)
    members = [Member(Mixture(**mixture), Warp(*warp.values())) for mixture, warp in pairs]
    return Columns(**saved["columns"]), members


def upgraded(saved: dict[str, Any]) -> dict[str, Any]:
    """Return data that was just loaded, in the present format."""
    if saved["format"] > FORMAT_VERSION:
        raise ValueError(
            f"This model was saved in format {saved['format']}, and this sklearn_pydt reads "
            f"formats up to {FORMAT_VERSION}. Upgrade sklearn_pydt."
        )
    return saved
