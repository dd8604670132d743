#include "sector/find/splitter.hpp"

#include <utility>

#include "sector/find/rounding.hpp"
#include "sector/find/tables.hpp"

namespace simulator::sector::find {
namespace {

// A diagonal table becomes an op for every two entries.
constexpr int kMaxDiagonalTargets = 12;
// Beside a tilt t, the outer Euler angles are off by about 1e-16 / t. Transpilers drop t below
// 1e-12.
constexpr double kNearMiss = 1e-4;

double off_quarter_turns(double angle) {
  return angle - std::rint(angle / kQuarterTurn) * kQuarterTurn;
}

// Near a tilt of 0 or pi, the entries fix only the sum or the difference of the outer angles to
// full precision. This spends the freedom on making one of them a Clifford gate.
void snap_outer_angles(EulerAngles& angles) {
  const bool is_upright = angles.tilt < kQuarterTurn;
  const double weight = (is_upright ? angles.tilt : 2 * kQuarterTurn - angles.tilt) / 2;
  const double early = off_quarter_turns(angles.before), late = off_quarter_turns(angles.after);
  const bool moves_before = std::abs(early) < std::abs(late);
  const double shift = moves_before ? early : late;
  if (!shift || !weight || std::abs(shift) * weight > kEntryError / 2) return;
  (moves_before ? angles.before : angles.after) -= shift;
  (moves_before ? angles.after : angles.before) += is_upright ? shift : -shift;
  if (!is_upright) angles.scalar *= std::polar(1.0, shift);
}

}  // namespace

Splitter::Splitter(Turns turns, Mask ones, bool exact)
    : turns_(turns), exact_(exact), frame_(exact), watch_(ones) {
  for_each_bit(ones, [&](int wire) { frame_.x(wire); });
}

bool Splitter::split(const GateView& gate, Place place) {
  factors_.clear();
  place_ = place;
  if (gate.table.empty()) return false;
  const Mask wires = gate.wires();
  if (count(wires) > 2) return add_table(gate);
  const bool fits =
      count(wires) == 2 ? add_controlled_pauli(gate) || add_double(gate) : add_single(gate);
  watch_.update(frame_, wires, place);
  return fits;
}

bool Splitter::add_single(const GateView& gate) {
  const Mask wire = gate.wires();
  if (!wire) return scalar_ *= gate.table[0], is_unitary(gate);
  std::optional<EulerAngles> angles = EulerAngles::of(single_matrix(gate));
  if (!angles) return false;
  const int at = lowest(wire);
  if (angles->tilt) snap_outer_angles(*angles);
  scalar_ *= angles->scalar;
  add_phase(at, angles->before);
  if (!angles->tilt) return true;
  if (const int turns = add_rotation({wire, wire, 1}, angles->tilt)) {
    frame_.s(at), frame_.s(at), turns == 1 ? frame_.h(at) : frame_.x(at);
  }
  add_phase(at, angles->after);
  return true;
}

// The commonest gates on two wires, ahead of the general case.
bool Splitter::add_controlled_pauli(const GateView& gate) {
  if (gate.table.size() != 4 || !gate.control_value) return false;
  constexpr Complex kX[] = {0, 1, 1, 0}, kZ[] = {1, 0, 0, -1};
  const int control = lowest(gate.control_mask), target = gate.targets[0];
  if (std::ranges::equal(gate.table, kX)) return frame_.cx(control, target), true;
  if (std::ranges::equal(gate.table, kZ)) return frame_.cz(control, target), true;
  return false;
}

bool Splitter::add_double(const GateView& gate) {
  if (!is_unitary(gate)) return false;
  const auto wires = gate.index_wires<2>();
  const Mask first_active = gate.first_active();
  Monomial monomial{{0, 1, 2, 3}, {1, 1, 1, 1}};
  Mask entries = 0;
  for (Mask column = 0; column < gate.rows(); ++column) {
    for (Mask row = 0; row < gate.rows(); ++row) {
      if (within(gate.at(row, column), kEntryError / 2)) continue;
      monomial.rows[first_active + column] = first_active + row;
      monomial.entries[first_active + column] = gate.at(row, column);
      ++entries;
    }
  }
  if (entries == gate.rows()) return add_monomial(wires, monomial);
  if (entries == 8) {
    const PauliSum sum = expand(gate, Role::kUnitary);
    if (sum.size() == 2) return add_two_words(sum[0], sum[1]), true;
  }
  return add_factor(gate);
}

// Every permutation of two bits is a Clifford gate, so only the phases can be left over.
bool Splitter::add_monomial(std::span<const int> wires, const Monomial& monomial) {
  const auto& [rows, d] = monomial;
  const int a = wires[0], b = wires[1];
  const Complex coupling = d[0] * d[3] * std::conj(d[1] * d[2]);
  if (within(coupling - 1.0, kEntryError) || within(coupling + 1.0, kEntryError)) {
    scalar_ *= d[0];
    add_phase(a, std::arg(d[1] * std::conj(d[0])));
    add_phase(b, std::arg(d[2] * std::conj(d[0])));
    if (coupling.real() < 0) frame_.cz(a, b);
  } else if (!add_factor({.targets = wires, .table = d, .is_diagonal = true})) {
    return false;
  }
  const Mask from_a = rows[1] ^ rows[0], from_b = rows[2] ^ rows[0];
  if (from_a == 2) frame_.cx(a, b), frame_.cx(b, a);
  if (from_a != 2 && from_b != 2) frame_.cx(b, a);
  if (from_a == 3 || from_b == 1) frame_.cx(a, b);
  for_each_bit(rows[0], [&](int i) { frame_.x(wires[i]); });
  return true;
}

// A unitary sum of two words, such as rxx or ecr, is a rotation followed by the first word.
void Splitter::add_two_words(const Term& first, const Term& second) {
  const Mask x = first.x ^ second.x, z = first.z ^ second.z;
  const PauliString<> axis{x, z, std::uint8_t(count(x & z) & 3)};
  const Complex unit = Term::of(PauliString<>{first.x, first.z} * axis, 1).coefficient;
  const double cos = std::abs(first.coefficient);
  const Complex phase = first.coefficient / cos;
  const double sin = -(second.coefficient * std::conj(phase * unit)).imag();
  scalar_ *= phase;
  turn_frame(axis, add_rotation(axis, 2 * std::atan2(sin, cos)));
  for_each_bit(first.z, [&](int wire) { frame_.s(wire), frame_.s(wire); });
  for_each_bit(first.x, [&](int wire) { frame_.x(wire); });
}

bool Splitter::add_table(const GateView& gate) {
  const int most = gate.is_diagonal ? kMaxDiagonalTargets : kMaxExpandedWires;
  if (std::ssize(gate.targets) > most) return false;
  if (skips_factors_) return true;
  if (exact_ && !is_unitary(gate)) return false;
  if (std::ssize(gate.targets) > kMaxExpandedWires) return add_wide_diagonal(gate);
  if (count(flips_of(gate, kEntryError / 2) >> 1) <= 1) return add_factor(gate);
  const std::vector<Table> tables = two_level_factors(gate);
  const auto add = [&](const Table& table) { return add_factor(gate.with(table)); };
  return !tables.empty() && std::ranges::all_of(tables, add);
}

bool Splitter::add_wide_diagonal(const GateView& gate) {
  const auto upper = gate.targets.subspan(1);
  for (Mask setting = 0; setting < bit(upper.size()); ++setting) {
    const GateView part{gate.targets.first(1), gate.control_mask | mask_of(upper),
                        gate.control_value | scatter_bits(setting, upper),
                        gate.table.subspan(2 * setting, 2), true};
    if (!add_factor(part)) return false;
  }
  return true;
}

bool Splitter::add_factor(const GateView& gate) {
  if (skips_factors_) return true;
  std::optional<Factor> factor = image_of(gate, Role::kUnitary);
  if (!factor) return false;
  for (const Term& term : factor->unitary) {
    if (term.x && factor->flip && term.x != factor->flip) return false;
    factor->flip |= term.x;
  }
  factors_.push_back(std::move(*factor));
  return true;
}

bool Splitter::add_generator(const GateView& gate, Values table, std::int64_t derivative) {
  if (std::ssize(gate.targets) > kMaxExpandedWires) return false;
  const Table generator = times_adjoint(table, gate);
  std::optional<Factor> image = image_of(gate.with(generator), Role::kGenerator);
  if (!image) return false;
  // A generator is linear, so the words of each flip can go their own way.
  for (const Term& term : std::exchange(image->unitary, {})) {
    if (!term.x && !term.z && !image->mask) continue;
    const auto takes_term = [&](const Factor& last) {
      const bool same_controls = last.mask == image->mask && last.value == image->value;
      return same_controls && (!term.x || !last.flip || term.x == last.flip);
    };
    if (factors_.empty() || !takes_term(factors_.back())) factors_.push_back(*image);
    Factor& last = factors_.back();
    if (last.generators.empty() || last.generators.back().derivative != derivative) {
      last.generators.push_back({derivative, {}});
    }
    last.generators.back().sum.push_back(term);
    last.flip |= term.x;
  }
  return true;
}

std::optional<Factor> Splitter::image_of(GateView gate, Role role) const {
  Factor factor{.unitary = {}, .place = place_};
  if (count(gate.wires()) > kMaxExpandedWires) {
    for_each_bit(gate.control_mask, [&](int control) {
      const PauliString<>& z = frame_.inverse().zs[control];
      if (!is_single_z(z)) return;
      factor.mask |= z.z;
      if (bit_at(gate.control_value, control) != bool(z.power)) factor.value |= z.z;
      gate.control_mask &= ~bit(control);
    });
    if (count(gate.wires()) > kMaxExpandedWires) return std::nullopt;
  }
  factor.unitary = expand(gate, role);
  for (Term& term : factor.unitary) {
    term = Term::of(frame_.inverse()(PauliString<>{term.x, term.z}), term.coefficient);
    if (odd(term.z & factor.value)) term.coefficient = -term.coefficient;
    term.z &= ~factor.mask;
  }
  return factor;
}

void Splitter::add_phase(int wire, double angle) {
  if (!angle) return;
  const int turns = add_rotation({0, bit(wire)}, angle);
  for (int turn = 0; turn < (turns & 3); ++turn) frame_.s(wire);
  const double rest = angle - turns * kQuarterTurn;
  if (exact_ && std::abs(rest) > kAngleTolerance) scalar_ *= std::polar(1.0, rest / 2);
}

int Splitter::add_rotation(const PauliString<>& word, double angle) {
  const double quarters = angle / kQuarterTurn;
  int turns = static_cast<int>(std::rint(quarters));
  const double miss = std::abs(angle - turns * kQuarterTurn);
  if (miss <= kAngleTolerance) return turns;
  const PauliString<> image = frame_.inverse()(word);
  const int by_halves = 2 * static_cast<int>(std::rint(quarters / 2));
  // An odd multiple of pi / 4 is as near to either, and rounding must not part two equal angles.
  if (std::abs(quarters - by_halves) < 0.5 + 1e-9) turns = by_halves;
  if (image.x) hints_ |= {by_halves != 0, turns != by_halves, miss < kNearMiss};
  // A diagonal rotation conserves at any angle.
  if (!image.x || turns_ == Turns::kNone) {
    turns = 0;
  } else if (turns_ == Turns::kHalves) {
    turns = by_halves;
  }
  if (skips_factors_) return turns;
  const double half = (angle - turns * kQuarterTurn) / 2;
  const Term sine = Term::of(image, {0, -std::sin(half)});
  factors_.push_back({.unitary = {{0, 0, std::cos(half)}, sine}, .flip = image.x, .place = place_});
  return turns;
}

void Splitter::turn_frame(const PauliString<>& word, int turns) {
  if (!turns) return;
  const Mask wires = word.x | word.z;
  const int root = lowest(wires);
  const auto turn = [&](int wire, int times) {
    for (int i = 0; i < (times & 3); ++i) frame_.s(wire);
  };
  const auto gather = [&] {
    for_each_bit(wires ^ bit(root), [&](int wire) { frame_.cx(wire, root); });
  };
  for_each_bit(word.x, [&](int wire) { turn(wire, -int(bit_at(word.z, wire))), frame_.h(wire); });
  gather(), turn(root, turns), gather();
  for_each_bit(word.x, [&](int wire) { frame_.h(wire), turn(wire, bit_at(word.z, wire)); });
  scalar_ *= std::polar(1.0, -turns * kQuarterTurn / 2);
}

}  // namespace simulator::sector::find
