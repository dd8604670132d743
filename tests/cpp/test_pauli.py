"""cpp/pauli/ at every kind of width, against Qiskit's Pauli algebra."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

qiskit = pytest.importorskip("qiskit")
from qiskit.quantum_info import Clifford, Pauli  # noqa: E402

HERE = Path(__file__).parent
STORAGES = [("gate", 2), ("mask", 5), ("mask", 64), ("wide", 65), ("wide", 200), ("wide", 1100)]
at_every_width = pytest.mark.parametrize(("storage", "qubits"), STORAGES)


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    """`driver(storage, qubits, commands)` gives the lines that tableau_driver.cpp prints."""
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    if not shutil.which(compiler[0]):
        pytest.skip("there is no C++ compiler")
    program = tmp_path_factory.mktemp("pauli") / "driver"
    options = ["-std=c++20", "-D_GLIBCXX_ASSERTIONS", f"-I{HERE.parents[1] / 'cpp'}"]
    subprocess.run([*compiler, *options, HERE / "tableau_driver.cpp", "-o", program], check=True)

    def run(storage, qubits, commands):
        words = [program, storage, str(qubits)]
        return subprocess.check_output(words, input="\n".join(commands), text=True).splitlines()

    return run


def random_paulis(rng, qubits, count=12):
    """Strings that end at different qubits, so that their bit vectors differ in length."""
    ends = [qubits, 0, *rng.integers(1, qubits + 1, count - 2)]
    bits = [(rng.random((2, qubits)) < 0.5) & (np.arange(qubits) < end) for end in ends]
    return [Pauli((z, x, int(rng.integers(4)))) for x, z in bits]


def text(pauli):
    """Qiskit's phase is a power of -i, and stands before letters among which Y is i X Z."""
    power = (int(np.sum(pauli.x & pauli.z)) - int(pauli.phase)) % 4
    return f"{power} " + "".join(map(str, pauli.x + 2 * pauli.z))


@at_every_width
def test_tableau_conjugates_strings_as_qiskit_does(driver, storage, qubits):
    rng, circuit, commands = np.random.default_rng(qubits), qiskit.QuantumCircuit(qubits), []
    for name in rng.choice(["h", "sdg", "x", "cx", "cz"], min(40 * qubits, 4000)):
        operands = rng.choice(qubits, 1 + name.startswith("c"), replace=False).tolist()
        getattr(circuit, name)(*operands)
        commands.append(" ".join(map(str, [name, *operands])))
    paulis = random_paulis(rng, qubits)
    found = driver(storage, qubits, commands[::-1] + [f"image {text(pauli)}" for pauli in paulis])
    clifford = Clifford(circuit)
    assert found == [text(pauli.evolve(clifford, frame="s")) for pauli in paulis]


@at_every_width
def test_products_keep_their_phase(driver, storage, qubits):
    paulis = random_paulis(np.random.default_rng(1), qubits, 6)
    pairs = [(left, right) for left in paulis for right in paulis]
    found = driver(storage, qubits, [f"product {text(a)} {text(b)}" for a, b in pairs])
    assert found == [text(a.dot(b)) for a, b in pairs]


@at_every_width
def test_a_factor_on_some_qubits_multiplies_only_those(driver, storage, qubits):
    rng, commands, expected = np.random.default_rng(2), [], []
    for left in random_paulis(rng, qubits):
        chosen = rng.permutation(qubits)[: rng.choice([1, 2, 64])].tolist()
        right = random_paulis(rng, len(chosen), 2)[0]
        listed = " ".join(map(str, [len(chosen), *chosen]))
        commands.append(f"multiply_on {listed} {text(left)} {text(right)}")
        expected.append(text(left.dot(right, qargs=chosen)))
    assert driver(storage, qubits, commands) == expected


@at_every_width
def test_strings_are_equal_only_in_every_qubit_and_the_phase(driver, storage, qubits):
    paulis = random_paulis(np.random.default_rng(3), qubits, 4)
    paulis += [-paulis[0], paulis[1].dot(Pauli("Z"), qargs=[qubits - 1])]
    pairs = [(left, right) for left in paulis for right in paulis]
    found = driver(storage, qubits, [f"equal {text(a)} {text(b)}" for a, b in pairs])
    assert found == [str(int(a == b)) for a, b in pairs]
