#include "plan/emit/placement.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace simulator {

QubitPlacement::QubitPlacement(std::shared_ptr<const FusedCircuit> circuit, const StateShape& shape,
                               const TileModel& model)
    : model_(model),
      near_bits_(shape.near_bits),
      position_(shape.position),
      live_(shape.blank ? 0 : low_bits(position_.size())),
      written_(!shape.blank) {
  prototype_.circuit = std::move(circuit);
  prototype_.local_bits = shape.local_bits;
  prototype_.adjoint = shape.adjoint;
  // A shard that cannot hold a whole set of new far wires is not worth planning nodes for.
  const int rank_bits = position_.size() - shape.local_bits;
  if (rank_bits - near_bits_ > shape.local_bits) near_bits_ = rank_bits;
}

Mask QubitPlacement::wires_at(Mask bits) const {
  Mask wires = 0;
  for (int wire = 0; wire < std::ssize(position_); ++wire) {
    wires |= (bits >> position_[wire] & 1) << wire;
  }
  return wires;
}

Placement QubitPlacement::placement() const {
  const int local_bits = prototype_.local_bits;
  return {wires_at(~low_bits(local_bits)), wires_at(~low_bits(local_bits + near_bits_))};
}

TileHistory QubitPlacement::history() const {
  if (open_pass_) return {wires_at(open_pass_->tile), live_};
  const Mask pinned = low_bits(std::min(model_.pinned_bits, prototype_.local_bits));
  return {written_ ? wires_at(pinned) : 0, live_};
}

void QubitPlacement::add_pass(PassChoice choice, double progress) {
  finish_pass({choice.tile});
  // Wires in |0> are interchangeable, so new ones take the lowest bits and keep the state compact.
  const Mask fresh = wires_at(low_bits(prototype_.local_bits)) & ~live_;
  Mask vacant = scatter_bits(fresh, position_);
  for (Mask group : {fresh & choice.tile, fresh & ~choice.tile}) {
    for (int wire : members(group)) position_[wire] = lowest(vacant), vacant &= vacant - 1;
  }
  Pass& pass = open_pass_.emplace(prototype_);
  pass.position = position_;
  pass.tile = pass.bits_of(choice.tile);
  pass.live = pass.bits_of(live_);
  pass.steps = std::move(choice.steps);
  pass.progress = progress;
  pass.starts_blank = !std::exchange(written_, true);
  live_ |= choice.tile;
  double arithmetic = 0;
  for (const Step& step : pass.steps) arithmetic += step.cost;
  pass.cost = std::ldexp(model_.pass_cost(arithmetic), -count(fresh & ~choice.tile));
}

void QubitPlacement::finish_pass(const std::vector<Mask>& preferred) {
  if (!open_pass_) return;
  Pass& pass = *open_pass_;
  const Mask pinned = pass.tile & low_bits(model_.pinned_bits);
  const Mask present = wires_at(pinned), held = wires_at(pass.tile);
  Mask chosen = 0;
  const auto choose = [&](Mask wires) {
    for (Mask from : {wires & present, wires & held}) {
      chosen |= deposit(low_bits(count(pinned) - count(chosen)), from & ~chosen);
    }
  };
  for (Mask wires : preferred) choose(wires);
  choose(present);

  pass.source.resize(count(pass.tile));
  std::iota(pass.source.begin(), pass.source.end(), 0);
  const auto place_in_tile = [&](int wire) { return count(pass.tile & low_bits(position_[wire])); };
  Mask leaving = present & ~chosen;
  for (int wire : members(chosen & ~present)) {
    std::swap(pass.source[place_in_tile(wire)], pass.source[place_in_tile(lowest(leaving))]);
    std::swap(position_[wire], position_[lowest(leaving)]);
    leaving &= leaving - 1;
  }
  ready_.push_back(std::move(pass));
  open_pass_.reset();
}

void QubitPlacement::fill() {
  const int local_bits = prototype_.local_bits;
  if (!written_) {
    add_pass({wires_at(low_bits(std::min(model_.tile_bits, local_bits))), {}}, 0);
    finish_pass({});
  }
  const Mask fresh = wires_at(low_bits(local_bits)) & ~live_;
  if (fresh) ready_.push_back(Fill{scatter_bits(fresh, position_)});
  live_ |= fresh;
}

void QubitPlacement::number(int first_bit, std::initializer_list<Mask> groups) {
  for (Mask group : groups) {
    for (int wire : members(group)) position_[wire] = first_bit++;
  }
}

void QubitPlacement::move_to(Placement target) {
  const Mask near = target.global & ~target.far;
  if (!written_) return number(0, {low_bits(position_.size()) & ~target.global, near, target.far});
  const Placement before = placement();
  const Mask outgoing = target.global & ~before.global, incoming = before.global & ~target.global;
  if (incoming & live_) fill();
  Exchange exchange;
  Split split;
  const auto swap_wires = [&](Mask out, Mask in) {
    for (; out; out &= out - 1, in &= in - 1) {
      int &local = position_[lowest(out)], &high = position_[lowest(in)];
      if (live_ >> lowest(in) & 1) {
        exchange.swaps.emplace_back(local, high);
      } else if (live_ >> lowest(out) & 1) {
        split.swaps.emplace_back(local, high);
      }
      std::swap(local, high);
    }
  };
  swap_wires(outgoing & near, incoming & ~before.far);
  swap_wires(outgoing & target.far, incoming & before.far);
  if (!exchange.swaps.empty()) ready_.push_back(std::move(exchange));
  split.dead = scatter_bits(low_bits(position_.size()) & ~target.global & ~live_, position_);
  if (!split.swaps.empty()) ready_.push_back(std::move(split));
}

void QubitPlacement::complete() {
  finish_pass({});
  fill();
  if (const Mask untouched = placement().global & ~live_) {
    ready_.push_back(Fill{scatter_bits(untouched, position_)});
  }
}

void QubitPlacement::add_wide_gate(Op op) {
  fill();
  // A wire that is not live is |0>, whatever the rank's own bit says.
  if (op.control_value & ~live_) return;
  op.control_mask &= live_;
  ready_.push_back(place_gate(op, position_));
}

void QubitPlacement::add_rotations(const Op& op) {
  fill();
  std::array<Mask, kMaxWires> columns{};
  Mask rest = op.step->wires();
  for (int wire : op.wires) {
    // A wire that is not live is |0>, whatever the rank's own bit says.
    columns[lowest(rest)] = (live_ >> wire & 1) << position_[wire];
    rest &= rest - 1;
  }
  rotations_.push_back(placed_step(*op.step, columns));
}

std::optional<Action> QubitPlacement::take() {
  std::optional<Action> action;
  if (ready_.empty() && !rotations_.empty()) {
    action.emplace(
        take_rotation_pass(rotations_, model_, prototype_.local_bits, prototype_.adjoint));
  }
  if (ready_.empty()) return action;
  action.emplace(std::move(ready_.front()));
  ready_.pop_front();
  return action;
}

}  // namespace simulator
