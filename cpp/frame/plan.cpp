#include "frame/plan.hpp"

#include <cmath>
#include <numeric>
#include <stdexcept>

namespace simulator::frame {
namespace {

// No draw of 53 bits reaches this, so an error with it is certain.
constexpr double kCertainHazard = 40;

}  // namespace

Plan::Plan(const Reduction& reduction, Order order, Basis::Axis (Basis::*rotate)(std::size_t))
    : output_words(reduction.output_words), bits(reduction.bits) {
  const auto& nodes = reduction.nodes;
  // A rotation that brings in a slot changes the basis, so observables wait for the last one.
  std::ranges::stable_partition(
      order, [&](auto place) { return !nodes[place].is(Operation::kObservable); });
  Basis basis(reduction.axes);
  SparseSum sum(words_for(bits + nodes.size())), fixed = sum;
  fixed.add(reduction.constant);
  const auto change_sign = [&](SparseSum& row, std::size_t place) {
    nodes[place].is(Operation::kMeasurement) ? row.add(nodes[place].effect)
                                             : row.flip(nodes[place].bit);
  };
  for (const auto place : order) {
    const Node& node = nodes[place];
    Step step{.kind = node.operation.kind, .bit = node.bit};
    step.number = node.operation.number, step.angle = node.operation.angle;
    Basis::Axis axis;
    if (node.is(Operation::kProduct)) {
      basis.skip(place);
      step.effect = store(node.effect);
    } else if (node.is(Operation::kObservable)) {
      if ((axis = basis.observe(place)).is_random) continue;
    } else if (node.is(Operation::kRotation)) {
      if ((axis = (basis.*rotate)(place)).is_certain) continue;
      cost += std::exp2(std::min(basis.active(), 900));
    } else {
      const auto measured = basis.measure(place);
      axis = measured;
      if (axis.is_certain) throw std::logic_error("a measurement is certain in one order only");
      if (!axis.is_random) sum.flip(step.bit = bits++);
      sum.add(node.effect);
      for_each_place(measured.flipped, [&](std::size_t later) { change_sign(sum, later); });
      step.effect = store(sum.take());
      if (!axis.is_random) cost += std::exp2(std::min(basis.active() + 1, 900));
    }
    if (axis.is_negative) change_sign(fixed, place);
    step.x = axis.x, step.z = axis.z, step.slot = axis.slot;
    if (node.is(Operation::kMeasurement) && axis.is_random) {
      if (step.effect.size) coins.push_back(step.effect);
    } else {
      steps.push_back(step);
    }
  }
  constant = store(fixed.take());
  if ((qubits = basis.most_active()) > Basis::kMostSlots) steps.clear();
  add_checks(reduction);
  add_noise(reduction);
}

Range Plan::store(const SparseBits& effect) {
  const Range range{std::uint32_t(effect_words.size()), std::uint32_t(effect.size())};
  effect_words.insert(effect_words.end(), effect.begin(), effect.end());
  return range;
}

// Each comes straight after the last step that can change its bit.
void Plan::add_checks(const Reduction& reduction) {
  std::vector<std::size_t> settled(bits);
  for (std::size_t place = 0; place < steps.size(); ++place) {
    const auto effect = steps[place].effect.in(effect_words.data());
    for_each_place(effect, [&](std::size_t own) { settled[own] = place + 1; });
  }
  auto checks = reduction.checks;
  std::ranges::stable_sort(checks, {}, [&](auto own) { return settled[own]; });
  std::vector<Step> merged;
  auto next = checks.begin();
  for (std::size_t place = 0; place <= steps.size(); ++place) {
    for (; next != checks.end() && settled[*next] == place; ++next) {
      merged.push_back({.kind = Operation::kCheck, .bit = *next});
    }
    if (place < steps.size()) merged.push_back(steps[place]);
  }
  steps = std::move(merged);
}

void Plan::add_noise(const Reduction& reduction) {
  std::vector<Mask> signs(words_for(bits));
  for (const Step& step : steps) {
    if (step.kind == Operation::kRotation) flip_bit(signs.data(), step.bit);
    if (step.kind == Operation::kProduct)
      flip_bit(signs.data(), step.bit), flip_bit(signs.data(), step.bit + 1);
  }
  const auto changes_rotation = [&](Range effect) {
    const auto meets = [&](const WordAt& own) { return own.bits & signs[own.word]; };
    return std::ranges::any_of(effect.in(effect_words.data()), meets);
  };
  rotation_coins = std::ranges::count_if(coins, changes_rotation);
  std::vector<Range> of_channel;
  for (const Channel& channel : reduction.channels) {
    of_channel.push_back({std::uint32_t(outcomes.size()), std::uint32_t(channel.words.size())});
    const double total = std::reduce(channel.chances.begin(), channel.chances.end());
    double below = 0;
    for (std::size_t i = 0; i < channel.words.size(); ++i) {
      outcomes.push_back({(below += channel.chances[i]) / total, channel.words[i]});
    }
  }
  double hazard = 0;
  for (const NoiseSite& site : reduction.sites) {
    const Range own{std::uint32_t(errors.size()), std::uint32_t(site.effects.size())};
    for (const SparseBits& effect : site.effects) errors.push_back(store(effect));
    sites.push_back({own, of_channel[site.channel]});
    const double chance = reduction.channels[site.channel].chance;
    hazards.push_back(hazard += std::min(kCertainHazard, -std::log1p(-chance)));
    if (std::ranges::any_of(own.in(errors.data()), changes_rotation)) rotation_errors += chance;
  }
}

Plan narrowest_plan(const Reduction& reduction, double most_work) {
  Plan plain(reduction, with_rotations(reduction, events_of(reduction)), &Basis::rotate);
  const Order events = search_events(reduction, plain.cost, most_work);
  if (events.empty()) return plain;
  Plan searched(reduction, with_rotations(reduction, events), &Basis::rotate);
  return std::move(searched.cost < plain.cost ? searched : plain);
}

Plan plan_in_order(const Reduction& reduction) {
  Order order = with_rotations(reduction, events_of(reduction));
  std::ranges::sort(order);
  // While qubits are idle a dense state is small, so each waits for a rotation that needs it. One
  // that waited for a measurement would come after others.
  const auto is_rotation = [&](auto place) {
    return reduction.nodes[place].is(Operation::kRotation);
  };
  const auto rest = std::ranges::find_if_not(order, is_rotation);
  Order events(order.begin(), rest);
  std::erase_if(events, [&](auto place) { return reduction.nodes[place].activates; });
  events = with_rotations(reduction, events);
  std::vector<bool> is_placed(reduction.nodes.size());
  for (const auto place : events) is_placed[place] = true;
  std::ranges::copy_if(order, std::back_inserter(events),
                       [&](auto place) { return !is_placed[place]; });
  return {reduction, events, &Basis::rotate_plainly};
}

}  // namespace simulator::frame
