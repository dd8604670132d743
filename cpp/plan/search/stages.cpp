#include "plan/search/stages.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plan/search/choose.hpp"

namespace simulator {
namespace {

constexpr std::size_t kWindow = 4096;

// Enough to break a tie in favour of a wire that is already global.
constexpr float kTieBonus = 1e-3f;

double fraction_sent(int exchanged) { return 1 - std::ldexp(1.0, -exchanged); }

// The network stages: stretches of the plan in which no amplitudes cross between nodes, each with
// its own far wires.
class NetworkStages {
 public:
  NetworkStages(Footprints footprints, std::vector<Mask> far)
      : far_(std::move(far)), deadline_(footprints.size()), end_(far_.size()) {
    std::array<int, kMaxWires> before_any, before_dense;
    before_any.fill(far_.size() - 1);
    before_dense = before_any;
    for (std::size_t op = footprints.size(); op-- > 0;) {
      const Footprint& footprint = footprints[op];
      const std::vector<int> wires = members(footprint.all);
      int network_stage = far_.size() - 1;
      for (int wire : wires) {
        network_stage = std::min(
            network_stage, footprint.dense >> wire & 1 ? before_any[wire] : before_dense[wire]);
      }
      while (footprint.dense & far_[network_stage]) --network_stage;
      for (int wire : wires) {
        before_any[wire] = std::min(before_any[wire], network_stage);
        if (footprint.dense >> wire & 1) before_dense[wire] = network_stage;
      }
      deadline_[op] = network_stage;
      end_[network_stage] = std::max(end_[network_stage], op + 1);
    }
  }

  Mask far(std::size_t network_stage) const {
    return network_stage < far_.size() ? far_[network_stage] : 0;
  }

  // Whether a network stage may end: there are later ones, and they can run all that is pending.
  bool may_end(std::size_t network_stage, const OpWindow& pending) const {
    const auto due = [&](int op) { return deadline_[op] == network_stage; };
    return network_stage + 1 < far_.size() && pending.next >= end_[network_stage] &&
           std::ranges::none_of(pending.ops, due);
  }

 private:
  std::vector<Mask> far_;
  std::vector<std::size_t> deadline_;  // For each op, the last network stage that can run it.
  std::vector<std::size_t> end_;       // For each network stage, one past the last op due in it.
};

class StageSearch {
 public:
  StageSearch(Footprints footprints, Mask wires, int rank_bits, NetworkStages network_stages,
              bool spilled, int width)
      : footprints_(footprints),
        wires_(wires),
        rank_bits_(rank_bits),
        network_stages_(std::move(network_stages)),
        spilled_(spilled),
        width_(width),
        all_(footprints.size()) {
    std::iota(all_.begin(), all_.end(), 0);
    total_ = total_weight(footprints, all_);
  }

  std::vector<Stage> run(Mask entry, bool blank) {
    Node start;
    start.pending.refill(all_, window_);
    start.untouched = blank ? wires_ : 0;
    std::vector<Node> beam{blank ? start : advance(start, entry, 0)};
    for (int depth = 1; !finished(beam.front()); ++depth) {
      std::vector<Node> children;
      for (const Node& node : beam) expand(node, children);
      if (children.empty()) {
        // Ops that wait for a later network stage have filled the window.
        window_ *= 2;
        for (Node& node : beam) node.pending.refill(all_, window_);
      } else {
        beam = best_of(std::move(children), depth);
      }
    }
    return replay(beam.front());
  }

 private:
  struct Node {
    OpWindow pending;
    Mask global = 0;
    Mask untouched = 0;  // Wires that have been global, and in |0>, from the start.
    std::size_t network_stage = 0;
    double cost = 0;
    double done = 0;
    int history = -1;
  };

  struct History {
    Placement placement;
    std::size_t window;
    int previous;
  };

  static bool finished(const Node& node) { return node.history >= 0 && node.pending.ops.empty(); }

  // The cost of going on from a node with other global wires, as a share of the state that moves.
  double move_cost(const Node& node, Mask global) const {
    const Mask incoming = node.global & ~global;
    if (!spilled_) return fraction_sent(count(incoming & ~node.untouched));
    const Mask on_host = ~network_stages_.far(node.network_stage);
    const bool copies = node.history >= 0 && incoming & on_host;
    return copies ? std::ldexp(1.0, -count(node.untouched & on_host)) : 0;
  }

