#include "plan/generic.hpp"

#include <algorithm>

#include "plan/ops.hpp"

namespace simulator {
namespace {

bool is_unit(Complex entry) { return std::abs(std::norm(entry) - 1) < 8 * kNegligible; }

}  // namespace

void GenericTables::widen(Complex* table, int bits, bool diagonal) {
  if (bits > kBlockBits) return;
  const Mask size = bit(bits), stride = diagonal ? 1 : size + 1;
  std::vector<Mask> flips;
  for (Mask entry = 0; !diagonal && entry < size * size; ++entry) {
    const Mask flip = entry / size ^ entry % size;
    if (flip && !negligible(table[entry]) && !std::ranges::count(flips, flip))
      flips.push_back(flip);
  }
  bool unit = true;
  for (Mask row = 0; row < size; ++row) unit &= is_unit(table[row * stride]);
  std::fill_n(table, diagonal ? size : size * size, 0);
  for (Mask row = 0; row < size; ++row) {
    table[row * stride] = std::polar(unit ? 1 : 1 + (angle() - 1.5) / 1000, angle());
  }
  for (Mask flip : flips) {
    for (Mask row = 0; row < size; ++row) {
      if (row > (row ^ flip)) continue;
      const Complex turn = std::polar(1.0, angle() / 2), phase = std::polar(1.0, angle());
      for (Mask column = 0; column < size; ++column) {
        Complex &upper = table[row * size + column], &lower = table[(row ^ flip) * size + column];
        const Complex mixed = turn.real() * upper - turn.imag() * lower;
        lower = phase * (turn.imag() * upper + turn.real() * lower);
        upper = mixed;
      }
    }
  }
}

void GenericTables::scramble(Complex* entries, std::size_t size) {
  for (Complex& entry : std::span(entries, size)) {
    const double modulus = is_unit(entry) ? 1 : 1 + (angle() - 1.5) / 1000;
    entry = negligible(entry) ? 0 : std::polar(modulus, angle());
  }
}

}  // namespace simulator
