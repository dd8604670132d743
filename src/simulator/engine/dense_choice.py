"""Choosing how each dense cone of a job runs, by the price of each method that could serve it.

A price counts amplitudes times gates, for one row of the job.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

from simulator.backends.base import PRECISIONS
from simulator.circuit.events import Apply, Collapse, Cursor, Evolve, Snapshot, Step
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.programs import DynamicProgram, StaticProgram
from simulator.engine.job import Job, Method
from simulator.engine.methods import ADJOINT_RUNS, Choice, Resources, device_of
from simulator.engine.paths.census import Survey, survey
from simulator.engine.paths.noise_segments import hazard_of, squared_rates_of
from simulator.engine.plans.counting import WorkCounter
from simulator.engine.plans.timing import Speeds
from simulator.engine.readout.base import ExactReadout, observed_by
from simulator.engine.readout.exact import FinalState
from simulator.engine.readout.sampled import Samples
from simulator.engine.rewrite.cones import Cone, light_cones
from simulator.engine.rewrite.reuse.ordering import least_width
from simulator.engine.rewrite.reuse.program import reusing
from simulator.engine.sampling import Exact, Sampling, Shots, Trajectories
from simulator.engine.shares import distinct_trajectories, least_seconds, share_count
from simulator.errors import InputError

# An entry of a density matrix costs as much as this many amplitudes, since its blocks are wider.
_DENSITY_COST = 4
# An exact value is preferred to its fallback up to this size, however few the trajectories.
_EXACT_AMPLITUDES = 1 << 10
# Paths that cost no more than this many paths' tables are cheaper to follow than to count.
_FREE_PATHS = 256
# So many stand for any number, as a loop may have.
_MANY_FORKS = 512
# Reuse has to be this much cheaper, since it cuts the gates into runs that fuse less well. A
# collapse costs as much as so many gates, and its Python as much as so many paths' tables.
_REUSE_MARGIN, _COLLAPSE_GATES, _COLLAPSE_PATHS = 2, 3, 1024
# It is not tried on a state that costs less than so many paths' tables.
_LEAST_REUSED_PATHS = 8
# The Python of a mid-circuit measurement, on any device.
_OUTCOME_SECONDS = 4e-4
# Work could never end if a row has more paths than this, or takes longer on one device.
_MOST_PATHS, _MOST_SECONDS = 2**32, 365 * 86400
# With no noise, trajectories are taken only if following every path would take longer than this.
_EXACT_SECONDS = 60
# One more path is no loss to a job if it takes less than this, or is one of so many.
_QUICK_PATH_SECONDS, _MANY_PATHS = 0.01, 50
# The Python that starts a batch, for each of its gates.
_GATE_SECONDS = 2e-6


def dense_choices(job: Job, resources: Resources) -> list[Choice]:
    """Cut a job into cones, and choose a dense method for each. Collective."""
    # Each qubit of a density matrix is two of its state.
    is_exact = isinstance(job.sampling, Exact) and not job.sampling.fallback
    power = 2 if job.program.noise_width and is_exact else 1

    def fits(bits: int) -> bool:
        return resources.fits(bits, Cone.whole(job).copies(job))

    cones = light_cones(job, resources.traits, power, fits)
    chosen = [choice for cone in cones for choice in _Pricing(job, cone, resources).cheapest()]
    return [_Pricing(job, own.cone, resources).with_shares(own) for own in chosen]


def most_seconds(job: Job, paths: float | None, resources: Resources) -> float:
    """Bound a dense row's time at no cost, for so many paths if it has any, or for all."""
    program, device = job.program, device_of(resources.traits)
    amplitudes = 2.0 ** min(len(program.touched), 256)
    fuses = not (program.may_branch or program.noise_width)
    gates = max(1, program.size + _COLLAPSE_GATES * program.outcomes)
    price = (1 if fuses else paths or amplitudes) * gates * (amplitudes + device.path_cost)
    return price / resources.speed(fuses) + _OUTCOME_SECONDS * program.outcomes / len(job.rows)


def seconds_of(job: Job, choice: Choice, resources: Resources) -> float:
    """Model the time of one row of a dense choice."""
    price = _Pricing(job, choice.cone, resources).price(choice)
    python = _OUTCOME_SECONDS * job.program.outcomes / len(job.rows)
    return price / resources.speed(not choice.may_branch) + python


