#include "plan/steps.hpp"

#include <algorithm>

#include "plan/choose.hpp"

namespace simulator {
namespace {

// Permutation tables are cheap to make, so even a small state affords a Toffoli's controls.
constexpr int kMinPermutationSelectors = 2;

// A phase or permutation step clears the way for several blocks; the next one bears this share.
constexpr double kOverheadShare = 0.5;

class Scheduler {
 public:
  Scheduler(Footprints prints, Mask tile, const TileModel& model, const StepPolicy& policy)
      : prints_(prints), tile_(tile), model_(model), policy_(policy) {}

  // The step that does the most work for its cost, counting the block that it makes way for.
  Step next(OpList& pending) const {
    Step block = best_block(pending);
    double best = block.weight ? block.weight / block.cost : 0;
    Step opener;
    OpList after_opener;
    for (StepKind kind : {StepKind::kPhase, StepKind::kPermutation}) {
      OpList rest = pending;
      Step step = kind == StepKind::kPhase ? take_phases(rest) : take_permutations(rest);
      if (step.ops.empty()) continue;
      const Step then = best_block(rest);
      const double share = then.weight > block.weight ? kOverheadShare : 1;
      const double rate = std::max(step.weight / step.cost,
                                   (step.weight + then.weight) / (share * step.cost + then.cost));
      if (rate > best) best = rate, opener = std::move(step), after_opener = std::move(rest);
    }
    if (!opener.ops.empty()) {
      pending = std::move(after_opener);
      return opener;
    }
    if (block.weight) take_block(pending, block);
    return block;
  }

  // For when `next` finds nothing: `op` can run, and is a diagonal or has too many controls.
  Step force(OpList& pending, int op) const {
    const Footprint& print = prints_[op];
    if (print.kind == OpKind::kPhase) return take_phases(pending);
    std::erase(pending, op);
    if (!print.dense) return {.kind = StepKind::kLookup, .ops = {op}, .cost = model_.phase_cost};
    return {.ops = {op},
            .rows = print.dense,
            .selectors = print.table & ~print.dense,
            .controlled = true,
            .weight = print.weight,
            .cost = model_.block_cost[count(print.dense)]};
  }

 private:
  struct Candidate {
    Mask rows;  // Needed by the op and its ancestors.
    Mask all;
    const Footprint* print;
  };

  bool fits(Mask all) const {
    return count(all & tile_) <= model_.max_tile_bits_per_block &&
           count(all & ~tile_) <= policy_.max_selectors &&
           count(all) <= kBlockBits + policy_.max_selectors;
  }

  // With no selectors to spare, a diagonal wire takes a row's place.
  Mask demand(const Candidate& op) const { return policy_.max_selectors ? op.rows : op.all; }

  std::vector<Candidate> candidates(const OpList& pending) const {
    std::vector<Candidate> found;
    NeedTracer rows, all;
    Mask open = tile_;
    for (int op : pending) {
      const Footprint& print = prints_[op];
      const bool too_wide = print.kind == OpKind::kLookup && count(print.all) > kBlockBits;
      const Candidate candidate{rows.need(print, print.dense),
                                all.need(print, too_wide ? ~Mask{0} : print.all), &print};
      if (!print.dense) continue;
      if (count(candidate.rows) <= kBlockBits && fits(candidate.all)) {
        found.push_back(candidate);
      } else if (!(open &= ~print.dense)) {
        break;
      }
    }
    return found;
  }

  // Selectors go to the ops in order, while they last.
  Step block_on(Mask wires, const std::vector<Candidate>& ops) const {
    Step block;
    Mask all = 0;
    block.even = true;
    for (const Candidate& op : ops) {
      if (!subset(demand(op), wires) || !fits(all | op.all)) continue;
      all |= op.all;
      block.rows |= op.rows;
      block.weight += op.print->weight;
      block.even &= op.print->even;
    }
    block.selectors = all & ~block.rows;
    block.cost = model_.block_cost[count(block.rows) - (block.even && block.rows)];
    return block;
  }

  // Its ops are left for take_block to find.
  Step best_block(const OpList& pending) const {
    const std::vector<Candidate> ops = candidates(pending);
    Demands demands;
    for (const Candidate& op : ops) demands.push_back({demand(op), op.print->weight});
    merge(demands);
    Step best;
    for (const Weighted& choice : choose_wires(demands, {kBlockBits}, policy_.width)) {
      const Step block = block_on(choice.wires, ops);
      if (!best.weight || block.weight * best.cost > best.weight * block.cost) best = block;
    }
    return best;
  }

  void take_block(OpList& pending, Step& block) const {
    block.ops = take_runnable(prints_, pending, [&](int op) {
      const Footprint& print = prints_[op];
      if (print.kind == OpKind::kLookup && count(print.all) > kBlockBits) return false;
      return subset(print.dense, block.rows) && subset(print.all, block.rows | block.selectors) &&
             (print.even || !block.even);
    });
    block.weight = total_weight(prints_, block.ops);
  }

  Step take_phases(OpList& pending) const {
    const auto is_phase = [&](int op) { return prints_[op].kind == OpKind::kPhase; };
    return {.kind = StepKind::kPhase,
            .ops = take_runnable(prints_, pending, is_phase),
            .cost = model_.phase_cost};
  }

  Step take_permutations(OpList& pending) const {
    const int most = std::max(policy_.max_selectors, kMinPermutationSelectors);
    Step step{.kind = StepKind::kPermutation, .ops = {}, .cost = model_.permutation_cost};
    step.ops = take_runnable(prints_, pending, [&](int op) {
      const Mask selectors = step.selectors | (prints_[op].all & ~tile_);
      if (prints_[op].kind != OpKind::kPermutation || count(selectors) > most) return false;
      step.selectors = selectors;
      return true;
    });
    step.weight = total_weight(prints_, step.ops);
    return step;
  }

  Footprints prints_;
  Mask tile_;
  const TileModel& model_;
  const StepPolicy& policy_;
};

}  // namespace

std::vector<Step> schedule_steps(Footprints prints, OpList runnable, Mask tile,
                                 const std::vector<char>* due, const TileModel& model,
                                 const StepPolicy& policy) {
  const Scheduler scheduler(prints, tile, model, policy);
  const auto wanted = [&](int op) { return prints[op].dense || (due && (*due)[op]); };
  std::vector<Step> steps;
  while (std::ssize(steps) < model.max_steps && std::ranges::any_of(runnable, wanted)) {
    Step step = scheduler.next(runnable);
    if (step.ops.empty()) {
      const std::vector<char> marks = with_ancestors(prints, runnable, wanted);
      step = scheduler.force(runnable, runnable[std::ranges::find(marks, 1) - marks.begin()]);
    }
    steps.push_back(std::move(step));
  }
  return steps;
}

}  // namespace simulator
