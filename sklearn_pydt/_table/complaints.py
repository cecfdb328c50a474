"""One error for all the columns that cannot be read, and warnings about the others."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class ColumnError(ValueError, TypeError):
    """A line for each column that cannot be read. scikit-learn expects both of its bases."""


def warn(message: str) -> None:
    """Warn the caller of `fit`, about a column."""
    warnings.warn(message, UserWarning, stacklevel=8)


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
