"""Take one chain from its start to its kept trees, by sampling or by greedy EM."""

from collections.abc import Iterator

import numpy as np

from .._columns.warp import Warp
from .._parallel import Monitor
from .._posterior.posterior import Draw, typical_noise
from .._sizes import ENOUGH_ROWS
from .chain import Chain, Model, Observations
from .convergence import is_climbing
from .draw import draws_on_one_tree, take_draw
from .resuming import Kept, resume_chain
from .schedule import Schedule
from .start import Start, find_neighbours, grow, start_chain
from .sweep import sweep, update_covariance
from .warping import WarpSearch

TRACED = ("log_joint", "theta", "alpha", "c", "noise")
# In sweeps. Either step costs about as much as a sweep, and gains little when taken more often.
WARP_EVERY, NEIGHBOURS_EVERY = 3, 10
MAX_WARP_CELLS = 200_000  # beyond this the warps stay as a smaller sample left them
LEAST_TO_SETTLE = 6  # sweeps; before this, a chain is still close to where it started
EM_TOLERANCE = 1e-3  # in nats a row


class Run:
    """One restart."""

    def __init__(
        self,
        model: Model,
        table: Observations,
        start: Start | Kept,
        schedule: Schedule,
        rng: np.random.Generator,
        monitor: Monitor,
    ) -> None:
        self.table, self.schedule, self.monitor = table, schedule, monitor
        self.arrivals = rng.permutation(len(table.levels))
        self.search = None
        if model.learns_warp:
            some = table.intervals.take(self.arrivals[:ENOUGH_ROWS])
            spanned = some.points(rng.random((len(some.lower), 1)))[:, model.warped]
            self.search = WarpSearch(spanned, model.power_warps_only)
        if isinstance(start, Kept):
            self.chain = self._resumed(model, start, rng)
        else:
            self.chain = self._started(model, start, rng)
        self.trace: list[tuple[float, ...]] = []  # TRACED, for each iteration on all the rows
        self.n_sweeps = LEAST_TO_SETTLE * isinstance(start, Kept)  # in all the stages
        self.settled = True

    def _started(self, model: Model, start: Start, rng: np.random.Generator) -> Chain:
        table, check_cancelled = self.table, self.monitor.check_cancelled
        rows = self.arrivals[: self.schedule.stages[0][0]]
        warp = Warp.straight(len(model.warped), model.tail_limit)
        if self.search and start is Start.SHARP:
            star = model._replace(hyperprior=model.hyperprior._replace(alpha=1.0), shares=())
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

    def draws(self) -> Iterator[Draw]:
        """Do the work, yielding each tree to keep."""
        for n_rows, n_sweeps in self.schedule.stages:
            if n_rows > len(self.chain.rows):
                grow(self.chain, self.table, self.arrivals[len(self.chain.rows) : n_rows])
                self.monitor.check_cancelled()
            self.trace.clear()
            self._burn_in(n_sweeps)
        yield from self._climb() if self.schedule.n_climbs else self._sample()

    def _iterate(self) -> None:
        chain = self.chain
        log_joint = sweep(chain)
        self.n_sweeps += 1
        parameters = chain.model.hyperprior.parameters(chain.scalars)
        self.trace.append(
            (log_joint, *parameters, typical_noise(chain.scalars.log_noise, chain.noise_offsets))
        )
        self.monitor.advance(len(chain.rows))

    def _burn_in(self, n_sweeps: int) -> None:
        """Sweep, and adapt the warps, the shares and the neighbours, which later stay fixed."""
        chain = self.chain
        for iteration in range(1, n_sweeps + 1):
            self._iterate()
            if chain.shares:
                chain.adapt_shares()
            is_due = self.n_sweeps % WARP_EVERY == 0 and chain.leaves.size <= MAX_WARP_CELLS
            if self.search and is_due:
                self.search.step(chain)
            # Lists are stale soon after the start, which had no Sigma, and then only slowly.
            if self.n_sweeps == 2 or (iteration > 2 and iteration % NEIGHBOURS_EVERY == 2):
                find_neighbours(chain)

    def _sample(self) -> Iterator[Draw]:
        for spacing in self.schedule.kept:
            for _ in range(spacing):
                self._iterate()
            yield take_draw(self.chain)
        # Latent values can go on tightening, which raises the log joint and changes no prediction.
        n_margins = 3 if self.chain.is_partly_latent else 1
        log_joint = np.array([entry[0] for entry in self.trace])
        is_unsettled = is_climbing(log_joint, self.table.shape, n_margins)
        self.settled = self.n_sweeps >= LEAST_TO_SETTLE and not is_unsettled

    def _climb(self) -> Iterator[Draw]:
        """Run greedy EM. Latent cells hold still, and are then redrawn on the best tree."""
        chain = self.chain
        chain.greedy = True
        update_covariance(chain, chain.posterior())
        self.trace.clear()
        self.settled = False
        while not self.settled and len(self.trace) < self.schedule.n_climbs:
            self._iterate()
            gain = self.trace[-1][0] - self.trace[-3][0] if len(self.trace) > 2 else np.inf
            self.settled = gain < 2 * EM_TOLERANCE * len(chain.rows)
        yield from draws_on_one_tree(chain)
