#include "noise/frames.hpp"

#include <algorithm>
#include <optional>

#include "plan/ops.hpp"

namespace simulator::noise {
namespace {

// Rounding errors in a Clifford gate whose angles were printed with all their digits.
constexpr double kTolerance = 1e-13;

using Narrow = std::array<Complex, 16>;

std::size_t size_of(int bits, bool diagonal) { return bit(diagonal ? bits : 2 * bits); }

bool is_diagonal(const GateRecord& record) { return record.flags & GateRecord::kDiagonalTable; }

Mask mask_of(std::span<const int> wires) {
  Mask mask = 0;
  for (int wire : wires) mask |= bit(wire);
  return mask;
}

// Writes leaving^dagger table entering. Of a diagonal, the two words must be the same.
void conjugate(const Complex* table, int bits, bool diagonal, Mask entering, Mask leaving,
               Complex* out) {
  const Mask size = bit(bits), column_flip = entering % size, row_flip = leaving % size;
  for (Mask row = 0; row < size; ++row) {
    if (diagonal) out[row] = table[row ^ row_flip];
    for (Mask column = 0; !diagonal && column < size; ++column) {
      const Complex entry = table[(row ^ row_flip) * size + (column ^ column_flip)];
      const int signs = count((row & leaving >> bits) ^ (column & entering >> bits));
      out[row * size + column] = signs % 2 ? -entry : entry;
    }
  }
}

// The matrix of a gate on at most two wires, controls included.
Narrow whole_matrix(const GateRecord& gate, Values values) {
  const Mask inner = bit(gate.targets), size = inner << (gate.controls + gate.open_controls);
  const Mask first = low_bits(gate.controls) * inner;
  Narrow matrix{};
  for (Mask row = 0; row < size; ++row) matrix[row * (size + 1)] = 1;
  for (Mask entry = 0; entry < size_of(gate.targets, is_diagonal(gate)); ++entry) {
    const Mask column = entry % inner, row = is_diagonal(gate) ? column : entry / inner;
    matrix[(first + row) * size + first + column] = values[gate.offset + entry];
  }
  return matrix;
}

// The word that another turns into on its way through a gate, if it stays a word.
std::optional<Mask> image_of(Mask word, const Narrow& matrix, int bits) {
  const auto norm = [](Complex entry) { return std::norm(entry); };
  const auto largest = std::ranges::max_element(matrix, {}, norm) - matrix.begin();
  for (Mask image = 1; image < bit(2 * bits); ++image) {
    Narrow turned{};
    conjugate(matrix.data(), bits, false, word, image, turned.data());
    const Complex phase = turned[largest] / matrix[largest];
    const auto agree = [&](Complex a, Complex b) {
      return std::norm(a - phase * b) < kTolerance * kTolerance;
    };
    if (std::norm(phase) > 0.5 && std::ranges::equal(turned, matrix, agree)) return image;
  }
  return std::nullopt;
}

// The row of each column's entry, if the matrix has one entry in each row and column.
std::optional<std::array<Mask, 4>> permutation_of(const Narrow& matrix, int bits) {
  std::array<Mask, 4> rows{};
  Mask entries = 0, used_rows = 0, used_columns = 0;
  for (Mask entry = 0; entry < bit(2 * bits); ++entry) {
    if (negligible(matrix[entry])) continue;
    rows[entry & low_bits(bits)] = entry >> bits;
    ++entries, used_rows |= bit(entry >> bits), used_columns |= bit(entry & low_bits(bits));
  }
  if (entries != bit(bits) || Mask(count(used_rows & used_columns)) != entries) return std::nullopt;
  return rows;
}

// A Pauli word on all wires.
struct Frame {
  Mask x = 0, z = 0;

  Mask on(const int* wires, int bits) const {
    Mask word = 0;
    for (int i = 0; i < bits; ++i) word |= ((x >> wires[i] & 1) | (z >> wires[i] & 1) << bits) << i;
    return word;
  }

