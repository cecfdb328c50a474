"""Resolve the parameters that declare some columns to be of a kind."""

from typing import Any, NamedTuple

import numpy as np

from .._jit import Array


class Declared(NamedTuple):
    """What the user said of the columns, as one boolean a column."""

    binary: Array
    categorical: Array
    ordinal: Array
    ignored: Array
    text_is_categorical: bool
    finds_identifiers: bool
    allows_empty: bool = False
    straightens: bool = False  # whether a skewed column takes a logarithm even without a warp
    expects_batches: bool = False  # which can take back a column that was set aside by chance
    identifiers: dict[int, Any] | None = None  # the kind that earlier batches gave each

    @classmethod
    def of(
        cls, X: Any, labels: list[Any], binary: Any, categorical: Any, ordinal: Any, ignored: Any
    ) -> "Declared":
        """Read the four `*_features` parameters."""
        from_dtype = isinstance(categorical, str) and categorical == "from_dtype"
        is_auto = isinstance(ignored, str) and ignored == "auto"
        masks = [
            _mask("binary_features", binary, X, labels),
            _mask("categorical_features", None if from_dtype else categorical, X, labels),
            _mask("ordinal_features", ordinal, X, labels),
        ]
        if (is_twice := np.sum(masks, axis=0) > 1).any():
            raise ValueError(
                f"Column {labels[is_twice.argmax()]!r} is in more than one of binary_features, "
                "categorical_features and ordinal_features."
            )
        is_ignored = _mask("ignored_features", None if is_auto else ignored, X, labels)
        return cls(masks[0], masks[1], masks[2], is_ignored, from_dtype, is_auto)

    def with_column(self, is_categorical: bool) -> "Declared":
        """Return these, and the declaration of one more column."""
        return self._replace(
            binary=np.append(self.binary, False),
            categorical=np.append(self.categorical, is_categorical),
            ordinal=np.append(self.ordinal, False),
            ignored=np.append(self.ignored, False),
        )


def _mask(parameter: str, selection: Any, X: Any, labels: list[Any]) -> Array:
    n_columns = len(labels)
    mask = np.zeros(n_columns, dtype=bool)
    if isinstance(selection, str) and selection == "all":
        return ~mask
    selection = selection(X) if callable(selection) else selection
    chosen = np.asarray([] if selection is None else selection)
    if chosen.ndim == 1 and all(isinstance(name, str) for name in chosen):
        position = {label: j for j, label in enumerate(labels)}
        if unknown := [str(name) for name in chosen if name not in position]:
            raise ValueError(f"{parameter} names {unknown}, but X has no such column names.")
        mask[[position[name] for name in chosen]] = True
    elif (chosen.dtype == bool and chosen.shape == mask.shape) or (
        chosen.dtype.kind in "iu"
        and chosen.ndim == 1
        and -n_columns <= chosen.min() <= chosen.max() < n_columns
    ):
        mask[chosen] = True
    else:
        raise ValueError(
            f"{parameter} must be None, 'all', a list of column names, a list of indices below "
            f"{n_columns}, a mask of {n_columns} booleans or a callable that returns one of "
            f"those, got {selection!r}."
        )
    return mask