  std::vector<Node> best_of(std::vector<Node> children, int depth) const {
    const double most = std::ranges::max_element(children, {}, &Node::done)->done;
    const double price = (spilled_ ? 1 : fraction_sent(rank_bits_)) * depth / std::max(most, 1.0);
    std::ranges::stable_sort(children, {}, [&](const Node& node) {
      const double rest = price * (total_ - node.done);
      return node.cost + (finished(node) ? 0 : std::max(rest, fraction_sent(1)));
    });
    std::vector<Node> beam;
    for (Node& child : children) {
      const bool repeated = std::ranges::any_of(beam, [&](const Node& kept) {
        return kept.global == child.global && kept.pending == child.pending;
      });
      if (!repeated && std::ssize(beam) < width_) beam.push_back(std::move(child));
    }
    return beam;
  }

  OpList take_stage(OpWindow& pending, Mask global, std::size_t window) const {
    OpList stage;
    pending.refill(all_, window);
    for (std::size_t seen = 0; seen != pending.next;) {
      seen = pending.next;
      const OpList taken = take_within(footprints_, pending.ops, ~global);
      stage.insert(stage.end(), taken.begin(), taken.end());
      pending.refill(all_, window);
    }
    return stage;
  }

  Node advance(Node node, Mask global, std::size_t network_stage) {
    node.done += total_weight(footprints_, take_stage(node.pending, global, window_));
    node.cost += move_cost(node, global);
    node.untouched &= global;
    node.global = global, node.network_stage = network_stage;
    history_.push_back({{global, network_stages_.far(network_stage)}, window_, node.history});
    node.history = history_.size() - 1;
    return node;
  }

  void expand(const Node& node, std::vector<Node>& children) {
    if (finished(node)) return children.push_back(node);
    const WireLimit shard{count(wires_) - rank_bits_};
    const Demands demands = demands_of(footprints_, node.pending.ops, shard, wires_);
    const bool first = node.history < 0,
               ending = !first && network_stages_.may_end(node.network_stage, node.pending);
    const Mask far = network_stages_.far(node.network_stage),
               next_far = network_stages_.far(node.network_stage + 1);
    // A network stage can start only once its far wires are inside the shard.
    const std::size_t network_stage =
        node.network_stage + (ending && !(node.global & ~far & next_far));
    const auto consider = [&](Mask candidates, int width, float bonus) {
      const Mask kept = network_stages_.far(network_stage);
      const auto choices = exclude_wires(demands, kept, candidates, rank_bits_ - count(kept), width,
                                         node.global, bonus);
      for (const WeightedWires& choice : choices) {
        Node child = advance(node, choice.wires, network_stage);
        if (first || ending || child.done > node.done) children.push_back(std::move(child));
      }
      return choices.front().weight;
    };
    const Mask candidates = wires_ & ~far & ~(ending ? next_far : 0);
    const float typical = consider(candidates, width_, kTieBonus) / rank_bits_;
    for (float share : {0.1f, 0.4f}) {
      if (!first) consider(candidates, (width_ + 3) / 4, share * typical);
    }
    if (candidates & next_far) consider(candidates & ~next_far, width_, kTieBonus);
  }

  std::vector<Stage> replay(const Node& last) const {
    std::vector<const History*> path;
    for (int at = last.history; at >= 0; at = history_[at].previous) path.push_back(&history_[at]);
    std::ranges::reverse(path);
    std::vector<Stage> stages;
    OpWindow pending;
    for (const History* step : path) {
      stages.push_back(
          {step->placement, take_stage(pending, step->placement.global, step->window)});
    }
    return stages;
  }

  Footprints footprints_;
  Mask wires_;
  int rank_bits_;
  NetworkStages network_stages_;
  bool spilled_;
  int width_;
  OpList all_;
  double total_;
  std::size_t window_ = kWindow;
  std::vector<History> history_;
};

}  // namespace

std::vector<Stage> plan_stages(Footprints footprints, Mask wires, Placement entry, bool blank,
                               bool spilled, int width) {
  std::vector<Mask> far{0};
  if (entry.far) {
    std::vector<Stage> of_nodes =
        plan_stages(footprints, wires, {entry.far, 0}, blank, false, width);
    far.clear();
    for (Stage& stage : of_nodes) far.push_back(stage.placement.far = stage.placement.global);
    if (entry.far == entry.global) return of_nodes;
  }
  return StageSearch(footprints, wires, count(entry.global),
                     NetworkStages(footprints, std::move(far)), spilled, width)
      .run(entry.global, blank);
}

}  // namespace simulator
