"""Judge text columns again as batches come, since a few cells may all differ by chance."""

from dataclasses import replace

import numpy as np

from .._jit import Array
from .._rows.coincidence import PUBLIC_ROWS
from .._rows.subjects import MEMORISED, Records
from .._table import text
from .._table.clock import as_time
from .._table.reading import Column
from .._table.roles import PERSONAL_CELLS, warn_of_identifiers
from .._table.selection import Declared
from .cells import Cells
from .columns import Columns
from .ignored import Empty, Ignored, set_aside
from .kind import Kind
from .levels import Category
from .numbers import Number
from .recurrence import proportion_with, tallied

# Of a category's values. Less would take it back sooner, and some identifiers with stray repeats.
RECURRING = 0.4


def reconsidered(
    columns: Columns, cells: Cells, weights: Array, batch: list[Column], declared: Declared
) -> tuple[Columns, Array]:
    """Return the columns after a batch, whose rows end the cells, and mark those taken back.

    Such a column is `Empty`, as the earlier rows' cells were not kept.
    """
    is_taken_back = np.zeros(len(batch), bool)
    if not declared.finds_identifiers:
        return columns, is_taken_back
    kinds, found, n_earlier = [], [], len(cells) - len(batch[0].values)
    for kind in columns.kinds:
        j = int(np.min(kind.feature))
        later = batch[j]._replace(values=np.where(weights[n_earlier:] > 0, batch[j].values, np.nan))
        if isinstance(kind, Ignored) and kind.n_judged and not later.fault:
            kind = _with_batch(kind, later.as_levels(), columns, cells, weights)
            is_taken_back[j] = isinstance(kind, Empty)
        elif type(kind) is Category and not declared.categorical[j]:
            kind = _unless_unique(kind, cells.values[:n_earlier, j], later)
            found += [columns.labels[j]] * isinstance(kind, Ignored)
        kinds.append(kind)
    warn_of_identifiers(found)
    return Columns(kinds, columns.labels), is_taken_back


def _unless_unique(kind: Category, earlier: Array, later: Column) -> Kind:
    """Set a category aside if it had too few cells to be judged, and now looks an identifier."""
    # In a longer table, those may be the first cells of a column that was just taken back.
    is_judged = np.count_nonzero(earlier >= 0) > 2 or len(earlier) > text.FEW_LEVELS
    if is_judged or not isinstance(kind.levels[0], str):
        return kind
    column = Column(later.label, "text", earlier, kind.levels).followed_by(later)
    is_other = text.spells_numbers(column) or as_time(kind.levels[0]) is not None
    return (
        kind if is_other or not text.is_unique(column.counts()) else set_aside(kind.feature, column)
    )


def _with_batch(
    kind: Ignored, later: Column, columns: Columns, cells: Cells, weights: Array
) -> Ignored:
    """Tally a suspected identifier's batch, and take it back if it now looks like a category."""
    if not later.seen_levels():
        return kind
    if text.holds_emails(later):
        return replace(kind, n_judged=0, registers=[])
    kind = replace(kind, registers=tallied(kind.registers, later.levels or (), later.counts()))
    if proportion_with(2, kind.registers, kind.n_judged) <= RECURRING:
        return kind

    # A customer's number recurs too. As in a fit, the other cells tell it from a town.
    is_number = np.array([isinstance(each, Number) for each in columns.kind_of_features()])
    records = Records(cells.values[weights > 0], is_number, np.ones(np.count_nonzero(weights)))
    values = np.r_[np.full(len(cells) - len(later.values), np.nan), later.values][weights > 0]
    own = [kind.subject_features, records.subject_features(values).tolist()]
    keys = [key.features for key in records.keys(own) if key.repeated > MEMORISED]
    if proportion_with(PUBLIC_ROWS, kind.registers, kind.n_judged) >= 1 - text.MOST:
        keys = [k for k in keys if max(np.isin(k, each).sum() for each in own) >= PERSONAL_CELLS]
    return kind if keys else Empty(kind.feature)
