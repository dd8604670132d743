#include "plan/search/steps.hpp"

#include <algorithm>

#include "plan/search/choose.hpp"

namespace simulator {
namespace {

// Permutation tables are cheap to make, so even a small state affords a Toffoli's controls.
constexpr int kMinPermutationSelectors = 2;

// A block's rows and its selectors inside the tile, for which the GPU kernel has six axes.
constexpr int kMaxTileBitsPerBlock = 6;

// A phase or permutation step clears the way for several blocks; the next one bears this share.
constexpr double kOverheadShare = 0.5;

class Scheduler {
 public:
  Scheduler(Footprints footprints, Mask tile, const TileModel& model, const StepPolicy& policy)
      : footprints_(footprints), tile_(tile), model_(model), policy_(policy) {}

  // The step that does the most work for its cost, counting the block that it makes way for.
  Step next(OpList& pending) const {
    Step block = best_block(pending);
    double best = block.weight ? block.weight / block.cost : 0;
    Step enabler;
    OpList after_enabler;
    for (StepKind kind : {StepKind::kPhase, StepKind::kPermutation}) {
      OpList rest = pending;
      Step step = kind == StepKind::kPhase ? take_phases(rest) : take_permutations(rest);
      if (step.ops.empty()) continue;
      const Step then = best_block(rest);
      const double share = then.weight > block.weight ? kOverheadShare : 1;
      const double rate = std::max(step.weight / step.cost,
                                   (step.weight + then.weight) / (share * step.cost + then.cost));
      if (rate > best) best = rate, enabler = std::move(step), after_enabler = std::move(rest);
    }
    if (!enabler.ops.empty()) {
      pending = std::move(after_enabler);
      return enabler;
    }
    if (block.weight) take_block(pending, block);
    return block;
  }

  // Makes a step for `op` when `next` finds none. The op can run, and is a diagonal or has too many
  // controls.
  Step force(OpList& pending, int op) const {
    const Footprint& footprint = footprints_[op];
    if (footprint.kind == OpKind::kPhase) return take_phases(pending);
    std::erase(pending, op);
    if (!footprint.dense)
      return {.kind = StepKind::kLookup, .ops = {op}, .cost = model_.phase_cost};
    return {.ops = {op},
            .rows = footprint.dense,
            .selectors = footprint.table & ~footprint.dense,
            .controlled = true,
            .weight = footprint.weight,
            .cost = model_.block_cost[count(footprint.dense)]};
  }

 private:
  struct Candidate {
    Mask rows;  // The dense wires of the op and its ancestors.
    Mask all;
    const Footprint* footprint;
  };

  bool fits(Mask all) const {
    return count(all & tile_) <= kMaxTileBitsPerBlock &&
           count(all & ~tile_) <= policy_.max_selectors &&
           count(all) <= kBlockBits + policy_.max_selectors;
  }

  // The wires that an op needs among the rows. With no selectors, diagonal wires count too.
  Mask demand(const Candidate& op) const { return policy_.max_selectors ? op.rows : op.all; }

  std::vector<Candidate> candidates(const OpList& pending) const {
    std::vector<Candidate> found;
    found.reserve(std::min(pending.size(), kUsualDemands));
    DependencyTracer rows, all;
    Mask open = tile_;
    for (int op : pending) {
      const Footprint& footprint = footprints_[op];
      const bool too_wide = footprint.kind == OpKind::kLookup && count(footprint.all) > kBlockBits;
      const Candidate candidate{rows.need(footprint, footprint.dense),
                                all.need(footprint, too_wide ? ~Mask{0} : footprint.all),
                                &footprint};
      if (!footprint.dense) continue;
      if (count(candidate.rows) <= kBlockBits && fits(candidate.all)) {
        found.push_back(candidate);
      } else if (!(open &= ~footprint.dense)) {
        break;
      }
    }
    return found;
  }

  // Sizes up a block on these wires. Its selectors go to the ops in order, while they last.
  Step block_on(Mask wires, const std::vector<Candidate>& ops) const {
    Step block;
    Mask all = 0;
    block.even = true;
    for (const Candidate& op : ops) {
      if (!subset(demand(op), wires) || !fits(all | op.all)) continue;
      all |= op.all;
      block.rows |= op.rows;
      block.weight += op.footprint->weight;
      block.even &= op.footprint->even;
    }
    block.selectors = all & ~block.rows;
    block.cost = model_.block_cost[count(block.rows) - (block.even && block.rows)];
    return block;
  }

  // Finds the block with the most work for its cost. take_block fills in its ops.
  Step best_block(const OpList& pending) const {
    const std::vector<Candidate> ops = candidates(pending);
    Demands demands;
    demands.reserve(ops.size());
    for (const Candidate& op : ops) demands.push_back({demand(op), op.footprint->weight});
    merge(demands);
    Step best;
    for (const WeightedWires& choice :
         choose_wires(demands, {kBlockBits}, policy_.width, policy_.variant)) {
      const Step block = block_on(choice.wires, ops);
      if (!best.weight || block.weight * best.cost > best.weight * block.cost) best = block;
    }
    return best;
  }

  void take_block(OpList& pending, Step& block) const {
    block.ops = take_runnable(footprints_, pending, [&](int op) {
      const Footprint& footprint = footprints_[op];
      if (footprint.kind == OpKind::kLookup && count(footprint.all) > kBlockBits) return false;
      return subset(footprint.dense, block.rows) &&
             subset(footprint.all, block.rows | block.selectors) && (footprint.even || !block.even);
    });
    block.weight = total_weight(footprints_, block.ops);
  }

  Step take_phases(OpList& pending) const {
    const auto is_phase = [&](int op) { return footprints_[op].kind == OpKind::kPhase; };
    return {.kind = StepKind::kPhase,
            .ops = take_runnable(footprints_, pending, is_phase),
            .cost = model_.phase_cost};
  }

  Step take_permutations(OpList& pending) const {
    const int most = std::max(policy_.max_selectors, kMinPermutationSelectors);
    Step step{.kind = StepKind::kPermutation, .ops = {}, .cost = model_.permutation_cost};
    step.ops = take_runnable(footprints_, pending, [&](int op) {
      const Mask selectors = step.selectors | (footprints_[op].all & ~tile_);
      if (footprints_[op].kind != OpKind::kPermutation || count(selectors) > most) return false;
      step.selectors = selectors;
      return true;
    });
    step.weight = total_weight(footprints_, step.ops);
    return step;
  }

  Footprints footprints_;
  Mask tile_;
  const TileModel& model_;
  const StepPolicy& policy_;
};

}  // namespace

std::vector<Step> schedule_steps(Footprints footprints, OpList runnable, Mask tile,
                                 const std::vector<char>* due, const TileModel& model,
                                 const StepPolicy& policy) {
  const Scheduler scheduler(footprints, tile, model, policy);
  const auto wanted = [&](int op) { return footprints[op].dense || (due && (*due)[op]); };
  std::vector<Step> steps;
  while (std::ssize(steps) < model.max_steps && std::ranges::any_of(runnable, wanted)) {
    Step step = scheduler.next(runnable);
    if (step.ops.empty()) {
      const std::vector<char> marks = with_ancestors(footprints, runnable, wanted);
      step = scheduler.force(runnable, runnable[std::ranges::find(marks, 1) - marks.begin()]);
    }
    steps.push_back(std::move(step));
  }
  return steps;
}

}  // namespace simulator
