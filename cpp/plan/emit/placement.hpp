// Follows each wire's index bit, and turns the search's choices into actions.
#pragma once

#include <deque>
#include <optional>

#include "plan/emit/plan.hpp"
#include "plan/search/passes.hpp"
#include "plan/search/stages.hpp"

namespace simulator {

struct StateShape {
  std::vector<int> position;  // The index bit of each qubit.
  int local_bits = 0;
  int near_bits = 0;   // Rank bits that stay inside a node.
  bool blank = false;  // The state is |0...0>, and has not been written.
  bool adjoint = false;
  bool spilled = false;  // The near bits select one of a rank's shards in host memory instead.
};

class QubitPlacement {
 public:
  QubitPlacement(std::shared_ptr<const FusedCircuit> circuit, const StateShape& shape,
                 const TileModel& model);

  const std::vector<int>& position() const { return position_; }
  Placement placement() const;
  TileHistory history() const;

  void add_pass(PassChoice choice, double progress);

  // Completes the last pass, which leaves the first of `preferred` that it holds in the pinned
  // bits. Must precede the calls below.
  void finish_pass(const std::vector<Mask>& preferred);

  // Writes the zeros of the local wires that are not live yet.
  void fill();
  // Adds the exchange or split that gives this placement.
  void move_to(Placement placement);
  void add_wide_gate(Op op);
  // Queues an op of rotations. Those in a row are cut into passes as they are taken.
  void add_rotations(const Op& op);

  // Leaves every rank's shard written in full.
  void complete();

  // Removes and returns the oldest finished action.
  std::optional<Action> take();

 private:
  Mask wires_at(Mask bits) const;
  void number(int first_bit, std::initializer_list<Mask> groups);

  Pass prototype_;  // The fields that all passes share.
  TileModel model_;
  int near_bits_;
  std::vector<int> position_;
  Mask live_;  // The wires that have amplitudes.
  bool written_;
  std::optional<Pass> open_pass_;
  std::deque<Action> ready_;
  std::deque<RotationStep> rotations_;  // They come after all that is ready.
};

}  // namespace simulator
