#include "plan/planner.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "plan/search/choose.hpp"

namespace simulator {
namespace {

// Passes on a state this many bits below quick_bits cost less than planning one more of them.
constexpr int kSmallestGrowth = 3;
constexpr int kMaxGrowthLevels = 7;
constexpr std::size_t kLookAheadOps = 2048;
constexpr int kMaxStageWidth = 32;

// The work in a typical pass, which has about ten two-wire blocks.
constexpr double kTypicalWeight = 20;

std::vector<int> identity(std::size_t size) {
  std::vector<int> numbers(size);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// Fuses the first gates, as many as the allowance admits, and sets `taken` to their number.
std::shared_ptr<const FusedCircuit> read_circuit(std::span<const GateRecord> records,
                                                 std::span<const int> operands,
                                                 const KnownTables& known, const StateShape& shape,
                                                 const TileModel& model, Allowance allowance,
                                                 std::vector<int>& wire_of_qubit,
                                                 std::size_t& taken) {
  const int rank_bits = shape.position.size() - shape.local_bits;
  const auto [gates, end] =
      with_rotations(read_gates(records, operands, known.constants, wire_of_qubit), known,
                     {model, shape.local_bits, rank_bits, shape.adjoint, allowance});
  taken = end.value_or(records.size());
  if (end) {
    // The SWAPs that were left out have relabelled the wires too.
    wire_of_qubit = identity(wire_of_qubit.size());
    read_gates(records.first(taken), operands, known.constants, wire_of_qubit);
  }
  const Fusion tiled = shape.adjoint ? Fusion::kAdjoint : Fusion::kForward;
  const Fusion fusion = model.whole_shard() ? Fusion::kNone : tiled;
  return std::make_shared<const FusedCircuit>(fuse(gates, known, fusion, wire_of_qubit));
}

TileModel adapted(TileModel model, const StateShape& shape) {
  if (shape.adjoint) {
    // The co-state takes half the tile, and a cross matrix must span all of a block's wires.
    model.tile_bits -= 1;
    model.max_selectors = 0;
    model.max_steps /= 2;
    for (double& cost : model.block_cost) cost *= 2;
  }
  return model;
}

OpList front_of(const OpList& ops) {
  return {ops.begin(), ops.begin() + std::min(ops.size(), kLookAheadOps)};
}

}  // namespace

Planner::Planner(std::span<const GateRecord> records, std::span<const int> operands,
                 const KnownTables& known, const StateShape& shape, const TileModel& model,
                 Allowance allowance)
    : model_(adapted(model, shape)),
      wire_of_qubit_(identity(shape.position.size())),
      circuit_(
          read_circuit(records, operands, known, shape, model, allowance, wire_of_qubit_, gates_)),
      placement_(circuit_, shape, model_),
      price_(model_.pass_cost(kTypicalWeight / 2 * model_.block_cost[2]) / kTypicalWeight) {
  const Mask wires = low_bits(shape.position.size());
  const Placement entry = placement_.placement();
  std::vector<Stage> stages{{entry, identity(circuit_->ops.size())}};
  if (entry.global) {
    const int host_bits = shape.spilled ? shape.near_bits : 0;
    const int spare = std::clamp(shape.local_bits + host_bits - model.quick_bits, 0, 16);
    const int width = std::min(1 << spare, kMaxStageWidth);
    stages = plan_stages(circuit_->footprints, wires, entry, shape.blank, shape.spilled, width);
  }
  for (Stage& stage : stages) add_segments(std::move(stage));
}

void Planner::add_segments(Stage stage) {
  const Footprints footprints = circuit_->footprints;
  const Mask local = low_bits(wire_of_qubit_.size()) & ~stage.placement.global;
  const std::size_t first = segments_.size();
  const auto is_rotation = [&](int op) { return footprints[op].kind == OpKind::kRotation; };
  do {
    OpList ops = take_runnable(footprints, stage.ops, [&](int op) {
      return footprints[op].kind != OpKind::kWide && !is_rotation(op);
    });
    segments_.push_back({{std::move(ops), local}, std::nullopt, {}});
    if (stage.ops.empty()) break;
    if (is_rotation(stage.ops.front())) {
      segments_.back().apart = take_runnable(footprints, stage.ops, is_rotation);
    } else {
      segments_.back().apart = {stage.ops.front()};
      stage.ops.erase(stage.ops.begin());
    }
  } while (!stage.ops.empty());
  segments_[first].move = stage.placement;
}

void Planner::enter_stage(Placement placement) {
  const Segment& segment = segments_.front().segment;
  if (placement != placement_.placement()) {
    const WireLimit tile{model_.tile_bits};
    const auto tiles = choose_wires(
        demands_of(circuit_->footprints, front_of(segment.ops), tile, segment.allowed), tile, 2);
    placement_.finish_pass({tiles.empty() ? 0 : tiles[0].wires, segment.allowed});
    placement_.move_to(placement);
  }
  add_growth_segments();
}

// Splits the front segment so that wires in |0> become live late, the least needed last. Each wire
// that is kept in |0> halves the cost of a pass.
void Planner::add_growth_segments() {
  OpList& ops = segments_.front().segment.ops;
  const Mask local = segments_.front().segment.allowed, fresh = local & ~placement_.history().live;
  const int smallest = std::max(model_.tile_bits, model_.quick_bits - kSmallestGrowth);
  const int levels = std::min({count(fresh), count(local) - smallest, kMaxGrowthLevels});
  if (levels <= 0) return;
  const Footprints footprints = circuit_->footprints;
  const Demands demands = demands_of(footprints, front_of(ops), {count(local) - 1}, local);
  std::vector<Mask> absent{0};
  for (int level = 0; level < levels; ++level) {
    absent.push_back(exclude_wires(demands, absent.back(), fresh, 1, 1)[0].wires);
  }
  std::vector<QueuedSegment> growth;
  for (int level = levels; level > 0; --level) {
    const Mask allowed = local & ~absent[level];
    growth.push_back({{take_within(footprints, ops, allowed), allowed}, std::nullopt, {}});
  }
  segments_.insert(segments_.begin(), growth.begin(), growth.end());
}

std::optional<Action> Planner::next() {
  const std::lock_guard guard(mutex_);
  for (;;) {
    if (auto action = placement_.take()) {
      if (auto* pass = std::get_if<RotationPass>(&*action)) {
        pass->progress = double(planned_ops_ += pass->steps.size()) / circuit_->ops.size();
      }
      return action;
    }
    if (complete_) return std::nullopt;
    if (segments_.empty()) {
      placement_.complete();
      complete_ = true;
    } else if (!search_) {
      start_segment();
    } else if (auto pass = search_->next()) {
      for (const Step& step : pass->steps) planned_ops_ += step.ops.size();
      placement_.add_pass(std::move(*pass), double(planned_ops_) / circuit_->ops.size());
    } else {
      end_segment();
    }
  }
}

void Planner::start_segment() {
  if (const auto move = std::exchange(segments_.front().move, std::nullopt)) enter_stage(*move);
  QueuedSegment& queued = segments_.front();
  const Footprints footprints = circuit_->footprints;
  const Mask allowed = queued.segment.allowed;
  queued.segment.last = segments_.size() == 1 || !queued.apart.empty();
  if (!queued.segment.last) {
    queued.segment.allowed_next = segments_[1].segment.allowed;
    queued.segment.price_next =
        std::ldexp(1.0, count(queued.segment.allowed_next) - count(allowed));
    // A stage that brings in wires in |0> starts with a smaller state.
    if (segments_[1].move &&
        !subset(queued.segment.allowed_next, allowed | placement_.history().live)) {
      queued.segment.price_next /= 2;
    }
  }
  if ((model_.whole_shard() || model_.op_by_op) && !queued.segment.ops.empty()) {
    planned_ops_ += queued.segment.ops.size();
    const Step all{.kind = StepKind::kSequence, .ops = std::exchange(queued.segment.ops, {})};
    placement_.add_pass({allowed, {all}}, double(planned_ops_) / footprints.size());
  }
  const int effort = count(allowed) - model_.quick_bits;
  search_.emplace(PassSearch(footprints, model_, std::move(queued.segment), placement_.history(),
                             effort, price_),
                  model_.asynchronous ? effort : 0);
}

void Planner::end_segment() {
  const OpList leftovers = search_->leftovers();
  price_ = search_->price();
  search_.reset();
  for (int index : segments_.front().apart) {
    const Op& op = circuit_->ops[index];
    placement_.finish_pass({});
    op.step ? placement_.add_rotations(op) : placement_.add_wide_gate(op);
    planned_ops_ += !op.step;
  }
  segments_.pop_front();
  if (leftovers.empty()) return;
  OpList& following = segments_.front().segment.ops;
  following.insert(following.begin(), leftovers.begin(), leftovers.end());
}

std::vector<int> Planner::exit_positions() const {
  const std::lock_guard guard(mutex_);
  std::vector<int> position;
  for (int wire : wire_of_qubit_) position.push_back(placement_.position()[wire]);
  return position;
}

}  // namespace simulator