def expected_trajectories(job: Job, choice: Choice) -> float:
    """Estimate how many a row runs, where equal ones in a share of its shots run once."""
    cone, shots = choice.cone, (choice.sampling.count or 1) // choice.shares
    cursor = cone.program.cursor(cone.parameters_in(job.rows.parameters[:1]))
    return choice.shares * distinct_trajectories(
        shots, *_error_rates(survey(cursor, choice.observed).steps)
    )


def _error_rates(steps: Sequence[Step]) -> tuple[float, float]:
    sequences = [step.operation for step in steps if isinstance(step, Apply)]
    return sum(map(hazard_of, sequences)), sum(map(squared_rates_of, sequences))


def planned_seconds(choice: Choice, resources: Resources) -> float:
    """Model a forward run of a static choice from its plan, which is kept for the run itself."""
    cone, traits, ranks = choice.cone, resources.traits, resources.ranks
    counter = WorkCounter(sorted(cone.held), ranks, None, traits, resources.precision, cone.widest)
    for gates in cast(StaticProgram, cone.program).operations:
        counter.run(cast(GateSequence, gates))
    shard_bytes = (
        PRECISIONS[resources.precision].itemsize
        * choice.amplitudes
        // choice.ranks_per_state(ranks)
    )
    seconds, _ = counter.traffic.seconds(shard_bytes, Speeds().of(traits))
    return seconds or math.inf


