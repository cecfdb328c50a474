"""What the pictures share: checks of their arguments, and the colours of labels."""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb, to_rgba_array
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from .._jit import Array
from .._tree.arrays import Layout, totals_below
from .._tree.tree import Tree

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
LONGEST_LEGEND = 20
LONGEST_NAME = 36  # characters in a line


class Palette(NamedTuple):
    """The colours that labels give to a tree."""

    classes: Array  # the distinct labels
    codes: Array  # each leaf's place among them
    of_classes: Array
    of_nodes: Array  # neutral where a clade holds several labels
    clades: Array  # the node that holds exactly each label's leaves; empty unless each has one

    @classmethod
    def of(cls, labels: ArrayLike | None, tree: Tree) -> "Palette":
        n = tree.n_leaves
        values = np.zeros(n) if labels is None else np.asarray(labels)
        if values.shape != (n,):
            raise ValueError(f"labels has the shape {values.shape}, for {n} leaves.")
        try:
            classes, codes = np.unique(values, return_inverse=True)
        except TypeError:  # such as text with missing values, which cannot be sorted
            classes, codes = np.unique(values.astype(str), return_inverse=True)
        neutral = to_rgba_array(plt.rcParams["text.color"], alpha=0.7)
        of_classes = neutral if labels is None else distinct_colours(len(classes))

        layout = Layout.of(tree.parent)
        line = codes[layout.order]
        changes = np.zeros(len(tree.parent))
        changes[layout.junctions(tree.parent)[np.diff(line) != 0]] = 1
        is_mixed = totals_below(tree.parent, changes) > 0
        of_nodes = np.where(is_mixed[:, None], neutral, of_classes[line[layout.start]])
        own = line[layout.start]
        clades = np.flatnonzero(~is_mixed & (layout.size == np.bincount(codes)[own]))
        is_cut = len(clades) == len(classes) > 1
        clades = clades[np.argsort(own[clades])] if is_cut else clades[:0]
        return cls(classes, codes, of_classes, of_nodes, clades)

    def explain(self, ax: Axes, side: str) -> None:
        """Add a legend outside the axes, on their "left" or "right", if it would be of use."""
        if not 1 < len(self.classes) <= LONGEST_LEGEND:
            return
        # Labels are set afterwards, as matplotlib may drop those that start with an underscore.
        handles = [Patch(color=colour, label=" ") for colour in self.of_classes]
        corner, x = ("upper right", 0) if side == "left" else ("upper left", 1)
        place: dict[str, Any] = {"loc": corner, "bbox_to_anchor": (x, 1)}
        legend = ax.legend(handles=handles, fontsize="small", frameon=False, **place)
        for text, label in zip(legend.get_texts(), self.classes, strict=True):
            text.set(text=str(label), **LITERAL)


def distinct_colours(n: int) -> Array:
    """Return the style's cycle if it is long enough, or else colours that are all different."""
    if n <= len(plt.rcParams["axes.prop_cycle"].by_key().get("color", ())):
        return to_rgba_array([f"C{k}" for k in range(n)])
    k = np.arange(n)
    hue = (0.57 + k * (3 - 5**0.5) / 2) % 1  # the golden angle keeps successive hues far apart
    shades = np.array([[0.85, 0.7], [0.5, 0.95], [0.9, 0.45]])
    return to_rgba_array(hsv_to_rgb(np.c_[hue, shades[k % 3]]))


def check_tree(tree: object) -> None:
    if not isinstance(tree, Tree):
        raise TypeError(
            f"tree must be a Tree, such as a fitted estimator's tree_, got {type(tree).__name__}."
        )


def check_model(model: object, kind: type, name: str) -> None:
    if not isinstance(model, kind):
        raise TypeError(f"model must be {name}, got {type(model).__name__}.")


def axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    if ax is None:
        return plt.subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes or None, got {type(ax).__name__}.")
    return ax
