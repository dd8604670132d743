// The tables of noisy trajectories, whose Pauli errors are carried along as a frame.
//
// A trajectory's state is a Pauli word, its frame, times the amplitudes that are stored. An error
// only changes the frame. A Clifford gate turns it into another word, and any other gate is
// conjugated by it, which keeps the gate's kind. So all trajectories share one plan, and errors add
// no step to it. The frame's phase is global, and is never read.
#pragma once

#include <string>
#include <unordered_map>

#include "pauli/tableau.hpp"
#include "plan/ir/gates.hpp"

namespace simulator::noise {

// A Pauli word on k wires as Python passes it, with x | z << k for X^x Z^z.
using PackedPauli = Mask;

// The operators of a channel: each is a table followed by a word, and the first is the usual one.
// A Pauli channel has none.
struct Operators {
  std::vector<Complex> tables;
  std::vector<PackedPauli> words;
  bool diagonal = false;
};

// Where a trajectory departs from the usual operators: rising numbers of channels, ended by a
// negative one, each with the number of an operator or, of a Pauli channel, a word.
struct Errors {
  std::span<const std::int32_t> sites;
  std::span<const Mask> choices;
};

class FramedGates {
 public:
  // The offset in a channel's record is its place in `channels`. Unless it `keeps_frame`, the last
  // gates apply the frame to the amplitudes.
  FramedGates(std::span<const GateRecord> records, std::span<const int> operands,
              const KnownTables& known, std::vector<Operators> channels, bool keeps_frame);

  // The gates to plan and run. A pattern holds for every trajectory.
  std::vector<GateRecord> records;
  std::vector<int> operands;
  std::vector<Complex> constants;
  Pattern patterns;

  // Their entries with no error, from those of the gates that were given.
  std::vector<Complex> usual_values(Values given) const;

  // Writes one trajectory's entries, and returns the X part of its last frame.
  Mask fill(Values usual, Errors errors, Complex* values) const;

 private:
  enum class Kind : std::uint8_t { kClifford, kConjugated, kChannel, kFrame };

  struct Item {
    Kind kind;
    int first_wire, bits;  // Its wires are in `wires_`.
    std::size_t offset = 0;
    bool diagonal = false;
    // What a gate on up to two wires turns the frame into. If its table is conjugated, that makes
    // up the difference, so any images are right.
    Tableau<std::uint8_t, 2> tableau{};
    int channel = 0;
  };

  // A table that is taken from the given values. It may spell out the gate's controls.
  struct Source {
    GateRecord given;
    std::size_t offset;
    bool whole, diagonal;
  };

  void add_gate(const GateRecord& given, std::span<const int> wires, const KnownTables& known);
  void add_narrow_gate(const GateRecord& given, std::span<const int> wires,
                       const KnownTables& known);
  void add_unchanged(const GateRecord& given, std::span<const int> wires, const KnownTables& known);
  void add_channel(int channel, std::span<const int> wires);
  void apply_frame(Mask wires);
  Item& add_item(Kind kind, std::span<const int> wires);
  void add_slot(Item& item, std::span<const int> wires, Values usual,
                std::span<const Entry> pattern);
  void add_table(Values usual, std::span<const Entry> pattern);

  std::vector<Operators> channels_;
  std::vector<Item> items_;
  std::vector<int> wires_;
  std::vector<Source> sources_;
  std::unordered_map<std::string, std::size_t> offsets_;  // Of constants, by a table's bytes.
  Mask framed_ = 0;  // The wires on which some trajectory may have a frame so far.
};

}  // namespace simulator::noise
