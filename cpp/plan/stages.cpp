#include "plan/stages.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include "plan/choose.hpp"

namespace simulator {
namespace {

constexpr std::size_t kWindow = 4096;

// A byte between nodes takes about this many times longer, on top, than one inside a node.
constexpr double kFarPenalty = 6;

struct History {
  Placement placement;
  int previous;
};

struct Node {
  Window pending;
  Placement placement;
  double cost = 0;
  double done = 0;
  int history = -1;
};

double fraction_sent(int traded) { return 1 - std::ldexp(1.0, -traded); }

double exchange_cost(Placement from, Placement to) {
  return fraction_sent(count(from.global & ~to.global)) +
         kFarPenalty * fraction_sent(count(from.far & ~to.far));
}

class StageSearch {
 public:
  StageSearch(Footprints prints, Mask wires, Placement entry, bool blank, int width)
      : prints_(prints), wires_(wires), entry_(entry), blank_(blank), width_(width) {
    all_.resize(prints.size());
    std::iota(all_.begin(), all_.end(), 0);
  }

  std::vector<Stage> run() {
    Node start;
    start.placement = entry_;
    start.pending.refill(all_, kWindow);
    std::vector<Node> beam{blank_ ? start : advance(start, entry_, 0)};
    const double total = total_weight(prints_, all_);
    const double full_exchange = exchange_cost(entry_, {});
    for (int depth = 0; !finished(beam.front()); ++depth) {
      std::vector<Node> children;
      for (const Node& node : beam) expand(node, depth, children);
      const double most = std::ranges::max(children, {}, &Node::done).done;
      const double price = full_exchange * (depth + 1) / std::max(most, 1.0);
      std::ranges::stable_sort(children, {}, [&](const Node& node) {
        const double rest = price * (total - node.done);
        return node.cost + (finished(node) ? 0 : std::max(rest, fraction_sent(1)));
      });
      beam.clear();
      for (Node& child : children) {
        const bool repeated = std::ranges::any_of(beam, [&](const Node& kept) {
          return kept.placement == child.placement && kept.pending == child.pending;
        });
        if (!repeated && std::ssize(beam) < width_) beam.push_back(std::move(child));
      }
    }
    return replay(beam.front());
  }

 private:
  static bool finished(const Node& node) { return node.pending.ops.empty(); }

  OpList take_stage(Window& pending, Mask global) const {
    OpList stage;
    for (std::size_t seen = 0; seen != pending.next;) {
      seen = pending.next;
      const OpList taken = take_within(prints_, pending.ops, ~global);
      stage.insert(stage.end(), taken.begin(), taken.end());
      pending.refill(all_, kWindow);
    }
    return stage;
  }

  Node advance(Node node, Placement placement, double cost) {
    node.done += total_weight(prints_, take_stage(node.pending, placement.global));
    node.cost += cost;
    node.placement = placement;
    history_.push_back({placement, node.history});
    node.history = history_.size() - 1;
    return node;
  }

  void expand(const Node& node, int depth, std::vector<Node>& children) {
    const bool free = blank_ && depth < 2;
    if (finished(node)) return children.push_back(node);
    const int rank_bits = count(entry_.global), far_bits = count(entry_.far);
    const Room shard{count(wires_) - rank_bits};
    const Demands demands = demands_of(prints_, node.pending.ops, shard, wires_);
    // Wires that stay global keep their bits. Before the first exchange all bits are vacant.
    const Placement from = free ? Placement{} : node.placement;
    std::vector<Weighted> choices;
    const auto consider = [&](Mask kept, Mask candidates, int width, float bonus) {
      const auto more = exclude_wires(demands, kept, candidates, rank_bits - count(kept), width,
                                      from.global, bonus);
      choices.insert(choices.end(), more.begin(), more.end());
    };
    consider(0, wires_, width_, 1e-3f);
    if (!free) {
      const float typical = choices.front().weight / rank_bits;
      for (float share : {0.1f, 0.4f}) consider(0, wires_, (width_ + 3) / 4, share * typical);
      if (far_bits && far_bits < rank_bits) consider(from.far, wires_, (width_ + 1) / 2, 1e-3f);
    }
    for (const Weighted& choice : choices) {
      const Mask staying_far = from.far & choice.wires;
      const Mask far = exclude_wires(demands, staying_far, choice.wires & ~from.global,
                                     far_bits - count(staying_far), 1)[0]
                           .wires;
      const Placement to{choice.wires, far};
      Node child = advance(node, to, free ? 0 : exchange_cost(from, to));
      if (free || child.done > node.done) children.push_back(std::move(child));
    }
  }

  std::vector<Stage> replay(const Node& last) const {
    std::vector<Stage> stages;
    for (int at = last.history; at >= 0; at = history_[at].previous) {
      stages.push_back({history_[at].placement, {}});
    }
    std::ranges::reverse(stages);
    Window pending;
    pending.refill(all_, kWindow);
    for (Stage& stage : stages) stage.ops = take_stage(pending, stage.placement.global);
    return stages;
  }

  Footprints prints_;
  Mask wires_;
  Placement entry_;
  bool blank_;
  int width_;
  OpList all_;
  std::vector<History> history_;
};

}  // namespace

std::vector<Stage> plan_stages(Footprints prints, Mask wires, Placement entry, bool blank,
                               int width) {
  return StageSearch(prints, wires, entry, blank && entry.global, width).run();
}

}  // namespace simulator
