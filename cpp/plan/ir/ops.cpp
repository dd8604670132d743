#include "plan/ir/ops.hpp"

#include <algorithm>
#include <numeric>

#include "plan/ir/matrix.hpp"
#include "plan/ir/rotation.hpp"

namespace simulator {
namespace {

// The weight of a permutation's wire. It is low because most blocks take one in at no cost, and a
// whole run of them is a single step.
constexpr float kPermutationWeight = 0.4f;

// A run on a pair of wires that has more than one gate mostly has up to this many.
constexpr std::size_t kUsualFactors = 16;

void append(Op& op, const Gate& gate) {
  Factor factor{
      .offset = gate.offset, .diagonal_table = gate.diagonal_table, .variable = gate.variable};
  for (int i = 0; op.small() && i < std::ssize(op.wires); ++i) {
    const auto target = std::ranges::find(gate.targets, op.wires[i]);
    if (target != gate.targets.end()) {
      factor.targets[target - gate.targets.begin()] = i;
      ++factor.target_count;
    }
    factor.control_mask |= (gate.control_mask >> op.wires[i] & 1) << i;
    factor.control_value |= (gate.control_value >> op.wires[i] & 1) << i;
  }
  op.factors.push_back(factor);
  op.variable |= gate.variable;
}

Op op_of(const Gate& gate, Fusion fusion) {
  const bool needs_gradient = fusion == Fusion::kAdjoint && gate.variable;
  Mask inside = 0;
  if (fusion != Fusion::kNone && count(gate.wires()) <= (needs_gradient ? kBlockBits : 2)) {
    inside = gate.control_mask;
  }
  // A gradient is taken in a block, which needs a wire even for a bare phase.
  if (needs_gradient && gate.targets.empty() && !inside) {
    inside = gate.control_mask ? bit(lowest(gate.control_mask)) : 1;
  }
  Op op;
  op.wires.reserve(gate.targets.size() + count(inside));
  op.wires = gate.targets;
  op.step = gate.step;
  for (Mask rest = inside; rest; rest &= rest - 1) op.wires.push_back(lowest(rest));
  op.control_mask = gate.control_mask & ~inside;
  op.control_value = gate.control_value & ~inside;
  append(op, gate);
  return op;
}

// Moves a one-wire op to the start or the end of `host`, and leaves it empty.
void absorb(Op& host, Op& single, bool at_start) {
  const int place = std::ranges::find(host.wires, single.wires[0]) - host.wires.begin();
  for (Factor& factor : single.factors) {
    if (factor.target_count) factor.targets[0] = place;
    factor.control_mask <<= place, factor.control_value <<= place;
  }
  host.factors.insert(at_start ? host.factors.begin() : host.factors.end(), single.factors.begin(),
                      single.factors.end());
  host.variable |= single.variable;
  single.factors.clear();
}

bool is_bare(const Op& op, std::size_t wires) {
  return op.wires.size() == wires && !op.control_mask && !op.step;
}

// Merges each run of gates on one wire, or on one pair, into an op. A run on a pair ends at its
// last two-wire gate, so that CX RZ CX is seen to be diagonal.
std::vector<Op> merge_runs(const std::vector<Gate>& gates, Fusion fusion) {
  std::vector<Op> ops;
  ops.reserve(gates.size());
  std::array<int, kMaxWires> last_shared, single;
  last_shared.fill(-1);
  single.fill(-1);
  for (const Gate& gate : gates) {
    const Mask wires = gate.wires();
    const int first = lowest(wires), second = highest(wires);
    const int width = gate.step ? kMaxWires : count(wires);
    if (width == 1 && single[first] >= 0) {
      ops[single[first]].factors.reserve(kUsualFactors / 4);
      append(ops[single[first]], gate);
    } else if (width == 2 && last_shared[first] >= 0 && last_shared[first] == last_shared[second] &&
               is_bare(ops[last_shared[first]], 2)) {
      Op& run = ops[last_shared[first]];
      run.factors.reserve(kUsualFactors);
      for (int wire : {first, second}) {
        if (single[wire] >= 0) absorb(run, ops[single[wire]], false);
        single[wire] = -1;
      }
      append(run, gate);
    } else {
      for (Mask rest = wires; rest; rest &= rest - 1) {
        single[lowest(rest)] = width == 1 ? int(ops.size()) : -1;
        if (width > 1) last_shared[lowest(rest)] = ops.size();
      }
      ops.push_back(op_of(gate, fusion));
    }
  }
  return ops;
}

struct Structure {
  Mask flips = 0;  // The table's bits that some entry changes.
  bool even = true;
  bool zeros_and_ones = true;
  bool unit_entries = true;
  bool permutation = true;
};

Structure structure_of(const MatrixPattern& pattern) {
  Structure found;
  Mask columns = 0;
  for (Mask row = 0; row < bit(pattern.bits); ++row) {
    const auto [nonzero, phase, one] = pattern.rows[row];
    for (Mask rest = nonzero; rest; rest &= rest - 1) {
      found.flips |= row ^ lowest(rest);
      found.even &= !odd(row ^ lowest(rest));
    }
    found.zeros_and_ones &= one == nonzero;
    found.unit_entries &= phase == nonzero;
    found.permutation &= count(nonzero) == 1 && !(columns & nonzero);
    columns |= nonzero;
  }
  return found;
}

// Whether a 4 x 4 matrix is a SWAP times a diagonal, like iSWAP, fSim at a right angle and three
// CNOTs.
bool is_swap_times_diagonal(const MatrixPattern& pattern) {
  constexpr int kColumns[] = {0, 2, 1, 3};
  for (int row = 0; row < 4; ++row) {
    if (!subset(pattern.rows[row].nonzero, bit(kColumns[row]))) return false;
  }
  return true;
}

// Finds an op's footprint. Also empties an op that does nothing, and sets `swapped` where that
// leaves a diagonal. `matrix` is only memory to work in.
Footprint classify(Op& op, const KnownTables& known, Fusion fusion, Matrix& matrix) {
  const Mask table = scatter_bits(low_bits(op.wires.size()), op.wires);
  Footprint footprint{.dense = table, .all = table | op.control_mask, .table = table};
  if (op.step) {
    footprint.kind = OpKind::kRotation;
    footprint.dense = scatter_bits(extract(op.step->flip, op.step->wires()), op.wires);
  } else if (!op.small()) {
    footprint.kind = op.factors[0].diagonal_table ? OpKind::kLookup : OpKind::kWide;
    if (footprint.kind == OpKind::kLookup) footprint.dense = 0;
  } else if (fusion != Fusion::kAdjoint || !op.variable) {
    MatrixPattern pattern = op_pattern(op, known, matrix);
    if (fusion == Fusion::kForward && is_bare(op, 2) && is_swap_times_diagonal(pattern)) {
      op.swapped = true;
      std::swap(pattern.rows[1], pattern.rows[2]);
    }
    const Structure found = structure_of(pattern);
    const bool moves_only = found.permutation && found.zeros_and_ones;
    footprint.dense = scatter_bits(found.flips, op.wires);
    footprint.even = found.even;
    if (footprint.dense) {
      if (moves_only) footprint.kind = OpKind::kPermutation;
    } else {
      const bool phase = found.permutation && found.unit_entries && count(footprint.all) <= 2;
      footprint.kind = phase ? OpKind::kPhase : OpKind::kLookup;
      if (moves_only) op.factors.clear();
    }
  }
  footprint.weight =
      count(footprint.dense) * (footprint.kind == OpKind::kPermutation ? kPermutationWeight : 1);
  return footprint;
}

// Merges one-wire ops into neighbours that are dense on their wire, where they cost nothing.
void absorb_singles(FusedCircuit& circuit, Fusion fusion) {
  std::array<int, kMaxWires> last;
  last.fill(-1);
  const auto try_absorb = [&](int host, int single, bool at_start) {
    Footprint &wide = circuit.footprints[host], &narrow = circuit.footprints[single];
    const bool fits = is_bare(circuit.ops[single], 1) && !circuit.ops[host].control_mask &&
                      wide.kind == OpKind::kDense && subset(narrow.all, wide.dense);
    // A gradient is taken on all wires of its op, so none may be one that can stay off the tile.
    const bool needs_gradient = fusion == Fusion::kAdjoint && circuit.ops[single].variable;
    if (!fits || (needs_gradient && wide.dense != wide.table)) return false;
    absorb(circuit.ops[host], circuit.ops[single], at_start);
    wide.even &= narrow.even;
    return true;
  };
  for (int index = 0; index < std::ssize(circuit.ops); ++index) {
    if (circuit.ops[index].factors.empty()) continue;
    for (Mask rest = circuit.footprints[index].all; rest; rest &= rest - 1) {
      int& previous = last[lowest(rest)];
      if (previous >= 0 && try_absorb(previous, index, false)) break;
      if (previous >= 0) try_absorb(index, previous, true);
      previous = index;
    }
  }
}

void drop_empty_ops(FusedCircuit& circuit) {
  std::size_t kept = 0;
  for (std::size_t index = 0; index < circuit.ops.size(); ++index) {
    if (circuit.ops[index].factors.empty()) continue;
    if (kept != index) circuit.ops[kept] = std::move(circuit.ops[index]);
    circuit.footprints[kept++] = circuit.footprints[index];
  }
  circuit.ops.resize(kept);
  circuit.footprints.resize(kept);
}

}  // namespace

FusedCircuit fuse(const std::vector<Gate>& gates, const KnownTables& known, Fusion fusion,
                  std::vector<int>& wire_of_qubit) {
  FusedCircuit circuit;
  if (fusion == Fusion::kNone) {
    for (const Gate& gate : gates) circuit.ops.push_back(op_of(gate, fusion));
  } else {
    circuit.ops = merge_runs(gates, fusion);
  }
  circuit.footprints.resize(circuit.ops.size());
  drop_empty_ops(circuit);

  Matrix matrix;
  std::array<int, kMaxWires> renamed;
  std::iota(renamed.begin(), renamed.end(), 0);
  for (std::size_t index = 0; index < circuit.ops.size(); ++index) {
    Op& op = circuit.ops[index];
    const int first = op.wires.empty() ? 0 : op.wires.front();
    const int second = op.wires.empty() ? 0 : op.wires.back();
    for (int& wire : op.wires) wire = renamed[wire];
    op.control_mask = scatter_bits(op.control_mask, renamed);
    op.control_value = scatter_bits(op.control_value, renamed);
    circuit.footprints[index] = classify(op, known, fusion, matrix);
    if (op.swapped) std::swap(renamed[first], renamed[second]);
  }
  for (int& wire : wire_of_qubit) wire = renamed[wire];

  if (fusion != Fusion::kNone) absorb_singles(circuit, fusion);
  drop_empty_ops(circuit);
  return circuit;
}

}  // namespace simulator
