#include "sector/simplify.hpp"

#include <algorithm>

#include "sector/queue.hpp"

namespace simulator::sector {
namespace {

// A determinant that is this near to 1 is 1 but for rounding.
constexpr double kRounding = 4e-15;

// The factor that a phase op gives a basis state.
Complex factor_at(const Op& op, Mask state) {
  return (state & op.mask) != op.value ? 1 : op.matrix[odd(state & op.sign) ? 3 : 0];
}

Op phase_where(Mask wires, Complex factor) { return {0, wires, wires, 0, {factor, 0, 0, factor}}; }

// Carries a phase for each wire through the ops, which changes only their entries off the diagonal.
class PhaseCarrier {
 public:
  explicit PhaseCarrier(bool joins) : joins_(joins) { phases_.fill(1), last_flip_.fill(-1); }

  void add(Op op) {
    if (op.flip) return add_pair(op);
    if (count(op.wires()) <= 1) {
      global_ *= factor_at(op, 0);
      if (op.wires()) phases_[lowest(op.wires())] *= factor_at(op, op.wires()) / factor_at(op, 0);
    } else if (!joins_ || !join(op)) {
      // With the factor 1 on even parities, half of the amplitudes are left alone.
      if (!op.mask) global_ *= op.matrix[0], op.matrix = {1, 0, 0, op.matrix[3] / op.matrix[0]};
      ops_.push_back(op);
    }
  }

  // The global phase comes first, where it costs nothing on a basis state.
  std::vector<Op> finish() {
    if (!negligible(global_ - 1.0)) ops_.insert(ops_.begin(), phase_where(0, global_));
    for (int wire = 0; wire < 64; ++wire) {
      if (!negligible(phases_[wire] - 1.0)) ops_.push_back(phase_where(bit(wire), phases_[wire]));
    }
    return std::move(ops_);
  }

 private:
  void add_pair(Op op) {
    Complex ratio = 1;
    for (Mask rest = op.flip; rest; rest &= rest - 1) {
      const int wire = lowest(rest);
      ratio *= op.value >> wire & 1 ? conj(phases_[wire]) : phases_[wire];
      last_flip_[wire] = static_cast<int>(ops_.size());
    }
    ratio /= std::abs(ratio);
    op.matrix[1] *= ratio, op.matrix[2] *= conj(ratio);
    ops_.push_back(op);
  }

  // A phase on two wires is one on each, and a factor where they differ. That goes into the pair op
  // that last flipped them, if it is one and has no controls.
  bool join(const Op& op) {
    const int low = lowest(op.wires()), high = highest(op.wires()), last = last_flip_[low];
    if (last < 0 || last != last_flip_[high] || ops_[last].mask != op.wires()) return false;
    if (count(op.wires()) != 2) return false;
    const Complex neither = factor_at(op, 0), both = factor_at(op, op.wires());
    const Complex first = factor_at(op, bit(low)), second = factor_at(op, bit(high));
    const Complex differing = std::sqrt(first * second / (neither * both));
    for (Complex& entry : ops_[last].matrix) entry *= differing;
    global_ *= neither;
    phases_[low] *= first / (neither * differing), phases_[high] *= second / (neither * differing);
    return true;
  }

  bool joins_;
  std::vector<Op> ops_;
  Complex global_ = 1;
  std::array<Complex, 64> phases_;
  std::array<int, 64> last_flip_;
};

std::vector<Op> with_phases_last(const std::vector<Op>& ops, bool joins) {
  PhaseCarrier carrier(joins);
  for (const Op& op : ops) carrier.add(op);
  return carrier.finish();
}

// Whether an op turns two orbitals of a set into each other, as fermions in the order of its wires.
bool is_givens(const Op& op, Mask set) {
  if (count(op.flip) != 2 || op.mask != op.flip || !subset(op.flip, set)) return false;
  const Mask between = low_bits(highest(op.flip)) & ~low_bits(lowest(op.flip) + 1);
  const auto& m = op.matrix;
  return op.sign == (set & between) && std::abs(m[0] * m[3] - m[1] * m[2] - 1.0) < kRounding;
}

// A product of Givens rotations, which its action on one particle determines.
class OrbitalRotation {
 public:
  explicit OrbitalRotation(Mask orbitals)
      : orbitals_(orbitals), size_(count(orbitals)), matrix_(size_ * size_) {
    for (int i = 0; i < size_; ++i) at(i, i) = 1;
  }

