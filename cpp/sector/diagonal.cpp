#include "sector/diagonal.hpp"

#include <algorithm>
#include <map>

namespace simulator::sector {
namespace {

// The tables have 64 MiB, unless the three that any one phase may need take more.
constexpr std::size_t kMostEntries = 1 << 22;
// A bound on the pairs that are kept for later ops, which is 128 MiB.
constexpr std::size_t kMostListed = 1 << 24;

// The strings that meet a condition, and have a parity under its sign.
struct Condition {
  String mask = 0, value = 0, sign = 0;
  bool is_odd = false;

  bool operator==(const Condition&) const = default;
  bool operator()(String string) const {
    return (string & mask) == value && odd(string & sign) == is_odd;
  }
};

// Multiplies each string's entry by a phase op's factor, for that op's part at `shift`.
void multiply(Complex* entries, std::span<const String> strings, const Op& op, int shift,
              bool is_odd) {
  const auto mask = String(op.mask >> shift), value = String(op.value >> shift);
  const auto sign = String(op.sign >> shift);
  const Complex factors[] = {op.matrix[is_odd ? 3 : 0], op.matrix[is_odd ? 0 : 3]};
  for (std::size_t i = 0; i < strings.size(); ++i) {
    if ((strings[i] & mask) == value) entries[i] *= factors[odd(strings[i] & sign)];
  }
}

// The amplitudes of one side's strings with as many ones as `start`, after the ops at `shift`.
std::vector<Complex> evolved(int wires, String start, std::span<const Op> ops, int shift) {
  const std::vector<String> strings = strings_of(wires, count(start));
  const Numbering& number = numbering();
  std::vector<Complex> state(strings.size());
  state[number(start)] = 1;
  // The pairs of each op, since most are on the same few wires.
  std::map<std::array<String, 3>, std::vector<std::pair<std::uint32_t, std::uint32_t>>> lists;
  for (const Op& op : ops) {
    if (bool(op.wires() & kRowWires) != bool(shift)) continue;
    const auto flip = String(op.flip >> shift), mask = String(op.mask >> shift);
    const auto value = String(op.value >> shift), sign = String(op.sign >> shift);
    if (lists.size() * strings.size() > kMostListed) lists.clear();
    const auto [list, is_new] = lists.try_emplace({flip, mask, value});
    for (std::uint32_t i = 0; is_new && i < strings.size(); ++i) {
      if ((strings[i] & mask) == value) list->second.emplace_back(i, number(strings[i] ^ flip));
    }
    const Matrix2& even = op.matrix;
    const Matrix2 matrices[] = {
        even, flip ? Matrix2{even[0], -even[1], -even[2], even[3]} : Matrix2{even[3]}};
    for (const auto& [low, high] : list->second) {
      const Matrix2& m = matrices[sign && odd(strings[low] & sign)];
      const Complex x = state[low], y = state[high];
      if (flip) state[high] = m[2] * x + m[3] * y;
      state[low] = flip ? m[0] * x + m[1] * y : m[0] * x;
    }
  }
  return state;
}

}  // namespace

Factors Factors::of_phases(const Space& space, std::vector<Op>& phases) {
  const std::size_t width = space.columns.size();
  const std::size_t most = std::clamp<std::size_t>(kMostEntries / (width + 1), 3, 64);
  Factors factors{
      std::vector<Complex>(space.rows.size(), 1), std::vector<Mask>(space.rows.size()), {}};
  std::vector<Condition> conditions;
  const auto table_for = [&](const Condition& condition) {
    const std::size_t place = std::ranges::find(conditions, condition) - conditions.begin();
    if (place == conditions.size()) conditions.push_back(condition);
    factors.tables.resize(conditions.size() * width, 1);
    return factors.tables.data() + place * width;
  };
  std::erase_if(phases, [&](const Op& op) {
    if (!column_of(op.wires())) {
      return multiply(factors.rows.data(), space.rows, op, kRowShift, false), true;
    }
    const Condition even{row_of(op.mask), row_of(op.value), row_of(op.sign)};
    const bool is_known = std::ranges::find(conditions, even) != conditions.end();
    if (!is_known && conditions.size() + 2 > most) return false;
    multiply(table_for(even), space.columns, op, 0, false);
    if (even.sign)
      multiply(table_for({even.mask, even.value, even.sign, true}), space.columns, op, 0, true);
    return true;
  });
  for (std::size_t table = 0; table < conditions.size(); ++table) {
    for (std::size_t row = 0; row < space.rows.size(); ++row) {
      factors.selections[row] |= Mask{conditions[table](space.rows[row])} << table;
    }
  }
  return factors;
}

Factors Factors::of_product(const Space& space, Mask code, std::span<const Op> ops) {
  Factors factors{std::vector<Complex>(space.rows.size()), std::vector<Mask>(space.rows.size(), 1),
                  std::vector<Complex>(space.columns.size())};
  for (const Block& block : space.blocks) {
    if (block.row_ones != count(row_of(code))) continue;
    const std::vector<Complex> rows = evolved(space.shape.row_wires, row_of(code), ops, kRowShift);
    for (std::uint32_t row = 0; row < block.height; ++row) {
      factors.rows[block.first_row + row] = rows[numbering()(block.rows[row])];
    }
    std::ranges::copy(evolved(space.shape.column_wires, column_of(code), ops, 0),
                      factors.tables.begin() + block.first_column);
  }
  return factors;
}

}  // namespace simulator::sector