class _Pricing:
    """The methods for one cone, and their prices."""

    def __init__(self, job: Job, cone: Cone, resources: Resources) -> None:
        self._job, self._cone, self._resources = job, cone, resources
        self._qubits, self._is_noisy = len(cone.held), bool(cone.program.noise_width)
        self._device = device_of(resources.traits)

    def cheapest(self) -> list[Choice]:
        """Return the choice, or one for each readout. Raise if none would ever end."""
        sampling = self._job.sampling
        if isinstance(sampling, Shots):
            return self._for_shots(sampling)
        if not self._is_noisy:
            return [self._for_pure_paths(sampling)]
        if isinstance(sampling, Trajectories):
            return [self._trajectories(sampling, "they were asked for")]
        if (count := sampling.fallback) and not self._is_small_enough(count):
            return [self._trajectories(Trajectories(count), "a density matrix is too large")]
        exact = self._density(Exact(), "values under noise are to be exact")
        if (
            not exact.may_branch
            or self._count(exact, self._survey.live, self._most_paths(exact)) != math.inf
        ):
            return [exact]
        if count:
            return [self._trajectories(Trajectories(count), "too many outcomes stay in use")]
        raise self._endless(exact)

    def with_shares(self, choice: Choice) -> Choice:
        """Give a choice for this cone its time, and cut its shots if they take long."""
        count, program, speed = choice.sampling.count, self._cone.program, self._device.fused_speed
        if not choice.may_branch:
            return replace(choice, seconds=self._path_price(choice) / speed)
        least = least_seconds(self._resources.traits.on_gpu)
        gates = program.size + _COLLAPSE_GATES * program.outcomes
        bound = gates * (2.0 ** min(choice.bits, 512) + self._device.path_cost) / speed
        if not count or choice.method is Method.DENSITY_MATRIX or count * bound < least:
            return choice
        steps, path = self._survey.steps, self._path_price(choice) / speed
        rates = _error_rates(steps)

        def by_errors(shots: int) -> float:
            return _GATE_SECONDS * self._gates + path * distinct_trajectories(shots, *rates)

        def by_outcomes(shots: int) -> float:
            """Model them as if no outcome were certain."""
            return self._shots_price(steps, self._qubits, shots) / speed

        choice = replace(choice, seconds=by_errors(count))
        if not self._may_be_cut(choice):
            return choice
        shares = share_count(count, least, by_errors, *[by_outcomes] * program.may_branch)
        if program.may_branch and (more := share_count(count, least, by_outcomes)) > shares:
            is_cheap = path < _QUICK_PATH_SECONDS or choice.seconds > _MANY_PATHS * path
            is_wanted = is_cheap or self._resources.longest_step < math.inf
            if is_wanted and self._outcomes_differ(choice):
                shares = more
        return replace(choice, shares=shares, paths=count if shares > 1 else choice.paths)

    def _may_be_cut(self, choice: Choice) -> bool:
        """Tell whether the results of some shares add up to those of all shots together."""
        if self._job.initial and self._job.initial.is_single_use:
            return False
        readouts = self._cone.readouts.values()
        if isinstance(choice.sampling, Trajectories):
            return all(isinstance(own, ExactReadout) and not own.needs_one_path for own in readouts)
        return all(
            isinstance(own, Samples) or (type(own) is FinalState and not own.required)
            for own in readouts
        )

    def _outcomes_differ(self, choice: Choice) -> bool:
        """Tell from a trial path whether few shots will have the same outcomes."""
        entropy_of, count = self._resources.path_entropy, choice.sampling.count or 1
        if entropy_of is None or not self._fits(self._qubits):
            return False
        return entropy_of(self._job, choice) > math.log2(count) + 2

    def price(self, choice: Choice) -> float:
        """Price a choice for this cone, with all its paths and its gradient."""
        runs, count = 1.0, choice.sampling.count
        if gradient := self._job.gradient:
            symbols = len(gradient.columns(self._job.rows.parameters.shape[1]))
            runs += 2 * symbols if choice.by_shifts else ADJOINT_RUNS
        if not choice.may_branch:
            return runs * self._path_price(choice)
        if count and choice.method is not Method.DENSITY_MATRIX:
            return runs * self._shots_price(self._survey.steps, self._qubits, count)
        forks = self._survey.live if choice.method is Method.DENSITY_MATRIX else self._survey.forks
        return runs * self._path_price(choice) * 2.0 ** min(forks, _MANY_FORKS)

    def _is_small_enough(self, trajectories: int) -> bool:
        """Tell whether density matrices cost no more than about so many trajectories, and fit."""
        if (size := 1 << self._qubits) <= _EXACT_AMPLITUDES:
            return self._matrix_fits
        if not self._cone.program.may_branch:
            return size <= _DENSITY_COST * trajectories and self._matrix_fits
        path = self._survey
        return size << path.live <= _DENSITY_COST * trajectories and self._matrices_fit(path)

    def _for_pure_paths(self, sampling: Exact | Trajectories) -> Choice:
        """Follow every path of a program with no noise, or merge them in a density matrix."""
        dense = Choice(self._cone, Method.STATEVECTOR, Exact(), "its paths are few")
        if not self._cone.program.may_branch:
            return dense
        own, other = self._survey, survey(self._cursor(self._cone), dense.observed, flip=1)
        is_bounded = own.blocks == other.blocks < math.inf
        forks = min(max(own.forks, other.forks), _MANY_FORKS) if is_bounded else _MANY_FORKS
        enough = self._most_paths(dense)
        count = sampling.count
        if isinstance(sampling, Exact) and sampling.is_optional:
            count = sampling.fallback
        if count:
            patience = _EXACT_SECONDS * self._device.speed / self._path_price(dense)
            enough = min(enough, max(count, patience))
        mixed = self._density(Exact(), "that is cheaper than following every path")
        free = _FREE_PATHS * self._device.path_cost * self._gates
        matrices = self._path_price(mixed) * 2.0 ** min(own.live, 64)
        break_even = max(free, matrices) / self._path_price(dense)
        may_merge = (
            break_even < min(enough, 2.0**forks)
            and self._may_mix([*own.steps, *other.steps])
            and self._matrices_fit(own)
        )
        paths = self._count(dense, forks, break_even if may_merge else enough)
        if may_merge and paths in (None, math.inf):
            return mixed
        if paths != math.inf:
            return dense
        if count:
            return self._trajectories(Trajectories(count), "its paths are too many to follow")
        raise self._endless(dense)

    def _for_shots(self, shots: Shots) -> list[Choice]:
        cone, count = self._cone, shots.count
        choice = Choice(cone, Method.STATEVECTOR, shots, "there is no noise")
        only_samples = all(isinstance(own, Samples) for own in cone.readouts.values())
        if self._is_noisy:
            choice = Choice(cone, Method.TRAJECTORIES, shots, "each shot draws its errors", count)
            if only_samples and not cone.program.may_branch:
                mixed = self._density(shots, "that is cheaper than the shots' trajectories")
                runs = int(_runs(self._survey.steps, count))
                if self._path_price(mixed) < runs * self._path_price(choice) and self._matrix_fits:
                    choice = mixed
        if reusing_choices := self._with_reuse(choice):
            return reusing_choices
        if choice.method is Method.TRAJECTORIES:
            return [self._trajectories(shots, choice.reason)]
        return [choice]

    def _with_reuse(self, plain: Choice) -> list[Choice] | None:
        """Return a choice for each readout in which qubits take turns, if that is cheaper."""
        job, cone, count = self._job, self._cone, plain.sampling.count or 1
        samples = {n: own for n, own in cone.readouts.items() if isinstance(own, Samples)}
        if (
            len(samples) < len(cone.readouts)
            or 1 << self._qubits < _LEAST_REUSED_PATHS * self._device.path_cost
            or (job.initial and len(job.initial.held) == self._qubits)
            or (job.initial and job.initial.is_single_use)
        ):
            return None
        steps = self._survey.steps
        least = least_width(steps, cone.held)
        # The draws of separate runs would not go with one set of outcomes.
        is_reported = any(isinstance(own, Collapse) and own.decides_a_result for own in steps)
        if least >= self._qubits - 1 or (is_reported and len(samples) > 1):
            return None
        price = math.inf
        if plain.method is Method.DENSITY_MATRIX:
            price = self._path_price(plain)
        elif self._fits(self._qubits):
            price = self._shots_price(steps, self._qubits, count)
        if price < _REUSE_MARGIN * self._least_reuse_price(least, count):
            return None
        choices, total = [], 0.0
        # With no readout, the results are the outcomes of mid-circuit measurements.
        for number, readout in samples.items() or [(-1, Samples(()))]:
            alive = job.initial.held if job.initial else ()
            program, recorded = reusing(cone.program, readout, alive)
            narrow = Cone(
                program, {number: recorded} if samples else {}, frozenset(alive), 0, cone.columns
            )
            steps = survey(self._cursor(narrow), observed_by([recorded], plain.sampling)).steps
            held = narrow.held.union({0}, *(own.touched for own in steps))
            total += self._shots_price(steps, len(held), count)
            if len(held) >= self._qubits or _REUSE_MARGIN * total > price:
                return None
            narrow = replace(narrow, held=held, widest=program.widest)
            method = Method.TRAJECTORIES if self._is_noisy else Method.STATEVECTOR
            reason = f"only {len(held)} of its {self._qubits} qubits are alive at once"
            choices.append(Choice(narrow, method, plain.sampling, reason, count, reuses=True))
        return choices

    def _least_reuse_price(self, width: int, shots: int) -> float:
        """Price the best case, in which half of the gates run after all early measurements."""
        early = self._qubits - width
        paths = min(shots, 1 << early) if self._cone.program.gates else 1
        work = self._gates / 2 * paths * ((1 << width) + self._device.path_cost)
        return float(work) + early * _COLLAPSE_PATHS * self._device.path_cost / len(self._job.rows)

    def _shots_price(self, steps: Sequence[Step], qubits: int, shots: int) -> float:
        """Price some steps, through which paths multiply until each shot has its own."""
        price, branches, hazard = 0.0, 1.0, 0.0
        per_gate = 2.0 ** min(qubits, 512) + self._device.path_cost
        for step in steps:
            gates = _COLLAPSE_GATES
            if isinstance(step, Collapse):
                branches = min(2 * branches, shots)
                price += _COLLAPSE_PATHS * self._device.path_cost / len(self._job.rows)
            elif isinstance(step, Apply):
                gates, hazard = len(step.operation), hazard + hazard_of(step.operation)
            price += gates * per_gate * min(shots, branches - shots * math.expm1(-hazard))
        return price

    def _path_price(self, choice: Choice) -> float:
        """Price one path through the program."""
        amplitudes = 2.0 ** min(choice.bits, 512)
        if choice.method is Method.DENSITY_MATRIX:
            return self._gates * _DENSITY_COST * amplitudes
        return self._gates * (amplitudes + self._device.path_cost)

    def _most_paths(self, choice: Choice) -> float:
        seconds = max(self._path_price(choice), 1) / self._device.speed
        return min(_MOST_PATHS, max(1.0, _MOST_SECONDS / seconds))

    def _count(self, choice: Choice, forks: int, limit: float) -> float | None:
        """Bound the paths by their forks, or else take a census. Past a limit, they are infinite.

        With None, they cannot be counted.
        """
        job, count_paths = self._job, self._resources.count_paths
        if (bound := 2.0 ** min(forks, _MANY_FORKS)) <= limit:
            return bound
        if count_paths is None or (job.initial and job.initial.is_single_use):
            return None
        return count_paths(job, choice, limit)

    def _endless(self, choice: Choice) -> InputError:
        why = "too many of their outcomes stay in use for them to merge"
        if choice.method is Method.STATEVECTOR and not self._matrices_fit(self._survey):
            why = f"there is no room to merge them in density matrices of {self._qubits} qubits"
        return InputError(
            "an exact value would follow every path through the circuit's measurements and "
            f"resets, but there are more than {self._most_paths(choice):.1e}, which could never "
            f"end, and {why}. Ask for an estimate, with shots=N or trajectories=N, or in Qiskit "
            "with a precision above 0."
        )

    def _density(self, sampling: Sampling, reason: str) -> Choice:
        cone, program = self._cone, self._cone.program
        widest = max(
            program.widest, 2 * program.noise_width, *(r.widest for r in cone.readouts.values())
        )
        if isinstance(program, DynamicProgram):
            program = replace(program, cursor=program.forgetful or program.cursor)
        by_shifts = bool(self._job.gradient) and not self._matrix_fits
        cone = replace(cone, program=program, widest=widest)
        return Choice(cone, Method.DENSITY_MATRIX, sampling, reason, by_shifts=by_shifts)

    def _trajectories(self, sampling: Shots | Trajectories, reason: str) -> Choice:
        count, by_shifts = sampling.count, bool(self._job.gradient)
        choice = Choice(self._cone, Method.TRAJECTORIES, sampling, reason, count, by_shifts)
        # What does not fit is refused for its memory.
        if self._resources.count_paths and count > (most := self._most_paths(choice)):
            runs = _runs(self._survey.steps, count) if self._is_noisy else count
            if runs > most and self._fits(self._qubits):
                advice = ", or for exact values" * isinstance(sampling, Trajectories)
                raise InputError(
                    f"{count:,} noisy runs of {self._qubits} qubits could never end: about "
                    f"{runs:.1e} of them differ, and each is simulated. Ask for at most "
                    f"{most * count / runs:.1e}{advice}."
                )
        return choice

    def _may_mix(self, steps: Sequence[Step]) -> bool:
        """Tell whether a density matrix gives what the paths of pure states would."""
        readouts = [getattr(own, "readout", own) for own in self._cone.readouts.values()]
        return all(
            isinstance(own, ExactReadout) and not own.needs_one_path for own in readouts
        ) and all(own.operation.is_unitary for own in steps if isinstance(own, Apply | Evolve))

    def _matrices_fit(self, path: Survey) -> bool:
        """Tell whether there is room to merge: for each live outcome's matrices, a few times."""
        return self._fits(2 * self._qubits, 1 if path.blocks == 1 else 8 << min(path.live, 4))

    @cached_property
    def _matrix_fits(self) -> bool:
        return self._fits(2 * self._qubits)

    def _fits(self, bits: int, times: int = 1) -> bool:
        return self._resources.fits(bits, times * self._cone.copies(self._job))

    @cached_property
    def _gates(self) -> int:
        if not self._cone.program.may_branch:
            return max(1, self._cone.program.gates)
        steps = (own for own in self._survey.steps if not isinstance(own, Snapshot))
        return max(1, sum(len(own.operation) if isinstance(own, Apply) else 1 for own in steps))

    @cached_property
    def _survey(self) -> Survey:
        observed = observed_by(self._cone.readouts.values(), self._job.sampling)
        return survey(self._cursor(self._cone), observed)

    def _cursor(self, cone: Cone) -> Cursor:
        return cone.program.cursor(cone.parameters_in(self._job.rows.parameters[:1]))


def _runs(steps: Sequence[Step], shots: int) -> float:
    """Estimate how many times noisy gates run for so many shots, if equal draws share a path."""
    sequences = [step.operation for step in steps if isinstance(step, Apply)]
    rejects = any(one.neg_log_acceptance for own in sequences for one in own.channels)
    return (1 - shots * math.expm1(-sum(map(hazard_of, sequences)))) * (1 + rejects)