  void multiply(const Op& op) {
    const auto orbital = [&](Mask wire) { return count(orbitals_ & (wire - 1)); };
    mix(orbital(op.value), orbital(op.value ^ op.flip), op.matrix);
  }

  // Appends phases and at most one rotation for each pair of orbitals, all between neighbours. They
  // undo a QR decomposition.
  void write(std::vector<Op>& ops) {
    const std::vector<int> wires = members(orbitals_);
    std::vector<Op> undone;
    for (int column = 0; column < size_; ++column) {
      for (int row = size_ - 1; row > column; --row) {
        const Complex upper = at(row - 1, column), lower = at(row, column);
        if (negligible(lower)) continue;
        const double norm = std::hypot(std::abs(upper), std::abs(lower));
        const Complex cos = std::abs(upper) / norm;
        const Complex sin = conj(lower) / norm * (upper == 0.0 ? 1 : upper / std::abs(upper));
        mix(row - 1, row, {cos, sin, -conj(sin), cos});
        const Mask first = bit(wires[row - 1]), flip = first | bit(wires[row]);
        undone.push_back({flip, flip, first, 0, {cos, -sin, conj(sin), cos}});
      }
    }
    for (int i = 0; i < size_; ++i) ops.push_back(phase_where(bit(wires[i]), at(i, i)));
    ops.insert(ops.end(), undone.rbegin(), undone.rend());
  }

 private:
  Complex& at(int row, int column) { return matrix_[row * size_ + column]; }

  void mix(int first, int second, const Matrix2& m) {
    for (int column = 0; column < size_; ++column) {
      const Complex x = at(first, column), y = at(second, column);
      at(first, column) = m[0] * x + m[1] * y, at(second, column) = m[2] * x + m[3] * y;
    }
  }

  Mask orbitals_;
  int size_;
  std::vector<Complex> matrix_;
};

// Writes a run of Givens rotations of one set, anew if that takes fewer.
void write_run(std::span<const Op> ops, const OpNumbers& run, Mask set, std::vector<Op>& result) {
  if (run.empty()) return;
  const Mask flips = flips_of(ops, run);
  const Mask orbitals = set & low_bits(highest(flips) + 1) & ~low_bits(lowest(flips));
  if (std::ssize(run) <= count(orbitals) * (count(orbitals) - 1) / 2) {
    for (int number : run) result.push_back(ops[number]);
    return;
  }
  OrbitalRotation product(orbitals);
  for (int number : run) product.multiply(ops[number]);
  product.write(result);
}

std::vector<Op> with_rotations_merged(const std::vector<Op>& ops, std::span<const Mask> sets) {
  std::vector<Op> result;
  const Mask flips = flips_of(ops, all_of(ops));
  const auto is_other = [&](const Op& op) {
    return std::ranges::none_of(sets, [&](Mask set) { return is_givens(op, set); });
  };
  for (OpQueue queue(ops, all_of(ops)); !queue.empty();) {
    for (Mask set : sets) {
      if (!(set & flips)) continue;
      const auto is_own = [&](const Op& op) { return is_givens(op, set); };
      write_run(ops, queue.take(set & flips, 4 * OpQueue::kNear, is_own), set, result);
    }
    for (int number : queue.take(0, 4 * OpQueue::kNear, is_other)) result.push_back(ops[number]);
  }
  return result;
}

}  // namespace

std::vector<Op> simplified(std::vector<Op> ops, std::span<const Mask> sets) {
  return with_phases_last(with_rotations_merged(with_phases_last(ops, false), sets), true);
}

}  // namespace simulator::sector
