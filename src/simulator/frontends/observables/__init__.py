"""From text, files and other libraries' operators to the engine's `Operator`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from simulator.errors import InputError
from simulator.frontends.files import read_content, text_of
from simulator.frontends.observables import libraries, text
from simulator.frontends.observables.numbering import NumberedOperator
from simulator.frontends.observables.openfermion_files import refuse_binary


def read_operator(source: Any) -> NumberedOperator:
    """Convert an operator, Hermitian or not. Its Pauli coefficients are real unless one is not."""
    if isinstance(source, str):
        text.refuse_lone_i(source, None)
    elif isinstance(source, os.PathLike):
        text.refuse_lone_i(lines := _read_file(source), file := os.fspath(source))
        return text.read_lines(lines, file)
    return _read(source, libraries.CONVERTERS)


def read_observable(source: Any) -> NumberedOperator:
    """Convert a Hermitian operator. PennyLane's wide matrix terms give their Hermitian part."""
    return libraries.hermitian(_read(source, libraries.OBSERVABLE_CONVERTERS))


def read_hamiltonian(source: Any) -> NumberedOperator:
    """Convert a Hermitian operator, and never put a term's Hermitian part in its place."""
    observable = read_observable(source)
    if not observable.operator.matrices:
        return observable
    exact = replace(observable.operator, matrices=read_operator(source).operator.matrices)
    # A product that is not Hermitian has become two halves.
    if len(exact.matrices) < len(observable.operator.matrices):
        raise InputError(
            "a Hamiltonian must be Hermitian, but one of its products of matrices is not. If their "
            "sum is, pass it as a simulator.Observable, which takes the Hermitian part of each."
        )
    return observable._replace(operator=exact)


def is_library_operator(source: Any) -> bool:
    return not _kinds_of(source).isdisjoint(libraries.CONVERTERS)


def _read_file(path: os.PathLike[str]) -> str:
    refuse_binary(content := read_content(path), os.fspath(path))
    return text_of(content, os.fspath(path))


def _kinds_of(source: Any) -> set[tuple[str, str]]:
    return {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(source).__mro__}


def _read(
    source: Any, converters: Mapping[tuple[str, str], libraries.Converter]
) -> NumberedOperator:
    """Convert any source. No library is imported unless the object is one of its own."""
    if isinstance(source, str):
        return text.read_sum(source)
    if isinstance(source, os.PathLike):
        return text.read_lines(_read_file(source), os.fspath(source))
    kinds = _kinds_of(source)
    for kind, convert in converters.items():
        if kind in kinds:
            return convert(source)
    raise InputError(
        'an operator is text such as "0.5*Z0 Z1 + X2", the Path of a file, a SparsePauliOp, a '
        "PennyLane operator, an OpenFermion QubitOperator or a cirq.PauliSum, not a "
        f"{type(source).__name__}."
    )
