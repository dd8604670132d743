// Cuts a segment into passes, by a beam search that returns each pass as soon as it is decided.
#pragma once

#include <memory>
#include <optional>

#include "plan/search/steps.hpp"

namespace simulator {

struct PassChoice {
  Mask tile = 0;  // The wires in the tile.
  std::vector<Step> steps;
};

// A run of ops with no exchange between them, whose dense wires are all `allowed`.
struct Segment {
  OpList ops;
  Mask allowed = 0;
  Mask allowed_next = 0;  // The next segment's `allowed`. Ops within it may be left to it.
  double price_next = 1;  // The cost of a pass in the next segment, relative to this one.
  bool last = false;      // It must run all of its ops: it is the final one, or other work follows.
};

// What earlier passes mean for the next tile. A pass stores the wires that the next one shares with
// it in the pinned bits, so each tile takes `pinned_bits` of its wires from `pinnable`.
struct TileHistory {
  Mask pinnable = 0;  // The tile before, or the wires already in the pinned bits.
  Mask live = 0;      // Wires that have amplitudes. The others are still |0>.
};

class PassSearch {
 public:
  // Starts a search. `effort` is the log2 of a pass's running time over the least planning time,
  // and `price` the expected cost of a unit of weight.
  PassSearch(Footprints footprints, const TileModel& model, Segment segment, TileHistory history,
             int effort, double price);

  std::optional<PassChoice> next();

  // Takes a pass that another search has chosen from the same point.
  void follow(const PassChoice& pass);
  // From here on, breaks ties in another way and at less effort. Variant 0 is the search as it was.
  void vary(int variant) { variant_ = variant; }

  // A guess at the cost of the passes that are still to come.
  double cost_left() const;
  // The cost of the passes so far, and of the other ops at a price in the next segment.
  double cost_with_leftovers(double price) const;

  // The ops left for the next segment. Valid once `next` has returned nothing.
  OpList leftovers() const;
  double price() const { return price_; }

 private:
  struct Node {
    OpWindow pending;
    TileHistory history;
    std::vector<std::shared_ptr<const PassChoice>> path;  // Passes not yet returned.
    double cost = 0;
    double done = 0;
    int due = 0;  // Pending ops that may not be left.
    bool finished = false;
  };

  void advance(const PassChoice& pass);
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
  int full_effort_;
  int effort_ = 0;  // For the pass that is being chosen.
  int chosen_ = 0;
  int variant_ = 0;
  std::vector<char> due_;         // For each op, whether this segment must run it.
  std::vector<char> everything_;  // The same with every op due.
  double total_weight_;
  double expected_price_;
  double price_;  // The cost of a unit of weight, corrected by the best path so far.
  Node reached_;  // After the passes that have been returned.
  std::vector<Node> beam_;
};

}  // namespace simulator
