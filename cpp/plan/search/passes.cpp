#include "plan/search/passes.hpp"

#include <algorithm>
#include <stdexcept>

#include "plan/search/choose.hpp"

namespace simulator {
namespace {

constexpr std::size_t kWindow = 768;

// A last step may be this much dearer than average before it is left for a later pass.
constexpr double kStepTolerance = 1.1;

// The expected price counts for as much as this many passes of evidence.
constexpr double kPriorCost = 2;

struct Effort {
  int beam;        // Paths kept.
  int lookahead;   // Passes planned beyond the one handed out.
  int tiles;       // Tiles tried from each path.
  int tile_width;  // The width of the search for tiles.
  int block_width;
  int selectors;
};

// The levels of effort. Each takes about twice the time of the one before, and more effort than the
// last gains under 1%.
constexpr Effort kEfforts[] = {
    {1, 0, 1, 1, 1, 1}, {1, 0, 1, 3, 2, 2}, {1, 0, 3, 4, 2, 3},
    {2, 1, 3, 4, 2, 4}, {3, 2, 4, 6, 2, 4},
};

// The device stands idle until a search has chosen two passes, since the first one stores the
// pinned bits of the second. So those two get no more than this level. Nor do a search's variants,
// of which twice as many gain more than the next level would.
constexpr int kOpeningPasses = 2, kHurriedEffort = 3;

// Each variant pads its tiles from this many wires further on.
constexpr int kPaddingStride = 11;

const Effort& effort_at(int level) {
  return kEfforts[std::clamp<int>(level, 0, std::size(kEfforts) - 1)];
}

double sum(const std::vector<Step>& steps, double Step::* field) {
  double total = 0;
  for (const Step& step : steps) total += step.*field;
  return total;
}

}  // namespace

PassSearch::PassSearch(Footprints footprints, const TileModel& model, Segment segment,
                       TileHistory history, int effort, double price)
    : footprints_(footprints),
      model_(model),
      segment_(std::move(segment)),
      full_effort_(effort),
      due_(footprints.size()),
      everything_(footprints.size(), true),
      total_weight_(total_weight(footprints, segment_.ops)),
      expected_price_(price),
      price_(price) {
  const std::vector<char> marks = with_ancestors(footprints, segment_.ops, [&](int op) {
    return segment_.last || !subset(footprints[op].dense, segment_.allowed_next);
  });
  Node start;
  for (std::size_t i = 0; i < marks.size(); ++i) start.due += due_[segment_.ops[i]] = marks[i];
  start.history = history;
  start.pending.refill(segment_.ops, kWindow);
  beam_.push_back(reached_ = std::move(start));
}

std::optional<PassChoice> PassSearch::next() {
  const bool is_hurried = chosen_++ < kOpeningPasses || variant_;
  effort_ = is_hurried ? std::min(full_effort_, kHurriedEffort) : full_effort_;
  while (!beam_[0].finished && std::ssize(beam_[0].path) <= effort_at(effort_).lookahead) deepen();
  if (beam_[0].path.empty()) return std::nullopt;
  const auto pass = beam_[0].path.front();
  std::erase_if(beam_, [&](const Node& node) { return node.path.empty() || node.path[0] != pass; });
  for (Node& node : beam_) node.path.erase(node.path.begin());
  advance(*pass);
  return *pass;
}

void PassSearch::follow(const PassChoice& pass) {
  advance(pass);
  beam_ = {reached_};
}

void PassSearch::advance(const PassChoice& pass) {
  reached_ = after(std::move(reached_), pass);
  reached_.path.clear();
}

double PassSearch::cost_left() const { return price_ * (total_weight_ - reached_.done); }

double PassSearch::cost_with_leftovers(double price) const {
  return reached_.cost + price * segment_.price_next * (total_weight_ - reached_.done);
}

OpList PassSearch::leftovers() const {
  OpWindow rest = beam_[0].pending;
  rest.refill(segment_.ops, segment_.ops.size());
  return rest.ops;
}

void PassSearch::deepen() {
  std::vector<Node> children;
  for (const Node& node : beam_) expand(node, children);
  const auto price_on = [&](const Node& node) {
    return (node.cost + kPriorCost) / (node.done + kPriorCost / expected_price_);
  };
  price_ = price_on(*std::ranges::min_element(children, {}, price_on));
  std::ranges::stable_sort(children, {}, [&](const Node& node) {
    const double rest = price_ * (total_weight_ - node.done);
    return node.cost + std::max(rest, node.due ? 1.0 : 0.0);
  });
  beam_.clear();
  for (Node& child : children) {
    const auto same = [&](const Node& kept) { return kept.pending == child.pending; };
    if (std::ranges::none_of(beam_, same)) beam_.push_back(std::move(child));
    if (std::ssize(beam_) == effort_at(effort_).beam) break;
  }
}

void PassSearch::expand(const Node& node, std::vector<Node>& children) {
  const std::size_t known = children.size();
  const auto offer = [&](Mask tile, const std::vector<Step>& steps) {
    Node child = after(node, {tile, steps});
    const double saved = price_ * segment_.price_next * (child.done - node.done);
    if (node.due || saved > child.cost - node.cost) children.push_back(std::move(child));
  };
  if (!node.finished && (node.due || total_weight(footprints_, node.pending.ops) > 0)) {
    for (Mask tile : tiles_for(node)) {
      std::vector<Step> steps = steps_for(node, tile);
      if (steps.empty()) continue;
      const std::size_t worthwhile = worthwhile_steps(steps);
      offer(tile, steps);
      if (worthwhile < steps.size()) {
        steps.resize(worthwhile);
        offer(tile, steps);
      }
    }
  }
  if (children.size() > known) return;
  if (node.due) throw std::logic_error("a gate fits in no tile beside the pinned bits");
  children.push_back(node);
  children.back().finished = true;
}

std::vector<Mask> PassSearch::tiles_for(const Node& node) const {
  const Mask pinnable = node.history.pinnable;
  if (count(segment_.allowed | pinnable) <= model_.tile_bits) return {segment_.allowed | pinnable};
  const Effort& effort = effort_at(effort_);
  const WireLimit limit{model_.tile_bits, pinnable,
                        model_.tile_bits - (pinnable ? model_.pinned_bits : 0)};
  const Demands demands = demands_of(footprints_, node.pending.ops, limit, segment_.allowed);
  std::vector<Mask> tiles;
  for (const WeightedWires& choice : choose_wires(demands, limit, effort.tile_width, variant_)) {
    const auto covers = [&](Mask tile) { return subset(choice.wires, tile); };
    if (std::ranges::none_of(tiles, covers)) tiles.push_back(pad(choice.wires, node.history));
    if (std::ssize(tiles) == effort.tiles) break;
  }
  if (tiles.empty()) tiles.push_back(pad(0, node.history));
  return tiles;
}

Mask PassSearch::pad(Mask tile, const TileHistory& history) const {
  const int first = variant_ * kPaddingStride % (highest(segment_.allowed | 1) + 1);
  const auto fill = [&](Mask from, int missing) {
    if (missing <= 0) return;
    tile |= std::rotl(deposit(low_bits(missing), std::rotr(from & ~tile, first)), first);
  };
  fill(history.pinnable, model_.pinned_bits - count(tile & history.pinnable));
  fill(segment_.allowed & history.live, model_.tile_bits - count(tile));
  fill(segment_.allowed, model_.tile_bits - count(tile));
  return tile;
}

std::vector<Step> PassSearch::steps_for(const Node& node, Mask tile) const {
  OpList rest = node.pending.ops;
  const OpList runnable = take_within(footprints_, rest, tile);
  // Diagonals wait for a dense op to need them, until none is in sight.
  const bool more = node.pending.next < segment_.ops.size();
  const std::vector<char>* due = !rest.empty() ? nullptr : more ? &everything_ : &due_;
  const Effort& effort = effort_at(effort_);
  const StepPolicy policy{std::min(effort.selectors, model_.max_selectors), effort.block_width,
                          variant_};
  return schedule_steps(footprints_, runnable, tile, due, model_, policy);
}

std::size_t PassSearch::worthwhile_steps(const std::vector<Step>& steps) const {
  const double price = kStepTolerance * price_;
  std::size_t best = steps.size();
  double weight = 0, cost = 0, best_profit = -1e300;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    weight += steps[i].weight, cost += steps[i].cost;
    if (weight == 0) continue;
    const double profit = price * weight - model_.pass_cost(cost);
    if (profit > best_profit) best_profit = profit, best = i + 1;
  }
  return best;
}

PassSearch::Node PassSearch::after(Node node, PassChoice pass) const {
  OpList taken;
  for (const Step& step : pass.steps) taken.insert(taken.end(), step.ops.begin(), step.ops.end());
  std::ranges::sort(taken);
  for (int op : taken) node.due -= due_[op];
  std::erase_if(node.pending.ops, [&](int op) { return std::ranges::binary_search(taken, op); });
  node.pending.refill(segment_.ops, kWindow);
  node.cost += model_.pass_cost(sum(pass.steps, &Step::cost));
  node.done += sum(pass.steps, &Step::weight);
  node.history = {pass.tile, node.history.live | pass.tile};
  node.path.push_back(std::make_shared<const PassChoice>(std::move(pass)));
  return node;
}

}  // namespace simulator
