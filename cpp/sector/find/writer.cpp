#include "sector/find/writer.hpp"

#include "sector/find/pauli_sum.hpp"

namespace simulator::sector::find {
namespace {

// How many ops a phase may move back through, to join one of its kind.
constexpr std::int64_t kLookBack = 8;

bool is_trivial_phase(const Op& op, double error) {
  return within(op.matrix[0] - 1.0, error) && within(op.matrix[3] - 1.0, error);
}

Op subcube_phase(Mask mask, Mask value, Complex phase) {
  return {0, mask, value, 0, {phase, 0, 0, phase}};
}

// Turns a sign string of one wire into a control, if the op leaves one of its settings alone.
void narrow(Op& op, std::span<Generator> generators, double error) {
  if (count(op.sign) != 1) return;
  for (const int idle : {0, 3}) {
    const auto is_flat = [&](const Generator& own) {
      return within(own.matrix[idle], kGeneratorError);
    };
    if (!within(op.matrix[idle] - 1.0, error) || !std::ranges::all_of(generators, is_flat))
      continue;
    op = subcube_phase(op.wires(), op.value | (idle ? 0 : op.sign), op.matrix[3 - idle]);
    for (Generator& own : generators) own.matrix[idle] = own.matrix[3 - idle];
    return;
  }
}

}  // namespace

void OpWriter::append(const Op& op, std::span<const Generator> generators) {
  const std::int64_t number = std::ssize(found_.ops);
  found_.ops.push_back(op);
  for (const Generator& own : generators) {
    found_.generators.push_back({number, own.derivative, own.matrix});
  }
}

void OpWriter::add_pair(Op op, std::span<const Generator> generators) {
  Complex ratio = 1;
  for_each_bit(op.flip, [&](int wire) {
    ratio *= bit_at(op.value, wire) ? std::conj(waiting_[wire]) : waiting_[wire];
  });
  const auto pass = [&](Matrix2& m) { m[1] *= ratio, m[2] *= std::conj(ratio); };
  pass(op.matrix);
  append(op, generators);
  for (Generator& own : std::span(found_.generators).last(generators.size())) pass(own.matrix);
}

void OpWriter::add_phase(Op op, std::vector<Generator> generators, double error) {
  const Complex even = op.matrix[0], if_odd = op.matrix[3];
  if (generators.empty()) {
    if (is_trivial_phase(op, error)) return;
    if (!op.mask) return multiply(even), add_parity_phase(op.sign, if_odd * std::conj(even), error);
    if (count(op.mask) == 1 && within(even - if_odd, error)) {
      if (!op.value) multiply(even);
      return postpone(lowest(op.mask), op.value ? even : std::conj(even));
    }
  }
  narrow(op, generators, error);
  generators.empty() ? merge_or_append(op, error) : append(op, generators);
}

void OpWriter::merge_or_append(const Op& op, double error) {
  std::vector<Op>& ops = found_.ops;
  // Ops with generators keep their numbers.
  const std::int64_t fixed = found_.generators.empty() ? -1 : found_.generators.back().op;
  const std::int64_t stop = std::max(fixed, std::ssize(ops) - 1 - kLookBack);
  for (std::int64_t number = std::ssize(ops) - 1; number > stop; --number) {
    Op& earlier = ops[number];
    if (earlier.flip & op.mask || odd(earlier.flip & op.sign)) break;
    if (earlier.flip || earlier.mask != op.mask || earlier.value != op.value ||
        earlier.sign != op.sign)
      continue;
    for (const int entry : {0, 3}) earlier.matrix[entry] *= op.matrix[entry];
    if (is_trivial_phase(earlier, error)) ops.erase(ops.begin() + number);
    return;
  }
  append(op);
}

void OpWriter::add_parity_phase(Mask sign, Complex if_odd, double error) {
  if (within(if_odd - 1.0, error)) return;
  const int low = lowest(sign), high = highest(sign);
  if (count(sign) == 1) return postpone(low, if_odd);
  // Among phases on its own wires it is most likely part of a controlled phase, which they
  // complete.
  if (count(sign) == 2 && (is_waiting(low) || is_waiting(high))) {
    postpone(low, if_odd), postpone(high, if_odd);
    const Complex phase = std::conj(if_odd * if_odd);
    if (!within(phase - 1.0, error)) merge_or_append(subcube_phase(sign, sign, phase), error);
    return;
  }
  merge_or_append({0, 0, 0, sign, {1, 0, 0, if_odd}}, error);
}

SectorOps OpWriter::finish(const CliffordFrame& frame) && {
  found_.qubits.resize(kMaxWires);
  // Apart from moving wires the frame is diagonal, so the image of an X shows its S and CZ gates.
  for (int qubit = 0; qubit < kMaxWires; ++qubit) {
    const PauliString<>& x = frame.inverse().xs[qubit];
    const int wire = lowest(x.x);
    found_.qubits[wire] = qubit;
    postpone(wire, std::conj(Term::of(x, 1).coefficient));
    if (const Mask partners = x.z & low_bits(wire)) {
      add_phase({0, x.x, x.x, partners, {1, 0, 0, -1}}, {}, kEntryError);
    }
  }
  for (int wire = 0; wire < kMaxWires; ++wire) {
    if (is_waiting(wire)) append(subcube_phase(bit(wire), bit(wire), waiting_[wire]));
  }
  // The frame's phase is that of its image of |0...0>, which such a frame leaves in place.
  found_.phase = renormalised(found_.phase * frame.phase());
  return std::move(found_);
}

}  // namespace simulator::sector::find
