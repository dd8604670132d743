#include "plan/rotations/rotation_pass.hpp"

#include <algorithm>

namespace simulator {
namespace {

// The most entries of a pass, which bounds the tables of a batch and the partial sums.
constexpr std::size_t kMaxEntries = 512;
// The search for steps that fit the tile ends after this many that do not.
constexpr std::size_t kMostSkipped = 24;
// A matrix this near to the identity is one, but for the rounding of its sums.
constexpr double kIdentityTolerance = 2e-15;

PairMatrix operator*(const PairMatrix& a, const PairMatrix& b) {
  return {a[0] * b[0] + a[1] * b[2], a[0] * b[1] + a[1] * b[3], a[2] * b[0] + a[3] * b[2],
          a[2] * b[1] + a[3] * b[3]};
}

PairMatrix dagger(const PairMatrix& m) { return {conj(m[0]), conj(m[2]), conj(m[1]), conj(m[3])}; }

// What a term's word multiplies amplitude `member` of a pair by, as it moves it.
Complex factor_of(const Rotation::Term& term, unsigned setting, unsigned member) {
  constexpr Complex kPowers[] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};
  return kPowers[(term.word.power + 2 * odd((setting | member) & term.keys)) & 3];
}

// The sum of a rotation's words on a pair. `weight` takes a term's number.
template <class Weight>
PairMatrix weighted_sum(const Rotation& rotation, unsigned setting, Weight weight) {
  PairMatrix matrix{};
  for (std::size_t i = 0; i < rotation.terms.size(); ++i) {
    const Rotation::Term& term = rotation.terms[i];
    for (unsigned member : {0, 1}) {
      const unsigned row = member ^ (term.word.x != 0);
      matrix[2 * row + member] += weight(i) * factor_of(term, setting, member);
    }
  }
  return matrix;
}

PairMatrix matrix_of(const Rotation& rotation, unsigned setting) {
  return weighted_sum(rotation, setting,
                      [&](std::size_t i) { return rotation.terms[i].coefficient; });
}

// Whether some unknown reaches a pair's matrix. The sums are of small whole numbers, and so exact.
bool varies(const Rotation& rotation, unsigned setting) {
  return std::ranges::any_of(rotation.unknowns, [&](const Rotation::Weights& weights) {
    return weighted_sum(rotation, setting, [&](std::size_t i) { return double(weights[i]); }) !=
           PairMatrix{};
  });
}

PairMatrix matrix_of(const std::vector<Rotation>& rotations, unsigned setting) {
  PairMatrix product{1, 0, 0, 1};
  for (const Rotation& rotation : rotations) product = matrix_of(rotation, setting) * product;
  return product;
}

bool is_identity(const PairMatrix& m) {
  const double error = norm(m[0] - 1.0) + norm(m[1]) + norm(m[2]) + norm(m[3] - 1.0);
  return error < kIdentityTolerance * kIdentityTolerance;
}

std::vector<RotationStep> take_steps(std::deque<RotationStep>& pending, XorSpan& tile, int bits) {
  std::vector<RotationStep> taken, skipped;
  std::size_t entries = 0;
  while (!pending.empty() && skipped.size() < kMostSkipped) {
    RotationStep& step = pending.front();
    const std::size_t most = bit(step.signs.size());
    if (entries + most > kMaxEntries) break;
    const auto commutes = [&](const RotationStep& other) { return step.commutes_with(other); };
    const bool fits = std::ranges::all_of(skipped, commutes) && tile.try_add(step.flip, bits);
    entries += most * fits;
    (fits ? taken : skipped).push_back(std::move(step));
    pending.pop_front();
  }
  for (; !skipped.empty(); skipped.pop_back()) pending.push_front(std::move(skipped.back()));
  return taken;
}

}  // namespace

RotationStep placed_step(const RotationStep& step, std::span<const Mask> columns) {
  RotationStep placed;
  for (Rotation rotation : step.rotations) {
    rotation.flip = xor_of(columns, rotation.flip);
    for (auto& term : rotation.terms) {
      term.word = {term.word.x ? rotation.flip : 0, xor_of(columns, term.word.z), term.word.power};
    }
    placed.try_add(rotation);
  }
  return placed;
}

RotationPass take_rotation_pass(std::deque<RotationStep>& pending, const TileModel& model,
                                int local_bits, bool adjoint) {
  XorSpan tile;
  tile.pad(std::max(model.pinned_bits, kLeastPinnedBits));
  std::vector<RotationStep> taken = take_steps(pending, tile, kPairTileBits - adjoint);
  tile.pad(kPairTileBits - adjoint);
  RotationPass pass;
  PairEncoder encoder(tile, local_bits);
  double arithmetic = 0;
  for (RotationStep& own : taken) {
    const PairKeys keys(tile, own.flip, own.signs);
    RotationPass::Step& step = pass.steps.emplace_back();
    step.rotations = std::move(own.rotations);
    for (Rotation& rotation : step.rotations) {
      step.variable |= rotation.variable.has_value();
      for (auto& term : rotation.terms) term.keys = keys.keys_of(term.word.z);
    }
    double settings = 0;
    encoder.add(keys, [&](unsigned setting) {
      ++settings;
      const PairMatrix matrix = matrix_of(step.rotations, setting);
      const auto varies_here = [&](const Rotation& one) { return varies(one, setting); };
      if (is_identity(matrix) && std::ranges::none_of(step.rotations, varies_here)) return false;
      step.settings.push_back(setting), pass.constants.push_back(matrix);
      return true;
    });
    // Each row of a batch copies the rotations.
    for (Rotation& rotation : step.rotations) rotation.unknowns.clear();
    arithmetic += model.pair_cost * step.settings.size() / settings;
  }
  pass.pairs = encoder.finish();
  pass.cost = model.pass_cost(arithmetic);
  return pass;
}

void RotationPass::write_matrices(Values values, PairMatrix* matrices) const {
  std::ranges::copy(constants, matrices);
  std::vector<Rotation> bound;
  for (const Step& step : steps) {
    if (step.variable) {
      bound = step.rotations;
      for (Rotation& rotation : bound) rotation.bind(values);
      const auto matrix = [&](unsigned setting) { return matrix_of(bound, setting); };
      std::ranges::transform(step.settings, matrices, matrix);
    }
    matrices += step.settings.size();
  }
}

void RotationPass::distribute_cross_matrices(Values values, const PairMatrix* sums,
                                             Complex* shares) const {
  std::vector<PairMatrix> crosses;
  std::vector<Complex> overlaps;
  for (const Step& step : steps) {
    crosses.assign(sums, sums + step.settings.size());
    sums += step.settings.size();
    for (std::size_t i = 0; step.variable && i < step.rotations.size(); ++i) {
      Rotation rotation = step.rotations[i];
      rotation.bind(values);
      overlaps.assign(rotation.terms.size(), 0);
      for (std::size_t entry = 0; entry < crosses.size(); ++entry) {
        const unsigned setting = step.settings[entry];
        for (std::size_t k = 0; k < overlaps.size(); ++k) {
          const Rotation::Term& term = rotation.terms[k];
          for (unsigned member : {0, 1}) {
            const Complex cross = crosses[entry][2 * member + (member ^ (term.word.x != 0))];
            overlaps[k] += factor_of(term, setting, member) * cross;
          }
        }
        const PairMatrix matrix = matrix_of(rotation, setting);
        crosses[entry] = matrix * crosses[entry] * dagger(matrix);
      }
      if (rotation.variable) rotation.add_cross_matrix(overlaps, shares);
    }
  }
}

}  // namespace simulator
