#include "plan/choose.hpp"

#include <algorithm>

namespace simulator {
namespace {

// Growing by more wires than this at once rarely beats two smaller moves.
constexpr int kLongestMove = 4;

// A total order, so that every rank makes the same choice whatever its sort does with ties.
bool better(const Weighted& a, const Weighted& b) {
  if (a.weight != b.weight) return a.weight > b.weight;
  return count(a.wires) != count(b.wires) ? count(a.wires) < count(b.wires) : a.wires < b.wires;
}

void offer(std::vector<Weighted>& beam, Weighted choice, std::size_t width) {
  if (beam.size() == width && !better(choice, beam.back())) return;
  if (std::ranges::find(beam, choice.wires, &Weighted::wires) != beam.end()) return;
  if (beam.size() == width) beam.pop_back();
  beam.insert(std::ranges::upper_bound(beam, choice, better), choice);
}

}  // namespace

Demands demands_of(Footprints prints, const OpList& pending, const Room& room, Mask wires) {
  Demands demands;
  NeedTracer tracer;
  for (int op : pending) {
    const Footprint& print = prints[op];
    const Mask need = tracer.need(print, print.dense);
    if (!print.dense) continue;
    if (room.holds(need)) {
      demands.push_back({need, print.weight});
    } else if (!(wires &= ~print.dense)) {
      break;
    }
  }
  merge(demands);
  return demands;
}

void merge(Demands& demands) {
  std::ranges::sort(demands, [](const Weighted& a, const Weighted& b) {
    return a.wires != b.wires ? a.wires < b.wires : a.weight < b.weight;
  });
  std::size_t kept = 0;
  for (const Weighted& demand : demands) {
    if (kept && demands[kept - 1].wires == demand.wires) {
      demands[kept - 1].weight += demand.weight;
    } else {
      demands[kept++] = demand;
    }
  }
  demands.resize(kept);
}

std::vector<Weighted> choose_wires(const Demands& demands, const Room& room, int width) {
  std::vector<std::vector<Weighted>> by_size(room.capacity + 1);
  by_size[0].push_back({});
  std::vector<Weighted> choices;
  Demands missing;
  for (int size = 0; size <= room.capacity; ++size) {
    for (const Weighted& choice : by_size[size]) {
      if (size) choices.push_back(choice);
      missing.clear();
      for (const Weighted& demand : demands) {
        const Mask extra = demand.wires & ~choice.wires;
        if (extra && (count(extra) <= kLongestMove || !size) && room.holds(choice.wires | extra)) {
          missing.push_back({extra, demand.weight});
        }
      }
      for (const Weighted& move : missing) {
        float gain = 0;
        for (const Weighted& met : missing) gain += subset(met.wires, move.wires) * met.weight;
        const Mask wires = choice.wires | move.wires;
        offer(by_size[count(wires)], {wires, choice.weight + gain}, width);
      }
    }
  }
  std::ranges::sort(choices, better);
  return choices;
}

std::vector<Weighted> exclude_wires(const Demands& demands, Mask excluded, Mask candidates,
                                    int number, int width, Mask favoured, float bonus) {
  std::vector<Weighted> beam{{excluded, 0}};
  for (int round = 0; round < number; ++round) {
    std::vector<Weighted> next;
    for (const Weighted& choice : beam) {
      const Mask open = candidates & ~choice.wires;
      std::array<float, kMaxWires> kept{};
      for (const Weighted& demand : demands) {
        if (demand.wires & choice.wires) continue;
        for (Mask rest = open & ~demand.wires; rest; rest &= rest - 1) {
          kept[lowest(rest)] += demand.weight;
        }
      }
      for (int wire : members(open)) {
        const Mask wires = choice.wires | bit(wire);
        // No bonus may outweigh making progress at all.
        const float extra = kept[wire] > 0 ? bonus * count(wires & favoured) : 0;
        offer(next, {wires, kept[wire] + extra}, width);
      }
    }
    beam = std::move(next);
  }
  return beam;
}

}  // namespace simulator
