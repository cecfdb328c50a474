"""Count how often a column's values recur over batches, without keeping them.

This is a distinct-value sample on HyperLogLog's registers. A value's hash gives it a register and
a rank. A register counts the cells of the highest rank that it has met, which are those of one
value, chosen without regard to its frequency. No register refers to a row.
"""

import hashlib
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

N_REGISTERS = 64  # more would measure a proportion better, and say more of which values occurred
RANKS_A_BIT = 4  # likewise; with 4, a twelfth of the registers count two values as one

Registers = list[list[int]]  # a rank and a count for each


def tallied(registers: Registers, levels: Iterable[Any], counts: Iterable[float]) -> Registers:
    """Return the registers, which may be none yet, after so many more cells of some levels."""
    registers = [list(each) for each in registers or [[0, 0]] * N_REGISTERS]
    for level, count in zip(levels, counts, strict=True):
        if count:
            digest = hashlib.blake2b(str(level).encode(errors="replace"), digest_size=8).digest()
            rest, i = divmod(int.from_bytes(digest, "little"), N_REGISTERS)
            rank = int(RANKS_A_BIT * math.log2(2**64 / N_REGISTERS / (rest + 1)))
            if rank >= registers[i][0]:
                registers[i] = [rank, int(count) + registers[i][1] * (rank == registers[i][0])]
    return registers


def proportion_with(n_cells: int, registers: Registers, n_untallied: int) -> float:
    """Estimate the proportion of the distinct values that have at least so many cells.

    There are taken to be no fewer values than came before the tally.
    """
    counts = np.array(registers)[:, 1]
    n_values = max(int(np.count_nonzero(counts)), min(n_untallied, N_REGISTERS))
    return int(np.count_nonzero(counts >= n_cells)) / n_values