  void multiply(Mask word, const int* wires, int bits) {
    for (int i = 0; word && i < bits; ++i) {
      x ^= (word >> i & 1) << wires[i], z ^= (word >> (bits + i) & 1) << wires[i];
    }
  }
};

}  // namespace

FramedGates::FramedGates(std::span<const GateRecord> given, std::span<const int> wires,
                         Values values, std::vector<Operators> channels, bool keeps_frame)
    : channels_(std::move(channels)) {
  for (const GateRecord& record : given) {
    const auto own = wires.first(record.targets + record.controls + record.open_controls);
    wires = wires.subspan(own.size());
    if (record.flags & GateRecord::kChannel) {
      add_channel(record.offset, own);
    } else {
      add_gate(record, own, values);
    }
  }
  if (!keeps_frame) apply_frame(framed_);
  constants_ = {};
}

void FramedGates::add_gate(const GateRecord& given, std::span<const int> wires, Values values) {
  const auto targets = wires.first(given.targets);
  if (wires.size() > 2) {
    apply_frame(mask_of(given.targets > kBlockBits ? wires : wires.subspan(given.targets)));
  }
  if (!(framed_ & mask_of(wires))) return add_unchanged(given, wires, values);
  if (wires.size() <= 2) return add_narrow_gate(given, wires, values);
  Item& item = add_item(Kind::kConjugated, targets);
  item.diagonal = is_diagonal(given);
  const auto table = values.subspan(given.offset, size_of(item.bits, item.diagonal));
  random_.widen(add_slot(item, wires, table), item.bits, item.diagonal);
  records.back().controls = given.controls, records.back().open_controls = given.open_controls;
  sources_.push_back({given, item.offset, false, item.diagonal});
}

void FramedGates::add_narrow_gate(const GateRecord& given, std::span<const int> wires,
                                  Values values) {
  Narrow matrix = whole_matrix(given, values);
  Item& item = add_item(Kind::kClifford, wires);
  const int bits = item.bits;
  framed_ |= mask_of(wires);
  Images images{};
  bool clifford = !(given.flags & GateRecord::kVariable);
  for (int i = 0; clifford && i < 2 * bits; ++i) {
    clifford = (images[i] = image_of(bit(i), matrix, bits).value_or(0));
  }
  if (clifford) {
    item.images = images;
    return add_unchanged(given, wires, values);
  }

  // On two wires every permutation is affine. If X follows it, the entries stay in their places.
  item.kind = Kind::kConjugated;
  const auto rows = permutation_of(matrix, bits);
  item.diagonal = rows && (*rows)[0] == 0;
  for (int i = 0; rows && i < bits; ++i) {
    item.images[i] = (*rows)[bit(i)] ^ (*rows)[0];
    item.diagonal &= item.images[i] == bit(i);
  }
  for (Mask row = 0; item.diagonal && row < bit(bits); ++row) {
    matrix[row] = matrix[row << bits | row];
  }
  const auto table = std::span(matrix).first(size_of(bits, item.diagonal));
  Complex* const slot = add_slot(item, wires, table);
  rows ? random_.scramble(slot, table.size()) : random_.widen(slot, bits, false);
  sources_.push_back({given, item.offset, true, item.diagonal});
}

void FramedGates::add_unchanged(const GateRecord& given, std::span<const int> wires,
                                Values values) {
  const auto table = values.subspan(given.offset, size_of(given.targets, is_diagonal(given)));
  std::size_t offset = usual_.size();
  if (given.flags & GateRecord::kVariable) {
    sources_.push_back({given, offset, false, is_diagonal(given)});
  } else {
    const std::string bytes(reinterpret_cast<const char*>(table.data()), table.size_bytes());
    offset = constants_.try_emplace(bytes, offset).first->second;
  }
  if (offset == usual_.size()) {
    for (auto* all : {&usual_, &generic}) all->insert(all->end(), table.begin(), table.end());
  }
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
  Complex* const slot = add_slot(item, wires, std::span(operators.tables).first(size));
  // Each entry becomes the one that says most: not zero, and if possible not of modulus 1.
  for (std::size_t entry = size; entry < operators.tables.size(); ++entry) {
    if (std::abs(std::abs(operators.tables[entry]) - std::abs(slot[entry % size])) > kNegligible) {
      slot[entry % size] = 0.5;
    }
  }
  random_.widen(slot, item.bits, item.diagonal);
}

void FramedGates::apply_frame(Mask wires) {
  static constexpr Complex kIdentity[] = {1, 0, 0, 1};
  for (const int wire : members(wires & framed_)) {
    Complex* const slot = add_slot(add_item(Kind::kFrame, {&wire, 1}), {&wire, 1}, kIdentity);
    slot[1] = 1;
    random_.widen(slot, 1, false);
  }
  framed_ &= ~wires;
}

FramedGates::Item& FramedGates::add_item(Kind kind, std::span<const int> wires) {
  items_.push_back({kind, int(wires_.size()), int(wires.size())});
  wires_.insert(wires_.end(), wires.begin(), wires.end());
  return items_.back();
}

// Adds a gate whose table each trajectory fills in, and returns its place among the generic values.
Complex* FramedGates::add_slot(Item& item, std::span<const int> wires,
                               std::span<const Complex> usual) {
  item.offset = usual_.size();
  const auto flags = GateRecord::kVariable | (item.diagonal ? GateRecord::kDiagonalTable : 0);
  records.push_back({item.bits, 0, 0, flags, std::int64_t(item.offset)});
  operands.insert(operands.end(), wires.begin(), wires.end());
  for (auto* all : {&usual_, &generic}) all->insert(all->end(), usual.begin(), usual.end());
  return &generic[item.offset];
}

std::vector<Complex> FramedGates::usual_values(Values given) const {
  std::vector<Complex> values = usual_;
  for (const auto& [gate, offset, whole, diagonal] : sources_) {
    if (!(gate.flags & GateRecord::kVariable)) continue;
    const int bits = gate.targets + (whole ? gate.controls + gate.open_controls : 0);
    const Narrow matrix = whole ? whole_matrix(gate, given) : Narrow{};
    for (Mask entry = 0; entry < size_of(bits, diagonal); ++entry) {
      values[offset + entry] =
          whole ? matrix[diagonal ? entry << bits | entry : entry] : given[gate.offset + entry];
    }
  }
  return values;
}

Mask FramedGates::fill(Values usual, Errors errors, Complex* values) const {
  std::ranges::copy(usual, values);
  Frame frame;
  std::size_t next = 0;
  int site = 0;
  for (const Item& item : items_) {
    const int* const wires = wires_.data() + item.first_wire;
    const Mask word = frame.on(wires, item.bits);
    Complex* const out = values + item.offset;
    if (item.kind == Kind::kChannel) {
      const bool errs = next < errors.sites.size() && errors.sites[next] == site;
      const Mask choice = errs ? errors.choices[next++] : 0;
      const Operators& operators = channels_[item.channel];
      ++site;
      frame.multiply(operators.words.empty() ? choice : operators.words[choice], wires, item.bits);
      if (operators.words.empty() || !(word | choice)) continue;
      const Complex* table = &operators.tables[choice * size_of(item.bits, item.diagonal)];
      conjugate(table, item.bits, item.diagonal, word, word, out);
    } else if (word) {
      Mask image = item.bits > 2 ? word : 0;
      for (int i = 0; item.kind != Kind::kFrame && item.bits <= 2 && i < 4; ++i) {
        image ^= (word >> i & 1) * item.images[i];
      }
      frame.multiply(word ^ image, wires, item.bits);
      if (item.kind == Kind::kClifford) continue;
      conjugate(&usual[item.offset], item.bits, item.diagonal, word, image, out);
    }
  }
  return frame.x;
}

}  // namespace simulator::noise
