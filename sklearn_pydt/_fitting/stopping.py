"""When the chains stop: once rows that are left out gain no more, or once the chains agree."""

import math

import numpy as np

from .._groups import spaced
from .._inference.pooling import posterior_of, traces_of
from .._inference.rounds import Rounds
from .._inference.schedule import Auto, Schedule
from .._jit import Array
from .._posterior.diagnostics import diagnose
from .._predictive.held_out import pruned_draws
from .._predictive.predictive import ROUGH_PARTICLES, Predictive

FEWEST_PROBES = 20  # with fewer, the test of a gain has no power
# These trade time against the held-out score; ``run.py effort`` shows what they leave to gain.
MOST_PROBES, PROBED_PROPORTION, PROBED_TREES = 400, 0.1, 4
LEAST_GAIN = 0.03  # in nats a row, for which a run is worth doubling
MOST_WORK = 2.5  # of a usual run, before the last round
LARGEST_GAIN = 5.0  # of one probe, either way, so that a stray row decides nothing

LEAST_ESS = 100  # of theta, alpha and c
GROWTH = 0.5  # of a run that has a target, from one check to the next
MOST_SWEEPS, MOST_MOVES = 20_000, 2 * 10**7  # of such a chain by default; a sweep moves each row


def run_as_planned(rounds: Rounds, may_go_on: bool = False) -> None:
    """Run the chains on all the rows for the planned length."""
    rounds.start(lambda planned: planned, np.zeros(rounds.problem.shape[0], bool), may_go_on)


def run_while_rising(rounds: Rounds) -> None:
    """Double the chains' length while that raises the score of probes, which are rows kept out.

    The probes then join, for a last round. Rows that are merely pruned from the trees would not
    do: the warps and the noise have fitted them, so they gain where new rows lose.
    """
    n, planned = rounds.problem.shape[0], rounds.plans[0].schedules[0]
    usual = planned.n_sweeps()
    n_probes = min(MOST_PROBES, int(PROBED_PROPORTION * n))
    if n_probes < FEWEST_PROBES or usual < 4:  # too few rows to judge by, or sweeps to divide
        return run_as_planned(rounds)
    is_probe = np.random.RandomState(0).permutation(n) < n_probes
    n_chains = sum(len(plan.schedules) for plan in rounds.plans)
    n_trees = min(math.ceil(PROBED_TREES / n_chains), usual // 4)

    first = Schedule.of(n - n_probes, usual // 4, n_trees)
    rounds.start(lambda own: first.after(own.stages[:-1]), is_probe, may_go_on=True)
    before, most_sweeps = None, usual + (MOST_WORK - 1) * planned.work() / n
    while 2 * rounds.n_sweeps <= most_sweeps:
        scores = _probe_scores(rounds, is_probe)
        if before is not None and not is_rising(before, scores):
            break
        before = scores
        rounds.go_on(lambda _: Schedule.of(n - n_probes, rounds.n_sweeps, n_trees), may_go_on=True)
    n_sweeps = max(math.ceil(usual / 2), rounds.n_sweeps // 4)
    return rounds.go_on(lambda own: Schedule.of(n, n_sweeps, len(own.kept)), may_go_on=False)


def is_rising(before: Array, after: Array) -> bool:
    """Return whether some rows' scores gained enough, by a one-sided test at the level 0.05."""
    gains = (after - before).clip(-LARGEST_GAIN, LARGEST_GAIN)
    return bool(gains.mean() > max(LEAST_GAIN, 1.645 * gains.std() / math.sqrt(len(gains))))


def _probe_scores(rounds: Rounds, is_probe: Array) -> Array:
    problem, chains = rounds.problem, [result for own in rounds.results for result in own]
    posterior = posterior_of(problem.without(is_probe), chains, greedy=False)
    per_draw = pruned_draws(posterior, spaced(posterior.n_draws, PROBED_TREES).tolist())
    predictive = Predictive(posterior.columns, per_draw, ROUGH_PARTICLES)
    return predictive.log_density(problem.cells[problem.leaves.row[is_probe]], rounds.n_jobs)


def run_to_target(rounds: Rounds, target: float, max_iter: int | Auto) -> str:
    """Run chains on one warp until they agree, and return what to warn of if they do not.

    The first further round is as long as all before it, so the second halves have that warp alone.
    """
    run_as_planned(rounds, may_go_on=True)
    n, n_sweeps = rounds.problem.shape[0], rounds.n_sweeps
    most_sweeps = min(MOST_SWEEPS, MOST_MOVES // n) if max_iter == "auto" else max_iter
    n_trees = len(rounds.plans[0].schedules[0].kept)

    def further(planned: Schedule) -> Schedule:
        return Schedule.of(n, n_sweeps, len(planned.kept))

    while True:
        # A last round must have room for the trees.
        if (n_sweeps := min(n_sweeps, most_sweeps - rounds.n_sweeps)) >= n_trees:
            rounds.go_on(further, may_go_on=True, on_one_warp=True)
        table = diagnose(traces_of(rounds.results), len(rounds.results))
        worst = np.nan_to_num(table["r_hat"]).argmax()
        r_hat, ess = table["r_hat"][worst], np.fmin.reduce(table["ess"][:-1])  # but for the noise
        reached = f"R-hat {r_hat:.3f} for {table['parameter'][worst]}"
        reached += f", {ess:.0f} effective draws" * (not np.isnan(ess))
        if rounds.bar is not None:
            rounds.bar.set_postfix_str(reached)
        if r_hat <= target and not ess < LEAST_ESS:
            return ""
        if rounds.n_sweeps + n_trees > most_sweeps:
            return (
                f"The chains stopped at {reached}. They need target_r_hat={target}, and "
                f"{LEAST_ESS} effective draws each of theta, alpha and c. Raise max_iter."
            )
        n_sweeps = max(n_trees, math.ceil(GROWTH * rounds.n_sweeps))
