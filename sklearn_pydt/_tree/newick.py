"""Write a tree in the Newick format."""

import math
import re
from collections.abc import Sequence

from .._jit import Array

_PLAIN = re.compile(r"[A-Za-z0-9.+-]+")  # an unquoted underscore would be read as a space


def write_newick(parent: Array, length: Array, support: Array, names: Sequence[object]) -> str:
    """Return the text, with known support as the label of an internal node. No recursion."""
    children: list[list[int]] = [[] for _ in parent]
    for node, above in enumerate(parent[:-1].tolist()):
        children[above].append(node)

    parts = []
    pending: list[int | str] = [";", len(parent) - 1]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            parts.append(item)
        elif not children[item]:
            parts.append(f"{_quoted(str(names[item]))}:{length[item]:.12g}")
        else:
            parts.append("(")
            label = "" if math.isnan(support[item]) else f"{support[item]:.3g}"
            pending.append(f"){label}:{length[item]:.12g}")
            for child in reversed(children[item]):
                pending += [child, ","]
            pending.pop()
    return "".join(parts)


def _quoted(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else "'" + name.replace("'", "''") + "'"
