// A run of gates, carried as rotations followed by a Clifford frame.
#pragma once

#include <cmath>

#include "plan/rotations/clifford.hpp"
#include "plan/rotations/euler_angles.hpp"
#include "plan/rotations/ladder_costs.hpp"
#include "plan/rotations/ladders.hpp"

namespace simulator {

// An angle this near to a quarter turn may be a small one that was merged with a Clifford gate.
constexpr double kSmallAngle = 0.4;

// Reads gates from some point on, and keeps them as steps followed by a frame.
class Stretch {
 public:
  Stretch(const KnownTables& known, const LadderPolicy& policy, bool tracks_phase)
      : known_(known), policy_(policy), frame_(tracks_phase), costs_(known, policy.model) {}

  // Returns false, and is of no more use, if the gate is neither Clifford nor a rotation.
  bool add(const Gate& gate) {
    const Mask wires = gate.wires();
    const bool is_single = gate.targets.size() == 1 && !gate.control_mask;
    const auto angles = is_single && !gate.variable ? EulerAngles::of(table(gate)) : std::nullopt;
    const bool is_clifford = angles && is_quarter_turns(angles->before) &&
                             is_quarter_turns(angles->tilt) && is_quarter_turns(angles->after);
    if (is_single && !is_clifford && !(wires & touched_)) return hoisted_.push_back(&gate), true;
    touched_ |= wires;
    gate_cost_ += costs_.next(gate);
    if (angles) return add_single(gate.targets[0], *angles);
    if (!wires && !gate.variable) return scalar_ *= known_.constants[gate.offset], true;
    return add_controlled_pauli(gate) || add_rotation(gate, known_);
  }

  const CliffordFrame& frame() const { return frame_; }
  double cost() const { return step_cost_; }
  // What the steps save, if the frame is left aside.
  double gain() const { return gate_cost_ - step_cost_; }
  double frame_cost() const {
    return count(frame_.moved()) * rotation_step_cost(policy_.model, 1, true);
  }

  // Appends gates that do the same as those that were read. The frame must be local.
  void write(std::vector<Gate>& gates) {
    std::vector<std::pair<int, std::array<Complex, 4>>> undone;
    for (int wire : members(frame_.moved())) undone.emplace_back(wire, frame_.undo(wire));
    for (const auto& [wire, m] : undone) {
      const Complex inverse[] = {conj(m[0]), conj(m[2]), conj(m[1]), conj(m[3])};
      add_rotation(Gate{.targets = {wire}}, {inverse});
    }
    if (const Complex scalar[] = {scalar_ * frame_.phase()}; !negligible(scalar[0] - 1.0)) {
      add_rotation(Gate{}, {scalar});
    }
    for (const Gate* gate : hoisted_) gates.push_back(*gate);
    for (RotationStep& step : steps_) {
      Gate& gate = gates.emplace_back();
      gate.targets = members(step.wires());
      gate.step = std::make_shared<const RotationStep>(std::move(step));
    }
  }

 private:
  // How many steps a rotation may move back through, to join one with its flip.
  static constexpr std::size_t kLookBack = 8;

  std::array<Complex, 4> table(const Gate& gate) const {
    const Complex* m = &known_.constants[gate.offset];
    return gate.diagonal_table ? std::array<Complex, 4>{m[0], 0, 0, m[1]}
                               : std::array{m[0], m[1], m[2], m[3]};
  }

  bool add_single(int wire, const EulerAngles& angles) {
    scalar_ *= angles.scalar;
    return add_phase(wire, angles.before) && add_tilt(wire, angles.tilt) &&
           add_phase(wire, angles.after);
  }

  // Takes out of an angle the quarter turns that go into the frame, and returns them.
  int take_turns(double& angle) const {
    const double turns = std::round(angle / kQuarterTurn), rest = angle - turns * kQuarterTurn;
    if (std::abs(rest) > (policy_.splits_angles ? kSmallAngle : kAngleTolerance)) return 0;
    angle = std::abs(rest) > kAngleTolerance ? rest : 0;
    return static_cast<int>(turns) & 3;
  }

  bool add_phase(int wire, double angle) {
    for (int turns = take_turns(angle); turns; --turns) frame_.s(wire);
    if (!angle) return true;
    // As a Z rotation it leaves pairs alone where its neighbours cancel it, and they are skipped.
    const Complex half = std::polar(1.0, angle / 2), diagonal[] = {std::conj(half), half};
    scalar_ *= half;
    return add_rotation(Gate{.targets = {wire}, .diagonal_table = true}, {diagonal});
  }

  bool add_tilt(int wire, double angle) {
    if (const int turns = take_turns(angle)) {
      frame_.s(wire), frame_.s(wire), turns == 1 ? frame_.h(wire) : frame_.x(wire);
    }
    if (!angle) return true;
    const double cos = std::cos(angle / 2), sin = std::sin(angle / 2);
    const Complex matrix[] = {cos, -sin, sin, cos};
    return add_rotation(Gate{.targets = {wire}}, {matrix});
  }

  bool add_controlled_pauli(const Gate& gate) {
    if (gate.variable || gate.targets.size() != 1 || count(gate.control_mask) != 1) return false;
    using Table = std::array<Complex, 4>;
    const Table m = table(gate);
    const bool is_y = m == Table{0, Complex(0, -1), Complex(0, 1), 0};
    const bool is_z = m == Table{1, 0, 0, -1};
    if (!is_y && !is_z && m != Table{0, 1, 1, 0}) return false;
    const int control = lowest(gate.control_mask), target = gate.targets[0];
    if (!gate.control_value) frame_.x(control);
    for (int turn = 0; turn < 3 * is_y; ++turn) frame_.s(target);
    is_z ? frame_.cz(control, target) : frame_.cx(control, target);
    if (is_y) frame_.s(target);
    if (!gate.control_value) frame_.x(control);
    return true;
  }

  bool add_rotation(const Gate& gate, const KnownTables& known) {
    std::optional<Rotation> rotation =
        Rotation::of(gate, known, frame_.inverse(), policy_.gradient);
    // A stage needs some bits of the shard to trade with.
    if (!rotation || count(rotation->flip) > policy_.local_bits - policy_.rank_bits) return false;
    // A gate of many terms is the identity on most pairs, as an excitation is.
    const double mixed_share = std::min(1.0, 4.0 / rotation->terms.size());
    RotationStep own;
    if (!own.try_add(*rotation)) return false;
    for (std::size_t back = 1; back <= std::min(kLookBack, steps_.size()); ++back) {
      RotationStep& earlier = steps_[steps_.size() - back];
      const bool adds_flip = own.flip && !earlier.flip;
      if (earlier.try_add(own.rotations[0])) return step_cost_ += kFlipCost * adds_flip, true;
      if (!earlier.commutes_with(own)) break;
    }
    step_cost_ += rotation_step_cost(policy_.model, mixed_share, own.flip);
    steps_.push_back(std::move(own));
    return true;
  }

  KnownTables known_;
  const LadderPolicy& policy_;
  CliffordFrame frame_;
  GateCosts costs_;
  Complex scalar_ = 1;
  // Gates on one wire that come before all else on it stay gates, and run first.
  std::vector<const Gate*> hoisted_;
  Mask touched_ = 0;
  std::vector<RotationStep> steps_;
  double gate_cost_ = 0, step_cost_ = 0;
};

}  // namespace simulator
