// Cuts a run of ops into passes, by a beam search that hands out each pass as soon as it is sure.
#pragma once

#include <memory>
#include <optional>

#include "plan/steps.hpp"

namespace simulator {

struct PassChoice {
  Mask tile = 0;  // Wires.
  std::vector<Step> steps;
};

// Ops whose dense wires are all `allowed`, with no exchange between them.
struct Segment {
  OpList ops;
  Mask allowed = 0;
  Mask allowed_next = 0;  // An op that the next segment can run may be left to it,
  double price_next = 1;  // where a pass costs this many times as much.
  bool last = false;      // Or nothing may be left.
};

// A pass stores the wires that the next one shares with it in the pinned bits. So each tile takes
// `pinned_bits` wires from its anchor: the tile before, or the wires already in those bits.
struct TileHistory {
  Mask pinnable = 0;
  Mask live = 0;  // Wires that have amplitudes. The others are still |0>.
};

class PassSearch {
 public:
  // `effort` is the log2 of a pass's running time over the least planning time, and `price` the
  // expected cost of a unit of weight.
  PassSearch(Footprints footprints, const TileModel& model, Segment segment, TileHistory history,
             int effort, double price);

  std::optional<PassChoice> next();

  // Once `next` has returned nothing.
  OpList leftovers() const;
  double price() const { return price_; }

 private:
  struct Node {
    OpWindow pending;
    TileHistory history;
    std::vector<std::shared_ptr<const PassChoice>> path;  // Not yet handed out.
    double cost = 0;
    double done = 0;
    int due = 0;  // Pending ops that may not be left.
    bool finished = false;
  };

  void deepen();
  void expand(const Node& node, std::vector<Node>& children);
  std::vector<Mask> tiles_for(const Node& node) const;
  Mask pad(Mask tile, const TileHistory& history) const;
  std::vector<Step> steps_for(const Node& node, Mask tile) const;
  std::size_t worthwhile_steps(const std::vector<Step>& steps) const;
  Node after(Node node, PassChoice pass) const;

  Footprints footprints_;
  TileModel model_;
  Segment segment_;
  int effort_;
  std::vector<char> due_, everything_;  // By op.
  double total_weight_;
  double expected_price_;
  double price_;  // Corrected by the best path so far.
  std::vector<Node> beam_;
};

}  // namespace simulator
