"""The bounds that keep a faulty file from taking all time or memory. See docs/openqasm.md."""

MAX_FILE_BYTES = 256 << 20
# Of one statement that goes to the reference parser, whose tree is a thousand times larger.
MAX_STATEMENT_CHARACTERS = 500_000
MAX_INCLUDE_DEPTH = 32
MAX_INCLUDES = 1_000
MAX_NESTING = 200
MAX_EXPRESSION_STEPS = 10_000

# Far more than can be simulated, so that the memory budget is what refuses a large state.
MAX_QUBITS = 10_000
MAX_BITS = 65_536
MAX_VALUES = 1_000_000
MAX_DIMENSIONS = 7
MAX_INTEGER_BITS = 4_096

MAX_GATES = 5_000_000
MAX_POWER_QUBITS = 8
MAX_ITERATIONS = 1_000_000
# Each of these costs a pass over the state.
MAX_MEASURING_ITERATIONS = 10_000
MAX_MEASUREMENTS = 200_000
MAX_STEPS = 10_000_000
# Statements of the loops in gate bodies, which are written out when the gate is defined.
MAX_UNROLLED = 100_000
# A Pauli word has two bits for each qubit in 64, and a superoperator 16 ** qubits entries.
MAX_PAULI_CHANNEL_QUBITS = 31
MAX_KRAUS_QUBITS = 6
# Of what has to be the identity, such as U U^dagger. Qiskit, PennyLane, Braket and Cirq all ask
# `numpy.allclose`, which admits 1.001e-5, and a little more where they compute in single precision.
LARGEST_DEVIATION = 1.05e-5
# Of |t| times the norm of H in exp(-i t H). The degree of its polynomial is a little higher.
MAX_EVOLUTION_PHASE = 100_000
# Of an evolution whose coefficients depend on time. Each applies its Pauli sum about ten times.
MAX_EVOLUTION_EXPONENTIALS = 1_000_000
