"""Hand columns of values back as a frame like the user's."""

import pickle
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._jit import Array
from .columns import Columns
from .levels import Binary, Category
from .reading import as_arrow_series, as_eager_frame


def saved_template(X: Any) -> bytes | None:
    """Return a frame without its rows, pickled apart so that a model opens without its library."""
    frame = as_eager_frame(X)
    if frame is None:
        return None
    if frame.implementation.is_pandas():
        frame = nw.maybe_reset_index(frame[:0])
    # A slice of an Arrow table would carry its parent's memory along.
    return pickle.dumps(frame[np.array([], dtype=np.intp)].to_native())


def load_template(saved: bytes | None) -> nw.DataFrame | None:
    """Undo `saved_template`."""
    return None if saved is None else nw.from_native(pickle.loads(saved))


def template_like(frame: nw.DataFrame, training: nw.DataFrame | None) -> nw.DataFrame:
    """Return a template with a frame's own dtypes. A blank column takes the training one."""
    if training is not None and training.implementation != frame.implementation:
        training = None
    columns = {}
    for j, series in enumerate(frame.iter_columns()):
        columns[series.name] = nw.maybe_reset_index(series[:0])
        if training is not None and series.null_count() == len(series):
            columns[series.name] = training[:, j]
    return nw.from_dict(columns)


def holds_whole_numbers(template: nw.DataFrame | None, columns: Columns) -> Array:
    """Mark the columns whose dtype has no room for a fraction or a probability."""
    if template is None:
        return np.zeros(len(columns.labels), dtype=bool)
    pairs = zip(columns.kind_of_features(), template.schema.dtypes(), strict=True)
    return np.array(
        [not d.is_float() if isinstance(kind, Category) else d.is_integer() for kind, d in pairs]
    )


def as_frame(
    values: list[Array],
    columns: Columns,
    template: nw.DataFrame | None,
    source: Any = None,
    library: Any = "pandas",
) -> Any:
    """Return a frame with the template's library and dtypes, or else one of `library`.

    `source` is the table that the rows came from. They keep its index, and its exact seen numbers.
    """
    if template is None:
        labels = columns.labels if library == "pandas" else map(str, columns.labels)
        lists = [cells.tolist() if cells.dtype == object else cells for cells in values]
        frame = nw.from_dict(dict(zip(labels, lists, strict=True)), backend=library)
    else:
        series = {}
        kinds = columns.kind_of_features()
        for cells, kind, like in zip(values, kinds, template.iter_columns(), strict=True):
            is_boolean = isinstance(kind, Binary) and kind.levels[1] is True
            is_boolean &= not like.dtype.is_numeric()
            series[like.name] = _series(cells.astype(bool) if is_boolean else cells, like)
        frame = nw.from_dict(series)
    original = as_eager_frame(source)
    if original is None or original.implementation != frame.implementation:
        return frame.to_native()

    kept = {}
    for new, old in zip(frame.iter_columns(), original.iter_columns(), strict=True):
        # Large integers, decimals and other objects do not survive float64.
        is_exact = new.dtype == old.dtype and (old.dtype.is_integer() or old.dtype == nw.Decimal)
        is_exact |= old.dtype == nw.Object and new.to_native().dtype == object
        kept[new.name] = new.zip_with(old.is_null(), old) if is_exact else new
    result = nw.from_dict(kept).to_native()
    return result.set_axis(source.index) if frame.implementation.is_pandas() else result


def _series(values: Array, like: Any) -> nw.Series:
    """Return values in the dtype of `like`, or in a wider one where that cannot hold them."""
    dtype, library, native = like.dtype, like.implementation, like.to_native()
    module = library.to_native_namespace()
    is_whole = values.dtype == float and bool((values == np.floor(values)).all())
    is_narrow = (dtype.is_integer() and not is_whole) or (
        dtype.is_numeric() and values.dtype == object
    )
    if is_narrow or (dtype == nw.Unknown and not library.is_pandas()):
        return nw.new_series(str(like.name), values.tolist(), backend=library)

    cells = values.tolist()
    if dtype.is_integer():
        limits = np.iinfo(str(dtype).lower())
        cells = [min(max(int(x), limits.min), limits.max) for x in cells]
    elif isinstance(dtype, nw.Decimal):
        cells = [Decimal(f"{x:.{dtype.scale}f}") for x in cells]
    elif dtype == nw.Boolean:
        cells = [bool(x) for x in cells]
    elif is_whole and not dtype.is_float():
        cells = [int(x) for x in cells]

    if library.is_pyarrow():
        built = _arrow_column(cells, like, module)
    elif library.is_polars():
        is_new = dtype == nw.Enum and not set(cells) <= set(like.cat.get_categories())
        built = module.Series(cells, strict=False).cast(module.String if is_new else native.dtype)
    elif isinstance(native.dtype, module.CategoricalDtype):
        known = {level: level for level in native.cat.categories.tolist()}  # 1 finds True
        cells = [known.get(cell, cell) for cell in cells]
        new = [cell for cell in dict.fromkeys(cells) if cell not in known]
        built = module.Series(
            cells, dtype=(native.cat.add_categories(new) if new else native).dtype
        )
    elif dtype == nw.Categorical:
        column = _series(values, as_arrow_series(like)).to_native()
        built = module.Series(module.arrays.ArrowExtensionArray(column))
    else:
        built = module.Series(cells).astype(native.dtype)
    return nw.from_native(built, series_only=True)


def _arrow_column(cells: list[Any], like: nw.Series, arrow: Any) -> Any:
    arrow_type = like.to_native().type
    if like.dtype != nw.Categorical:
        return arrow.chunked_array([arrow.array(cells).cast(arrow_type, safe=False)])
    levels = list(dict.fromkeys([*like.cat.get_categories(), *cells]))
    code = {level: i for i, level in enumerate(levels)}
    indices = arrow.array([code[cell] for cell in cells], arrow_type.index_type)
    dictionary = arrow.array(levels).cast(arrow_type.value_type)
    column = arrow.DictionaryArray.from_arrays(indices, dictionary, ordered=arrow_type.ordered)
    return arrow.chunked_array([column])
