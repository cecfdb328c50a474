"""Fit the views of a table, and keep them if rows that are left out gain by them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._inference.model import Model
from .._inference.pooling import posterior_of, select
from .._inference.problem import Problem
from .._inference.resuming import Kept
from .._inference.rounds import Plan, Rounds
from .._inference.schedule import Effort, Schedule, plan
from .._inference.updating import with_new_rows
from .._jit import Array
from .._parallel import progress_bar
from .._posterior.posterior import Posterior
from .._views.search import Layout, layout_of
from .._views.views import Views, features_of
from .judging import Probes
from .stopping import MOST_PROBES, run_as_planned

MOST_COORDINATES = 200  # the search and the judging cost their square
# These trade time against the held-out score; ``run.py networks`` shows both.
FEWEST_LEAVES = 1200  # with fewer, one tree is about as good
N_TRIED = 990  # leaves of the trial; no first stage has fewer
LENGTH = 0.3  # of a view's chains, over the joint tree's usual ones
LEAST_GAIN = 0.05  # in nats a row; any two runs of one model gain a little by being averaged


class Viewer(NamedTuple):
    """A table, and how its chains are to run."""

    problem: Problem
    model_of: Callable[[Problem], Model]
    effort: Effort
    rng: np.random.Generator
    n_jobs: int | None
    verbose: int

    def fitted(self, joint: Posterior) -> Views | None:
        """Choose views, try them against one tree on a sample, and if they gain run them on."""
        (n, n_coordinates), rows = self.problem.shape, self.problem.leaves.row
        if n < FEWEST_LEAVES or n_coordinates > MOST_COORDINATES:
            return None
        if len(layout := layout_of(self.problem.columns, self.problem.cells[rows])) == 1:
            return None
        plans, is_out = self._plans(layout), joint.are_beyond(min(N_TRIED, n - MOST_PROBES))

        def rest(own: Schedule) -> Schedule:
            return own._replace(stages=own.stages[1:] or [(n, own.stages[0][1] // 2)])

        with progress_bar(self.verbose) as bar:
            one_tree = self._plans([(list(range(len(joint.columns.labels))), [])])
            [rival] = _tried(Rounds(one_tree, self.rng, self.n_jobs, bar), is_out)
            tried = _tried(rounds := Rounds(plans, self.rng, self.n_jobs, bar), is_out)
            probes = Probes.of(joint, Views(layout, tried, []), rival, are_in_trees=False)
            # The lead fades as one tree gains levels, and the rest of the run costs more.
            if probes.stacked([])[1] <= LEAST_GAIN * (1 + math.log(n / N_TRIED)):
                return None
            rounds.go_on(rest, may_go_on=False)
        return self._pooled(layout, rounds, joint)

    def resumed(self, views: Views, joint: Posterior) -> Views | None:
        """Run some views' chains on from their last draws."""
        plans = []
        for own, posterior in zip(self._plans(views.layout), views.posteriors, strict=True):
            chains = [(kept, np.empty(0)) for kept in Kept.last_of_chains(posterior)]
            plans.append(own._replace(resumed=chains))
        with progress_bar(self.verbose) as bar:
            run_as_planned(rounds := Rounds(plans, self.rng, self.n_jobs, bar))
        return self._pooled(views.layout, rounds, joint)

    def grown(self, views: Views) -> Views:
        """Bring the table's last rows into some views' trees."""
        problems = map(self.problem.subset, features_of(views.layout))
        posteriors = [
            with_new_rows(posterior, problem, self.model_of(problem), self.rng, self.n_jobs)
            for posterior, problem in zip(views.posteriors, problems, strict=True)
        ]
        return views._replace(posteriors=posteriors)

    def _plans(self, layout: Layout) -> list[Plan]:
        effort, plans = self.effort.shortened(LENGTH), []
        # By their own cells, views of numbers would get the fewest sweeps, and they gain the most.
        inexact = self.problem.inexact_proportion()
        for problem in map(self.problem.subset, features_of(layout)):
            schedules = plan(problem.shape, inexact, effort)
            plans.append(Plan(problem, self.model_of(problem), schedules))
        return plans

    def _pooled(self, layout: Layout, rounds: Rounds, joint: Posterior) -> Views | None:
        greedy, posteriors = self.effort.greedy, []
        for own, results in zip(rounds.plans, rounds.results, strict=True):
            kept = select(results, own.problem, greedy, score=lambda _: 0.0)
            posteriors.append(posterior_of(own.problem, [results[i] for i in kept], greedy))
        views = Views(layout, posteriors, [])
        probes = Probes.of(joint, views, joint, are_in_trees=True)
        weight, gain = probes.stacked(left := probes.cut_columns())
        return views._replace(left=left, weight=weight) if gain > LEAST_GAIN else None


def _tried(rounds: Rounds, is_out: Array) -> list[Posterior]:
    """Run the chains' first stages without some leaves, and return their last trees."""
    n = np.count_nonzero(~is_out)
    rounds.start(lambda own: Schedule.of(int(n), own.stages[0][1], 1), is_out, may_go_on=True)
    pairs = zip(rounds.plans, rounds.results, strict=True)
    return [
        posterior_of(own.problem.without(is_out), chains, greedy=False) for own, chains in pairs
    ]
