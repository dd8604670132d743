#include "plan/search/choose.hpp"

#include <algorithm>

namespace simulator {
namespace {

// Growing by more wires than this at once rarely beats two smaller moves.
constexpr int kLongestMove = 4;

// Orders choices, best first. The order is total, so that every rank makes the same choice whatever
// its sort does with ties.
auto ordering(int variant) {
  // It is odd, so different masks have different products.
  const Mask scramble = 1 + 2 * Mask(variant) * kGoldenRatio;
  return [scramble](const WeightedWires& a, const WeightedWires& b) {
    if (a.weight != b.weight) return a.weight > b.weight;
    if (count(a.wires) != count(b.wires)) return count(a.wires) < count(b.wires);
    return a.wires * scramble < b.wires * scramble;
  };
}

// Adds a choice to a sorted beam, if it is new and among the best `width`.
void offer(std::vector<WeightedWires>& beam, WeightedWires choice, std::size_t width, auto better) {
  if (beam.size() == width && !better(choice, beam.back())) return;
  if (std::ranges::find(beam, choice.wires, &WeightedWires::wires) != beam.end()) return;
  if (beam.size() == width) beam.pop_back();
  beam.reserve(width);
  beam.insert(std::ranges::upper_bound(beam, choice, better), choice);
}

}  // namespace

Demands demands_of(Footprints footprints, const OpList& pending, const WireLimit& limit,
                   Mask wires) {
  Demands demands;
  demands.reserve(std::min(pending.size(), kUsualDemands));
  DependencyTracer tracer;
  for (int op : pending) {
    const Footprint& footprint = footprints[op];
    const Mask need = tracer.need(footprint, footprint.dense);
    if (!footprint.dense) continue;
    if (limit.allows(need)) {
      demands.push_back({need, footprint.weight});
    } else if (!(wires &= ~footprint.dense)) {
      break;
    }
  }
  merge(demands);
  return demands;
}

void merge(Demands& demands) {
  std::ranges::sort(demands, [](const WeightedWires& a, const WeightedWires& b) {
    return a.wires != b.wires ? a.wires < b.wires : a.weight < b.weight;
  });
  std::size_t kept = 0;
  for (const WeightedWires& demand : demands) {
    if (kept && demands[kept - 1].wires == demand.wires) {
      demands[kept - 1].weight += demand.weight;
    } else {
      demands[kept++] = demand;
    }
  }
  demands.resize(kept);
}

std::vector<WeightedWires> choose_wires(const Demands& demands, const WireLimit& limit, int width,
                                        int variant) {
  const auto better = ordering(variant);
  std::vector<std::vector<WeightedWires>> by_size(limit.capacity + 1);
  by_size[0].push_back({});
  std::vector<WeightedWires> choices;
  choices.reserve(limit.capacity * width);
  Demands missing;
  missing.reserve(demands.size());
  for (int size = 0; size <= limit.capacity; ++size) {
    for (const WeightedWires& choice : by_size[size]) {
      if (size) choices.push_back(choice);
      missing.clear();
      for (const WeightedWires& demand : demands) {
        const Mask extra = demand.wires & ~choice.wires;
        if (extra && (count(extra) <= kLongestMove || !size) &&
            limit.allows(choice.wires | extra)) {
          missing.push_back({extra, demand.weight});
        }
      }
      for (const WeightedWires& move : missing) {
        float gain = 0;
        for (const WeightedWires& met : missing) gain += subset(met.wires, move.wires) * met.weight;
        const Mask wires = choice.wires | move.wires;
        offer(by_size[count(wires)], {wires, choice.weight + gain}, width, better);
      }
    }
  }
  std::ranges::sort(choices, better);
  return choices;
}

std::vector<WeightedWires> exclude_wires(const Demands& demands, Mask excluded, Mask candidates,
                                         int number, int width, Mask favoured, float bonus) {
  std::vector<WeightedWires> beam{{excluded, 0}};
  for (int round = 0; round < number; ++round) {
    std::vector<WeightedWires> next;
    for (const WeightedWires& choice : beam) {
      const Mask open = candidates & ~choice.wires;
      std::array<float, kMaxWires> kept{};
      for (const WeightedWires& demand : demands) {
        if (demand.wires & choice.wires) continue;
        for (Mask rest = open & ~demand.wires; rest; rest &= rest - 1) {
          kept[lowest(rest)] += demand.weight;
        }
      }
      for (int wire : members(open)) {
        const Mask wires = choice.wires | bit(wire);
        // No bonus may outweigh making progress at all.
        const float extra = kept[wire] > 0 ? bonus * count(wires & favoured) : 0;
        offer(next, {wires, kept[wire] + extra}, width, ordering(0));
      }
    }
    beam = std::move(next);
  }
  return beam;
}

}  // namespace simulator
