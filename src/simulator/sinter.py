"""A sampler for sinter, which also runs circuits with T gates and rotations.

    sinter.collect(..., decoders=["simulator"], custom_decoders={"simulator": Sampler()})

See docs/error-correction.md.
"""

import contextlib
import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simulator.api.result import packed_checks
from simulator.api.run import sample
from simulator.errors import InputError
from simulator.frontends import from_stim
from simulator.frontends.extras import needing

with needing("stim"):
    import sinter
    import stim

    from simulator.frontends.stim import nearest_clifford
    from simulator.frontends.stim.reader import OBJECT_NAME, read_object
    from simulator.frontends.stim.validation import validated_sizes

__all__ = ["Sampler", "twirled"]

# Sinter can stop or report only between two calls, so each returns after about so long.
_SECONDS = 1.0
_GROWTH = 8
# Of the records of one batch.
_MOST_BITS = 1 << 29


def twirled(circuit: stim.Circuit) -> stim.Circuit:
    """Replace each extended gate by the nearest Clifford gate and the Pauli twirl of the rest.

    Stim can sample the result, and find its detector error model.
    """
    statements = read_object(circuit)
    validated_sizes(statements, OBJECT_NAME)
    return nearest_clifford.twirled(statements)


@dataclass(frozen=True)
class Sampler(sinter.Sampler):
    """Samples a task's circuit with `simulator.sample`, and decodes the shots.

    The decoder gets the task's detector error model. If that is only sinter's default, which takes
    no notice of extended gates, it gets the model of the `twirled` circuit.

    Attributes:
        decoder: The name of one that sinter has built in, or a `sinter.Decoder`.
        backend: As for `simulator.sample`, like `precision` and `representation`.
    """

    decoder: str | sinter.Decoder = "pymatching"
    backend: str = "auto"
    precision: str | None = None
    representation: str = "auto"

    def __post_init__(self) -> None:
        self._decoder()

    def compiled_sampler_for_task(self, task: sinter.Task) -> sinter.CompiledSampler:
        circuit = (
            stim.Circuit.from_file(task.circuit_path) if task.circuit is None else task.circuit
        )
        model = _error_model(circuit, task.detector_error_model)
        try:
            decoder = self._decoder().compile_decoder_for_dem(dem=model)
        except NotImplementedError:
            raise InputError(
                f"the decoder {self.decoder!r} works only on files. Choose one that has "
                "compile_decoder_for_dem."
            ) from None
        return _CompiledSampler(self, task, circuit, decoder)

    def _decoder(self) -> sinter.Decoder:
        if not isinstance(self.decoder, str):
            return self.decoder
        if self.decoder not in sinter.BUILT_IN_DECODERS:
            names = ", ".join(sinter.BUILT_IN_DECODERS)
            raise InputError(f"sinter has no decoder {self.decoder!r}. Choose from {names}.")
        return sinter.BUILT_IN_DECODERS[self.decoder]


class _CompiledSampler(sinter.CompiledSampler):
    def __init__(
        self,
        sampler: Sampler,
        task: sinter.Task,
        circuit: stim.Circuit,
        decoder: sinter.CompiledDecoder,
    ) -> None:
        self._sampler, self._decoder = sampler, decoder
        # Plans are cached by this object.
        self._circuit = from_stim(circuit)
        self._detectors, self._observables = circuit.num_detectors, circuit.num_observables
        self._postselect: list[int] = []
        if (mask := task.postselection_mask) is not None:
            bits = np.unpackbits(mask, count=self._detectors, bitorder="little")
            self._postselect = np.flatnonzero(bits).tolist()
        self._postselected_observables = task.postselected_observables_mask
        self._batch, self._most = 1, _MOST_BITS // max(64, circuit.num_measurements)

    def handles_throttling(self) -> bool:
        """Sinter's own throttle stops at 1,024 shots a call, which are too few to fill a GPU."""
        return True

    def sample(self, suggested_shots: int) -> sinter.AnonTaskStats:
        """Take batches of growing size, until there are so many shots or the time is up."""
        total = sinter.AnonTaskStats()
        while total.shots < max(1, suggested_shots) and total.seconds < _SECONDS:
            stats = self._take(max(1, min(self._batch, suggested_shots - total.shots)))
            if stats.shots == self._batch and stats.seconds < _SECONDS / 2:
                self._batch = min(self._most, _GROWTH * self._batch)
            total += stats
        return total

    def _take(self, shots: int) -> sinter.AnonTaskStats:
        started, sampler = time.monotonic(), self._sampler
        result = sample(
            self._circuit,
            shots=shots,
            postselect=self._postselect,
            backend=sampler.backend,
            precision=sampler.precision,
            representation=sampler.representation,
            progress=False,
        )
        detectors, observables = packed_checks(result)
        mistakes = self._mistakes(
            _as_bytes(detectors, self._detectors), _as_bytes(observables, self._observables)
        )
        return sinter.AnonTaskStats(
            shots=shots,
            errors=int(mistakes.any(axis=1).sum()),
            discards=shots - len(mistakes),
            seconds=time.monotonic() - started,
        )

    def _mistakes(
        self, detectors: NDArray[np.uint8], flips: NDArray[np.uint8]
    ) -> NDArray[np.uint8]:
        """Decode, and return the mispredicted observables of each shot that is not discarded."""
        if not len(flips):
            return flips
        guesses = self._decoder.decode_shots_bit_packed(bit_packed_detection_event_data=detectors)
        mistakes: NDArray[np.uint8] = guesses[:, : flips.shape[1]] ^ flips
        # A decoder discards a shot by a further byte that is not 0.
        discarded = guesses[:, flips.shape[1] :].any(axis=1)
        if self._postselected_observables is not None:
            discarded |= (mistakes & self._postselected_observables).any(axis=1)
        return mistakes.compress(~discarded, axis=0)


def _as_bytes(words: NDArray[np.uint64], bits: int) -> NDArray[np.uint8]:
    return np.ascontiguousarray(words.view(np.uint8)[:, : -(-bits // 8)])


def _error_model(
    circuit: stim.Circuit, given: stim.DetectorErrorModel | None
) -> stim.DetectorErrorModel:
    """Choose the decoder's model. Sinter has filled in its default before a sampler sees a task."""
    if given is not None:
        if nearest_clifford.is_clifford(read_object(circuit)):
            return given
        try:
            if given != _default_model(circuit):
                return given
        except ValueError:
            return given
    try:
        return _default_model(twirled(circuit))
    except ValueError as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(
            f"the Pauli-twirled circuit has no detector error model: {reason}. Give the task one."
        ) from None


def _default_model(circuit: stim.Circuit) -> stim.DetectorErrorModel:
    with contextlib.suppress(ValueError):
        return circuit.detector_error_model(decompose_errors=True, approximate_disjoint_errors=True)
    return circuit.detector_error_model(approximate_disjoint_errors=True)
