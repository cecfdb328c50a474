"""A training frame without its rows, which remembers the library and the dtypes."""

import io
import pickle
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._jit import Array
from .reading import Column, as_eager_frame, is_number, is_record_batch
from .writing import AS_BATCH, integer_limits, series_like

_TICKS = (None, "s", "ms", "us", "ns")  # of a dtype of times, from coarse to fine


def saved_template(X: Any, is_ignored: Sequence[bool] | Array) -> bytes | None:
    """Return a frame without its rows, as bytes, so that a model opens without its library.

    It has no metadata, and an ignored column has no dtype that could list its values.
    """
    frame = as_eager_frame(X)
    if frame is None:
        return None
    library, columns = frame.implementation, {}
    for j, series in enumerate(frame.iter_columns()):
        dtype = series.dtype
        if is_ignored[j] and not (dtype.is_numeric() or dtype == nw.String):
            columns[series.name] = nw.new_series("", [], nw.String, backend=library)
        elif library.is_polars() and dtype == nw.Object:
            module = frame.__native_namespace__()
            columns[series.name] = nw.from_native(
                module.Series(dtype=module.Null), series_only=True
            )
        elif library.is_pyarrow():  # a slice would carry its parent's memory along
            own, module = series.to_native(), frame.__native_namespace__()
            empty = module.chunked_array([], own.type)
            empty = own.take(np.array([], np.intp)) if dtype == nw.Categorical else empty
            columns[series.name] = nw.from_native(empty, series_only=True)
        elif library.is_pandas():
            empty = frame.__native_namespace__().Series([], dtype=series.to_native().dtype)
            is_listed = dtype == nw.Categorical  # Arrow holds the levels in the column itself
            own = (
                frame[np.array([], np.intp), j]
                if is_listed
                else nw.from_native(empty, series_only=True)
            )
            columns[series.name] = nw.maybe_reset_index(own)
        else:
            columns[series.name] = frame[np.array([], np.intp), j]
    native = nw.from_dict(columns).to_native()
    if is_record_batch(X) or (library.is_pyarrow() and X.schema.metadata == AS_BATCH):
        native = native.replace_schema_metadata(AS_BATCH)
    # Pickles of polars do not last from one version to the next.
    return native.write_ipc(None).getvalue() if library.is_polars() else pickle.dumps(native)


def load_template(saved: bytes | None) -> nw.DataFrame | None:
    """Undo `saved_template`."""
    if saved and saved.startswith(b"ARROW"):
        polars = nw.Implementation.POLARS.to_native_namespace()
        return nw.from_native(polars.read_ipc(io.BytesIO(saved)))
    return None if saved is None else nw.from_native(pickle.loads(saved))


def widened_template(
    saved: bytes | None, X: Any, table: list[Column], is_ignored: Array, is_taken_back: Array
) -> bytes | None:
    """Return a saved template with room for a table, whose last rows are those of X.

    A column that is no longer ignored takes its dtype from X.
    """
    if (template := load_template(saved)) is None:
        return None
    batch = as_eager_frame(X)
    is_alike = batch is not None and batch.implementation == template.implementation
    changed = []
    for j, (like, column) in enumerate(zip(template.iter_columns(), table, strict=True)):
        own = nw.maybe_reset_index(batch[:0, j]) if batch is not None and is_alike else like
        if (widened := _widened(own if is_taken_back[j] else like, own, column)) is not like:
            changed.append(widened.alias(like.name))
    return saved_template(
        (template.with_columns(changed) if changed else template).to_native(), is_ignored
    )


def _widened(like: Any, own: Any, column: Column) -> nw.Series:
    """Return a template's column, or one of a dtype that holds more, such as the batch's `own`."""
    dtype, levels = like.dtype, column.levels or []
    if dtype in (nw.Categorical, nw.Enum) and column.dtype in ("category", "ordered"):
        if own.dtype == nw.Enum and list(own.cat.get_categories()) == levels:
            return own
        return series_like(levels, like)[:0]
    if dtype.is_integer() and all(map(is_number, levels)):
        seen = np.array(levels, float) if levels else column.values[~np.isnan(column.values)]
        least, most = map(float, integer_limits(dtype))
        if (seen % 1).any() or (seen != seen.clip(least, most)).any():
            return like.cast(nw.Float64 if (seen % 1).any() else nw.Int64)
    if dtype == nw.Boolean and any(level not in (0, 1) for level in levels):
        return own
    old, new = (_TICKS.index(getattr(each.dtype, "time_unit", None)) for each in (like, own))
    return own if dtype.is_temporal() and new > old else like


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
