"""One error for all the columns that cannot be read, and warnings about the others."""

import inspect
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class ColumnError(ValueError, TypeError):
    """A line for each column that cannot be read. scikit-learn expects both of its bases."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called the package. Python 3.12 has `skip_file_prefixes` for this."""
    frames = traceback.walk_stack(inspect.currentframe())
    is_ours = [
        frame.f_globals.get("__name__", "").startswith("sklearn_pydt.") for frame, _ in frames
    ]
    warnings.warn(message, category, stacklevel=1 + is_ours.index(False))


class Complaints(list[str]):
    """What is wrong with the columns so far."""

    @contextmanager
    def noted(self) -> Iterator[None]:
        """Note a column's refusal, and go on after the block."""
        try:
            yield
        except ColumnError as error:
            self.append(str(error))

    def check(self) -> None:
        """Raise them all as one error."""
        if self:
            raise ColumnError("\n".join(self))
