#include "noise/frames.hpp"

#include <algorithm>
#include <optional>

#include "plan/ir/ops.hpp"

namespace simulator::noise {
namespace {

// Rounding errors in a Clifford gate whose angles were printed with all their digits.
constexpr double kTolerance = 1e-13;

using Narrow = std::array<Complex, 16>;

std::size_t size_of(int bits, bool diagonal) { return bit(diagonal ? bits : 2 * bits); }

PauliString<> unpacked(PackedPauli code, int bits) { return {code & low_bits(bits), code >> bits}; }

// Writes leaving^dagger table entering. Of a diagonal, the two words must be the same.
void conjugate(const Complex* table, int bits, bool diagonal, PauliString<> entering,
               PauliString<> leaving, Complex* out) {
  const Mask size = bit(bits), column_flip = entering.x, row_flip = leaving.x;
  for (Mask row = 0; row < size; ++row) {
    if (diagonal) out[row] = table[row ^ row_flip];
    for (Mask column = 0; !diagonal && column < size; ++column) {
      const Complex entry = table[(row ^ row_flip) * size + (column ^ column_flip)];
      out[row * size + column] = odd((row & leaving.z) ^ (column & entering.z)) ? -entry : entry;
    }
  }
}

// The matrix of a gate on at most two wires, controls included, as numbers or as a pattern.
template <class T>
std::array<T, 16> whole_matrix(const GateRecord& gate, const T* table) {
  const Mask inner = bit(gate.targets), size = bit(gate.wires());
  const Mask first = low_bits(gate.controls) * inner;
  std::array<T, 16> matrix{};
  for (Mask row = 0; row < size; ++row) matrix[row * (size + 1)] = T{1};
  for (Mask entry = 0; entry < gate.table_size(); ++entry) {
    const Mask column = entry % inner, row = gate.is_diagonal() ? column : entry / inner;
    matrix[(first + row) * size + first + column] = table[entry];
  }
  return matrix;
}

// The word that another turns into on its way through a gate, if it stays a word, up to its sign.
std::optional<PauliString<std::uint8_t>> image_of(PauliString<> word, const Narrow& matrix,
                                                  int bits) {
  const auto norm = [](Complex entry) { return std::norm(entry); };
  const auto largest = std::ranges::max_element(matrix, {}, norm) - matrix.begin();
  for (PackedPauli code = 1; code < bit(2 * bits); ++code) {
    const PauliString<> image = unpacked(code, bits);
    // Most candidates fail at once, by moving the largest entry to where a smaller one is.
    const Complex moved = matrix[largest ^ (image.x << bits | word.x)];
    if (std::norm(moved) <= 0.25 * std::norm(matrix[largest])) continue;
    Narrow turned{};
    conjugate(matrix.data(), bits, false, word, image, turned.data());
    const Complex phase = turned[largest] / matrix[largest];
    const auto agree = [&](Complex a, Complex b) {
      return std::norm(a - phase * b) < kTolerance * kTolerance;
    };
    if (std::norm(phase) > 0.5 && std::ranges::equal(turned, matrix, agree)) {
      return PauliString<std::uint8_t>{std::uint8_t(image.x), std::uint8_t(image.z)};
    }
  }
  return std::nullopt;
}

// The tableau of a gate on at most two wires, without its signs, if the gate is Clifford.
std::optional<Tableau<std::uint8_t, 2>> tableau_of(const Narrow& matrix, int bits) {
  Tableau<std::uint8_t, 2> tableau;
  for (int i = 0; i < bits; ++i) {
    const auto x = image_of({.x = bit(i)}, matrix, bits);
    const auto z = x ? image_of({.z = bit(i)}, matrix, bits) : std::nullopt;
    if (!z) return std::nullopt;
    tableau.xs[i] = *x, tableau.zs[i] = *z;
  }
  return tableau;
}

// The row of each column's entry, if the matrix has one entry in each row and column.
std::optional<std::array<Mask, 4>> permutation_of(std::span<const Entry> matrix, int bits) {
  std::array<Mask, 4> rows{};
  Mask entries = 0, used_rows = 0, used_columns = 0;
  for (Mask entry = 0; entry < bit(2 * bits); ++entry) {
    if (matrix[entry].is_zero()) continue;
    rows[entry & low_bits(bits)] = entry >> bits;
    ++entries, used_rows |= bit(entry >> bits), used_columns |= bit(entry & low_bits(bits));
  }
  if (entries != bit(bits) || Mask(count(used_rows & used_columns)) != entries) return std::nullopt;
  return rows;
}

// Widens a pattern, so that it holds however its nonzero entries trade places and signs.
void admit_shuffles(std::span<Entry> pattern) {
  Entry all{Entry::kPhase};
  for (Entry entry : pattern) all = entry.is_zero() ? all : either(all, entry);
  for (Entry& entry : pattern) entry = entry.is_zero() ? entry : all;
}

}  // namespace

FramedGates::FramedGates(std::span<const GateRecord> given, std::span<const int> wires,
                         const KnownTables& known, std::vector<Operators> channels,
                         bool keeps_frame)
    : channels_(std::move(channels)) {
  for (const GateRecord& record : given) {
    const auto own = wires.first(record.wires());
    wires = wires.subspan(own.size());
    if (record.is_channel()) {
      add_channel(record.offset, own);
    } else {
      add_gate(record, own, known);
    }
  }
  if (!keeps_frame) apply_frame(framed_);
  offsets_ = {};
}

void FramedGates::add_gate(const GateRecord& given, std::span<const int> wires,
                           const KnownTables& known) {
  const auto targets = wires.first(given.targets);
  if (wires.size() > 2) {
    apply_frame(mask_of(given.targets > kBlockBits ? wires : wires.subspan(given.targets)));
  }
  if (!(framed_ & mask_of(wires))) return add_unchanged(given, wires, known);
  if (wires.size() <= 2) return add_narrow_gate(given, wires, known);
  Item& item = add_item(Kind::kConjugated, targets);
  item.diagonal = given.is_diagonal();
  Pattern pattern = given.pattern(known);
  admit_conjugates(pattern, item.bits, item.diagonal);
  add_slot(item, wires, known.constants.subspan(given.offset, pattern.size()), pattern);
  records.back().controls = given.controls, records.back().open_controls = given.open_controls;
  sources_.push_back({given, item.offset, false, item.diagonal});
}

void FramedGates::add_narrow_gate(const GateRecord& given, std::span<const int> wires,
                                  const KnownTables& known) {
  Narrow matrix = whole_matrix(given, &known.constants[given.offset]);
  Item& item = add_item(Kind::kClifford, wires);
  const int bits = item.bits;
  framed_ |= mask_of(wires);
  if (const auto tableau = given.is_variable() ? std::nullopt : tableau_of(matrix, bits)) {
    item.tableau = *tableau;
    return add_unchanged(given, wires, known);
  }

  // On two wires every permutation is affine. If X follows it, the entries stay in their places.
  item.kind = Kind::kConjugated;
  auto entries = whole_matrix(given, given.pattern(known).data());
  const auto rows = permutation_of(entries, bits);
  item.diagonal = rows && (*rows)[0] == 0;
  for (int i = 0; rows && i < bits; ++i) {
    item.tableau.xs[i].x = (*rows)[bit(i)] ^ (*rows)[0];
    item.diagonal &= item.tableau.xs[i].x == bit(i);
  }
  for (Mask row = 0; item.diagonal && row < bit(bits); ++row) {
    matrix[row] = matrix[row << bits | row], entries[row] = entries[row << bits | row];
  }
  const auto pattern = std::span(entries).first(size_of(bits, item.diagonal));
  rows ? admit_shuffles(pattern) : admit_conjugates(pattern, bits, false);
  add_slot(item, wires, std::span(matrix).first(pattern.size()), pattern);
  sources_.push_back({given, item.offset, true, item.diagonal});
}

void FramedGates::add_unchanged(const GateRecord& given, std::span<const int> wires,
                                const KnownTables& known) {
  const auto table = known.constants.subspan(given.offset, given.table_size());
  std::size_t offset = constants.size();
  if (given.is_variable()) {
    sources_.push_back({given, offset, false, given.is_diagonal()});
  } else {
    // A diagonal and a matrix may have the same bytes, but not the same identity to be skipped by.
    std::string bytes(reinterpret_cast<const char*>(table.data()), table.size_bytes());
    offset = offsets_.try_emplace(bytes += given.is_diagonal(), offset).first->second;
  }
  if (offset == constants.size()) add_table(table, given.pattern(known));
  records.emplace_back(given).offset = offset;
  operands.insert(operands.end(), wires.begin(), wires.end());
}

void FramedGates::add_channel(int channel, std::span<const int> wires) {
  const Operators& operators = channels_.at(channel);
  Item& item = add_item(Kind::kChannel, wires);
  item.channel = channel, item.diagonal = operators.diagonal;
  framed_ |= mask_of(wires);
  if (operators.words.empty()) return;
  const std::size_t size = size_of(item.bits, item.diagonal);
  const Pattern all = pattern_of(operators.tables);
  Pattern pattern(all.begin(), all.begin() + size);
  for (std::size_t entry = size; entry < all.size(); ++entry) {
    pattern[entry % size] = either(pattern[entry % size], all[entry]);
  }
  admit_conjugates(pattern, item.bits, item.diagonal);
  add_slot(item, wires, std::span(operators.tables).first(size), pattern);
}

void FramedGates::apply_frame(Mask wires) {
  static constexpr Complex kIdentity[] = {1, 0, 0, 1};
  static const Pattern any_word(4, {Entry::kAnything});
  for (const int wire : members(wires & framed_)) {
    add_slot(add_item(Kind::kFrame, {&wire, 1}), {&wire, 1}, kIdentity, any_word);
  }
  framed_ &= ~wires;
}

FramedGates::Item& FramedGates::add_item(Kind kind, std::span<const int> wires) {
  items_.push_back({kind, int(wires_.size()), int(wires.size())});
  wires_.insert(wires_.end(), wires.begin(), wires.end());
  return items_.back();
}

// Adds a gate whose table each trajectory fills in.
void FramedGates::add_slot(Item& item, std::span<const int> wires, Values usual,
                           std::span<const Entry> pattern) {
  item.offset = constants.size();
  const auto flags = GateRecord::kVariable | (item.diagonal ? GateRecord::kDiagonalTable : 0);
  records.push_back({item.bits, 0, 0, flags, std::int64_t(item.offset)});
  operands.insert(operands.end(), wires.begin(), wires.end());
  add_table(usual, pattern);
}

void FramedGates::add_table(Values usual, std::span<const Entry> pattern) {
  constants.insert(constants.end(), usual.begin(), usual.end());
  patterns.insert(patterns.end(), pattern.begin(), pattern.end());
}

std::vector<Complex> FramedGates::usual_values(Values given) const {
  std::vector<Complex> values = constants;
  for (const auto& [gate, offset, whole, diagonal] : sources_) {
    if (!gate.is_variable()) continue;
    const int bits = whole ? gate.wires() : gate.targets;
    const Narrow matrix = whole ? whole_matrix(gate, &given[gate.offset]) : Narrow{};
    for (Mask entry = 0; entry < size_of(bits, diagonal); ++entry) {
      values[offset + entry] =
          whole ? matrix[diagonal ? entry << bits | entry : entry] : given[gate.offset + entry];
    }
  }
  return values;
}

Mask FramedGates::fill(Values usual, Errors errors, Complex* values) const {
  std::ranges::copy(usual, values);
  PauliString<> frame;
  std::size_t next = 0;
  int site = 0;
  for (const Item& item : items_) {
    const std::span wires(wires_.data() + item.first_wire, item.bits);
    const PauliString<> word = frame.on(wires);
    Complex* const out = values + item.offset;
    if (item.kind == Kind::kChannel) {
      const bool errs = next < errors.sites.size() && errors.sites[next] == site;
      const Mask choice = errs ? errors.choices[next++] : 0;
      const Operators& operators = channels_[item.channel];
      ++site;
      const PackedPauli error = operators.words.empty() ? choice : operators.words[choice];
      if (error) frame.multiply_on(wires, unpacked(error, item.bits));
      if (operators.words.empty() || !(word.x | word.z | choice)) continue;
      const Complex* table = &operators.tables[choice * size_of(item.bits, item.diagonal)];
      conjugate(table, item.bits, item.diagonal, word, word, out);
    } else if (word.x | word.z) {
      PauliString<> image;
      if (item.kind != Kind::kFrame) image = item.bits > 2 ? word : item.tableau(word);
      frame.multiply_on(wires, word * image);
      if (item.kind == Kind::kClifford) continue;
      conjugate(&usual[item.offset], item.bits, item.diagonal, word, image, out);
    }
  }
  return frame.x;
}

}  // namespace simulator::noise
