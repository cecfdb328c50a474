"""Take one chain from its start to its kept trees, by sampling or by greedy EM."""

from collections.abc import Iterator

import numpy as np

from .._columns.warp import Warp
from .._jit import Array
from .._parallel import Monitor
from .._posterior.posterior import Draw, typical_noise
from .._sizes import ENOUGH_ROWS
from .chain import Chain
from .draw import draws_on_one_tree, take_draw
from .model import Model
from .problem import Observations
from .resuming import Kept, resume_chain
from .schedule import Schedule
from .start import Start, find_neighbours, grow, start_chain
from .sweep import sweep, update_covariance
from .warping import WarpSearch

TRACED = ("log_joint", "theta", "alpha", "c", "noise")
# In sweeps. Either step costs about as much as a sweep, and gains little when taken more often.
WARP_EVERY, NEIGHBOURS_EVERY = 3, 10
MAX_WARP_CELLS = 200_000  # beyond this the warps stay as a smaller sample left them
EM_TOLERANCE = 1e-3  # in nats a row


class Run:
    """One chain."""

    def __init__(
        self,
        model: Model,
        table: Observations,
        start: Start | Kept,
        earlier: Array,
        n_first_rows: int,
        is_probe: Array,
        rng: np.random.Generator,
        monitor: Monitor,
    ) -> None:
        """Start on so many rows, or resume at a kept draw after the `earlier` trace.

        The probes are the last rows to arrive.
        """
        self.table, self.earlier, self.monitor = table, earlier, monitor
        order = rng.permutation(len(table.levels))
        self.arrivals = order[is_probe[order].argsort(kind="stable")]
        self.n_unprobed = np.count_nonzero(~is_probe)
        self.search = None
        if model.learns_warp:
            some = table.intervals.take(self.arrivals[:ENOUGH_ROWS])
            spanned = some.points(rng.random((len(some.lower), 1)))[:, model.warped]
            self.search = WarpSearch(spanned, model.power_warps_only)
        if isinstance(start, Kept):
            self.chain = self._resumed(model, start, rng)
        else:
            self.chain = self._started(model, start, n_first_rows, rng)
        self.trace: list[tuple[float, ...]] = []  # TRACED, for each iteration on all but the probes
        self.n_sweeps = 2 * isinstance(start, Kept)  # in all the stages
        self.adapts = self.converged = True

    def _started(self, model: Model, start: Start, n_rows: int, rng: np.random.Generator) -> Chain:
        table, check_cancelled = self.table, self.monitor.check_cancelled
        rows = self.arrivals[:n_rows]
        warp = Warp.straight(len(model.warped), model.tail_limit)
        if self.search and start is Start.SHARP:
            star = model._replace(hyperprior=model.hyperprior._replace(alpha=1.0), frequencies=())
            numbers = table._replace(levels=table.levels[:, :0])
            warp = self.search.sketch(
                start_chain(star, numbers, rows, start, warp, rng, check_cancelled)
            )
        return start_chain(model, table, rows, start, warp, rng, check_cancelled)

    def _resumed(self, model: Model, kept: Kept, rng: np.random.Generator) -> Chain:
        chain = resume_chain(model, self.table, kept, rng, self.monitor.check_cancelled)
        if self.search:
            self.search.adopt(chain.warp)
        return chain

    def fix(self, warp: Warp, frequencies: tuple[Array, ...]) -> None:
        """Take a warp and stationary frequencies for good."""
        chain, self.adapts = self.chain, False
        chain.set_warp(warp, chain.unwarped())
        chain.set_frequencies(frequencies)
        update_covariance(chain, chain.posterior())

    def draws(self, schedule: Schedule) -> Iterator[Draw]:
        """Do one round's work, yielding each tree to keep."""
        for n_rows, n_sweeps in schedule.stages:
            if n_rows > len(self.chain.rows):
                grow(self.chain, self.table, self.arrivals[len(self.chain.rows) : n_rows])
                self.monitor.check_cancelled()
            self._burn_in(n_sweeps)
        yield from (
            self._search_map(schedule.n_map_steps)
            if schedule.n_map_steps
            else self._sample(schedule)
        )

    def _iterate(self) -> None:
        chain = self.chain
        log_joint = sweep(chain)
        self.n_sweeps += 1
        if len(chain.rows) >= self.n_unprobed:
            log_joint *= len(self.arrivals) / len(chain.rows)  # or it would jump as the probes come
            noise = typical_noise(chain.scalars.log_noise, chain.noise_offsets)
            self.trace.append((log_joint, *chain.model.hyperprior.parameters(chain.scalars), noise))
        self.monitor.advance(len(chain.rows))

    def _burn_in(self, n_sweeps: int) -> None:
        """Sweep, and adapt the warps, frequencies and neighbours, which later stay fixed."""
        chain = self.chain
        for iteration in range(1, n_sweeps + 1):
            self._iterate()
            if chain.frequencies and self.adapts:
                chain.adapt_frequencies()
            is_due = self.n_sweeps % WARP_EVERY == 0 and chain.leaves.size <= MAX_WARP_CELLS
            if self.search and self.adapts and is_due:
                self.search.step(chain)
            # Lists are stale soon after the start, which had no Sigma, and then only slowly.
            if self.n_sweeps == 2 or (iteration > 2 and iteration % NEIGHBOURS_EVERY == 2):
                find_neighbours(chain)

    def _sample(self, schedule: Schedule) -> Iterator[Draw]:
        for spacing in schedule.kept:
            for _ in range(spacing):
                self._iterate()
            yield take_draw(self.chain)

    def _search_map(self, n_map_steps: int) -> Iterator[Draw]:
        """Run greedy EM. Latent cells hold still, and are then redrawn on the best tree."""
        chain = self.chain
        chain.greedy = True
        update_covariance(chain, chain.posterior())
        self.trace.clear()
        self.converged = False
        while not self.converged and len(self.trace) < n_map_steps:
            self._iterate()
            gain = self.trace[-1][0] - self.trace[-3][0] if len(self.trace) > 2 else np.inf
            self.converged = gain < 2 * EM_TOLERANCE * len(chain.rows)
        yield from draws_on_one_tree(chain)
