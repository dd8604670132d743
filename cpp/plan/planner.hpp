// Turns gates into actions, one at a time, so that each can run while the next is planned.
#pragma once

#include <mutex>

#include "plan/emit/placement.hpp"
#include "plan/rotations/ladders.hpp"
#include "plan/search/rollouts.hpp"

namespace simulator {

class Planner {
 public:
  Planner(std::span<const GateRecord> records, std::span<const int> operands,
          const KnownTables& known, const StateShape& shape, const TileModel& model,
          Allowance allowance = {});

  // How many of the gates it plans, which are the first.
  std::size_t gates() const { return gates_; }

  // Plans the next action, if one is left. Threads that call at once each get a different one.
  std::optional<Action> next();

  // The index bit of each qubit, once `next` has returned nothing.
  std::vector<int> exit_positions() const;

 private:
  // A segment that waits to be planned, with the exchange before it and after it
  // one wide gate or a run of rotations.
  struct QueuedSegment {
    Segment segment;
    std::optional<Placement> move;
    OpList apart;
  };

  void add_segments(Stage stage);
  void enter_stage(Placement placement);
  void add_growth_segments();
  void start_segment();
  void end_segment();

  mutable std::mutex mutex_;
  TileModel model_;
  std::vector<int> wire_of_qubit_;
  std::size_t gates_;
  std::shared_ptr<const FusedCircuit> circuit_;
  QubitPlacement placement_;
  std::deque<QueuedSegment> segments_;
  std::optional<RolloutSearch> search_;
  double price_;
  std::size_t planned_ops_ = 0;
  bool complete_ = false;
};

}  // namespace simulator
