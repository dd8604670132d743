// Many Pauli words, stored by qubit so that a Clifford gate conjugates 64 of them at a time.
#pragma once

#include "bits/sparse_bits.hpp"

namespace simulator {

// One letter of a Hermitian Pauli word. Y has both `x` and `z`.
struct Letter {
  int qubit;
  bool x, z;
};
using Word = std::span<const Letter>;

// Row r is a Hermitian word with a sign. Gates act only on the rows in the words from `begin` up to
// `end`, which callers narrow to the rows that still matter.
class PauliColumns {
 public:
  std::size_t begin = 0, end;

  PauliColumns(int qubits, std::size_t rows)
      : end(words_for(rows)), qubits_(qubits), words_(end), bits_((2 * qubits + 1) * words_) {}

  int qubits() const { return qubits_; }
  std::size_t words() const { return words_; }
  Mask* x(int qubit) { return bits_.data() + 2 * qubit * words_; }
  Mask* z(int qubit) { return x(qubit) + words_; }
  Mask* signs() { return x(qubits_); }
  const Mask* x(int qubit) const { return bits_.data() + 2 * qubit * words_; }
  const Mask* z(int qubit) const { return x(qubit) + words_; }
  bool is_negative(std::size_t row) const { return test_bit(x(qubits_), row); }

  // Multiplies the rows in `rows` by a word, but for their signs.
  void multiply(std::span<const WordAt> rows, Word word) {
    for (const Letter& own : word) {
      if (own.x) xor_into(x(own.qubit), rows);
      if (own.z) xor_into(z(own.qubit), rows);
    }
  }
  void multiply(std::uint32_t row, Word word) {
    const WordAt only{bit(row % 64), row / 64};
    multiply({&only, 1}, word);
  }

  void read(std::size_t row, std::vector<Letter>& word) const {
    word.clear();
    for (int qubit = 0; qubit < qubits_; ++qubit) {
      const Letter own{qubit, test_bit(x(qubit), row), test_bit(z(qubit), row)};
      if (own.x || own.z) word.push_back(own);
    }
  }

  // The rows in word number `i` that anticommute with a Pauli word.
  Mask anticommuting(Word word, std::size_t i) const {
    Mask rows = 0;
    for (const Letter& own : word) {
      rows ^= (z(own.qubit)[i] & -Mask(own.x)) ^ (x(own.qubit)[i] & -Mask(own.z));
    }
    return rows;
  }

  // The rows that `kept` has, renumbered from zero.
  PauliColumns rows(std::span<const Mask> kept) const {
    std::vector<std::size_t> firsts{0};
    for (const Mask own : kept) firsts.push_back(firsts.back() + count(own));
    PauliColumns result(qubits_, firsts.back());
    for (int column = 0; column <= 2 * qubits_; ++column) {
      for (std::size_t i = 0; i < words_; ++i) {
        for (Mask left = bits_[column * words_ + i] & kept[i]; left; left &= left - 1) {
          const auto row = firsts[i] + count(kept[i] & low_bits(lowest(left)));
          flip_bit(result.bits_.data() + column * result.words_, row);
        }
      }
    }
    return result;
  }

  // Each takes every row P to G P G^dagger.
  void h(int qubit) {
    Mask *xs = x(qubit), *zs = z(qubit), *minus = signs();
    for (std::size_t i = begin, last = end; i < last; ++i) {
      minus[i] ^= xs[i] & zs[i];
      std::swap(xs[i], zs[i]);
    }
  }
  void cx(int control, int target) {
    Mask *xc = x(control), *zc = z(control), *xt = x(target), *zt = z(target), *minus = signs();
    for (std::size_t i = begin, last = end; i < last; ++i) {
      minus[i] ^= xc[i] & zt[i] & ~(xt[i] ^ zc[i]);
      xt[i] ^= xc[i], zc[i] ^= zt[i];
    }
  }
  void cz(int first, int second) { h(second), cx(first, second), h(second); }
  void s_dag(int qubit) {
    const Letter axis{qubit, false, true};
    turn({&axis, 1}, 3);
  }
  // G is exp(-i quarters pi W / 4), which takes a P that anticommutes with W to (-i W)^quarters P.
  void turn(Word word, int quarters) {
    for (std::size_t i = begin; i < end && quarters % 4; ++i) {
      // The power of i in W P, in two bits.
      Mask low = 0, high = 0;
      for (const Letter& own : word) {
        const Mask xs = x(own.qubit)[i], zs = z(own.qubit)[i];
        const Mask differs = (zs & -Mask(own.x)) ^ (xs & -Mask(own.z));
        const Mask backwards = !own.z ? zs & ~xs : own.x ? xs & ~zs : xs & zs;
        high ^= (low & differs) ^ backwards, low ^= differs;
      }
      signs()[i] ^= low & (quarters == 2 ? low : quarters == 1 ? high : ~high);
      const WordAt changed{low, std::uint32_t(i)};
      if (quarters != 2) multiply({&changed, 1}, word);
    }
  }

 private:
  int qubits_;
  std::size_t words_;
  std::vector<Mask> bits_;
};

}  // namespace simulator
