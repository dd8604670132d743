#include "sector/plan.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

namespace simulator::sector {
namespace {

using Kind = Action::Kind;

// A window may put this share of the amplitudes in classes that are too large to be efficient.
constexpr double kInefficientShare = 0.25;
// Phases that cost so many passes inside tiles get a pass of their own, which other ops wait for.
constexpr double kHeavyPhases = 2;
// The host runs the first ops on the rows and the columns apart, if those are this much smaller.
constexpr double kProductRatio = 32;

// The most wires that a window on one side may have.
int window_size(const Shape& shape, const Model& model, bool on_rows, int sides) {
  const int wires = on_rows ? shape.row_wires : shape.column_wires;
  for (int window = std::min(wires, 16); window > 2; --window) {
    double all = 0, inefficient = 0;
    std::uint64_t largest = 0;
    for (int row_ones = shape.least_row_ones; row_ones <= shape.most_row_ones; ++row_ones) {
      const int ones = on_rows ? row_ones : shape.ones - row_ones;
      const double lines = on_rows ? shape.width(row_ones) : binomial(shape.row_wires, row_ones);
      for (int inside = 0; inside <= window; ++inside) {
        const std::uint64_t size = sides * binomial(window, inside);
        const double amplitudes = lines * size * binomial(wires - window, ones - inside);
        all += amplitudes, inefficient += amplitudes * (size > Mask(model.efficient_class));
        if (amplitudes) largest = std::max(largest, size);
      }
    }
    if (largest <= Mask(model.largest_class) && inefficient <= kInefficientShare * all)
      return window;
  }
  return std::min(wires, 2);
}

// Each run of so many neighbours among some wires.
std::vector<Mask> runs_among(Mask wires, int size) {
  std::vector<Mask> runs;
  for (int first = 0; first <= std::max(0, count(wires) - size); ++first) {
    runs.push_back(deposit(low_bits(size) << first, wires));
  }
  return runs;
}

class Planner {
 public:
  Planner(std::span<const Op> ops, const Request& request, const Model& model)
      : ops_(ops),
        request_(request),
        model_(model),
        rows_(low_bits(request.shape.row_wires) << kRowShift),
        columns_(low_bits(request.shape.column_wires)),
        dealt_(rows_ & ~low_bits(kRowShift + request.shape.row_wires - request.dealt_wires)),
        row_window_(window_size(request.shape, model, true, 1 + request.is_adjoint)),
        column_window_(window_size(request.shape, model, false, 1 + request.is_adjoint)) {
    const Shape& shape = request.shape;
    const double row_ones = (shape.least_row_ones + shape.most_row_ones) / 2.0;
    const double even = double(shape.ones) / std::max(1, shape.row_wires + shape.column_wires);
    const bool is_cut = shape.least_row_ones != shape.most_row_ones;
    if (is_cut) crossing_window_ = std::min(row_window_, column_window_);
    filling_[0] = is_cut ? even : (shape.ones - row_ones) / std::max(1, shape.column_wires);
    filling_[1] = is_cut ? even : row_ones / std::max(1, shape.row_wires);
  }

  std::vector<Action> run() {
    OpQueue queue(ops_, all_of(ops_));
    if (request_.is_blank) start(queue);
    const Mask flips = flips_of(ops_, queue.rest());
    OpNumbers segment;
    while (!queue.empty()) {
      const auto is_inline = [&](const Op& op) { return op.flip || request_.is_adjoint; };
      append(segment, queue.take(flips, 4 * OpQueue::kNear, is_inline));
      const OpNumbers phases = queue.take_phases(4 * OpQueue::kNear);
      const double cost = sum(phases, &Planner::tile_cost);
      if (cost > (queue.empty() ? 0.5 : kHeavyPhases)) {
        plan_segment(std::exchange(segment, {}));
        actions_.push_back({Kind::kDiagonal, 0, phases, 1});
      } else {
        append(segment, phases);
      }
    }
    plan_segment(std::move(segment));
    return std::move(actions_);
  }

 private:
  static void append(OpNumbers& list, const OpNumbers& more) {
    list.insert(list.end(), more.begin(), more.end());
  }

  double sum(const OpNumbers& numbers, double (Planner::*cost)(const Op&) const) const {
    double total = 0;
    for (int number : numbers) total += (this->*cost)(ops_[number]);
    return total;
  }

  // About the share of one side's strings that meet an op's condition.
  double share(const Op& op, int side) const {
    double product = 1;
    for (Mask rest = op.mask & (side ? rows_ : columns_); rest; rest &= rest - 1) {
      product *= op.value & rest & -rest ? filling_[side] : 1 - filling_[side];
    }
    return product;
  }

  double tile_cost(const Op& op) const {
    const double parts = op.flip ? 2 : op.sign && op.matrix[0] == 1.0 ? 0.5 : 1;
    return model_.tile_cost * parts * share(op, 0) * share(op, 1);
  }

  // Columns that are left alone share cache lines with the others.
  double direct_cost(const Op& op) const {
    const double lines = std::min(1.0, (op.flip ? 2 : 1) * share(op, 1) * std::sqrt(share(op, 0)));
    return model_.direct_cost * lines;
  }

  // Until an op joins the rows with the columns, the state is a product of two short vectors.
  void start(OpQueue& queue) {
    const Shape& shape = request_.shape;
    const int row_ones = (shape.least_row_ones + shape.most_row_ones) / 2;
    const double shorter = std::min(binomial(shape.row_wires, row_ones), shape.width(row_ones));
    OpNumbers taken = queue.take(0, OpQueue::kAll, [&](const Op& op) {
      const bool is_one_sided = subset(op.wires(), rows_) || subset(op.wires(), columns_);
      return shorter >= kProductRatio ? is_one_sided : !op.wires();
    });
    if (dealt_) deal(queue);
    actions_.push_back({Kind::kStart, 0, std::move(taken), 0.5});
  }

  void plan_segment(OpNumbers numbers) {
    for (OpQueue queue(ops_, std::move(numbers)); !queue.empty();) {
      if (queue.front().flip & dealt_) deal(queue);
      const auto is_local = [&](const Op& op) { return !(op.flip & dealt_); };
      plan_stage(OpQueue(ops_, queue.take(0, 4 * OpQueue::kNear, is_local)));
    }
  }

  // The wires that the first ops to come flip, up to so many among `wires`.
  static Mask first_needed(const OpQueue& queue, Mask wires, int most, Mask free) {
    Mask needed = 0;
    queue.scan(wires | free, OpQueue::kNear, [&](const Op& op) {
      const Mask more = needed | (op.flip & ~free);
      return subset(more, wires) && count(more) <= most && (needed = more, true);
    });
    return needed;
  }

  // Chooses the dealt wires that let the most ops run, among them the first.
  void deal(const OpQueue& queue) {
    const int undealt = count(rows_) - count(dealt_);
    std::vector<Mask> choices{first_needed(queue, rows_, undealt, columns_)};
    for (Mask spare : {rows_ & ~dealt_, rows_}) {
      for (spare &= ~choices[0]; spare && count(choices[0]) < undealt; spare &= spare - 1) {
        choices[0] |= spare & -spare;
      }
    }
    for (Mask run : runs_among(rows_, undealt)) choices.push_back(run);
    const Mask first = queue.empty() ? 0 : queue.front().flip & rows_;
    std::ptrdiff_t most = -1;
    for (Mask local : choices) {
      std::ptrdiff_t ops = 0;
      queue.scan(local, 4 * OpQueue::kNear, [&](const Op& op) {
        return subset(op.flip, local | columns_) && (ops += (op.flip & rows_) != 0, true);
      });
      if (subset(first, local) && ops > most) most = ops, dealt_ = rows_ & ~local;
    }
    if (most < 0) throw std::invalid_argument("an op flips more wires than a rank has to itself");
    actions_.push_back({Kind::kExchange, dealt_, {}, 0});
  }

  static auto fitting(Mask window) {
    return [window, left = kMostWindowOps](const Op& op) mutable {
      return left && subset(op.flip, window) && (op.wires() & window) && (--left, true);
    };
  }

  // The least window for some flips. Across the cut it needs the columns' wires from the top down.
  Mask window_for(Mask flips) const {
    if (!(flips & rows_) || !(flips & columns_)) return flips;
    return flips | (columns_ & ~low_bits(lowest(flips)));
  }

  bool fits_a_window(const Op& op) const {
    return !(op.flip & rows_) || !(op.flip & columns_) ||
           count(window_for(op.flip)) <= crossing_window_;
  }

  std::vector<Mask> windows(const OpQueue& queue) const {
    std::vector<Mask> choices;
    const Mask rows = rows_ & ~dealt_;
    for (const auto& [wires, size] : {std::pair{rows, row_window_}, {columns_, column_window_}}) {
      if (!wires) continue;
      for (Mask run : runs_among(wires, size)) choices.push_back(run);
      if (count(wires) > size) choices.push_back(first_needed(queue, wires, size, 0));
    }
    for (int taken = 1; taken < crossing_window_; ++taken) {
      const Mask top = columns_ & ~(columns_ >> taken);
      choices.push_back(top | first_needed(queue, rows, crossing_window_ - taken, top));
    }
    return choices;
  }

  // The window that saves most beside running its ops directly, or none if that is under a pass.
  Mask best_window(const OpQueue& queue) const {
    Mask best = 0;
    double most = model_.pass_cost;
    for (Mask window : windows(queue)) {
      if (!window) continue;
      double saved = 0;
      queue.scan(window, OpQueue::kNear, [&, fits = fitting(window)](const Op& op) mutable {
        if (!fits(op)) return false;
        // Phases could share a pass, except where their cross matrices are wanted.
        if (op.flip || request_.is_adjoint) saved += direct_cost(op) - tile_cost(op);
        return true;
      });
      if (saved > most) most = saved, best = window;
    }
    return best;
  }

  void plan_stage(OpQueue queue) {
    const Mask flips = flips_of(ops_, queue.rest());
    const auto fits_none = [&](const Op& op) { return !fits_a_window(op); };
    while (run_directly(queue.take(flips, OpQueue::kNear, fits_none)), !queue.empty()) {
      if (const Mask window = best_window(queue)) {
        OpNumbers taken = queue.take(window, OpQueue::kNear, fitting(window));
        const Mask needed = window_for(flips_of(ops_, taken));
        const double cost = model_.pass_cost + sum(taken, &Planner::tile_cost);
        actions_.push_back({Kind::kWindow, needed ? needed : window, std::move(taken), cost});
      } else if (queue.front().flip) {
        run_directly(queue.take(
            0, 1, [is_first = true](const Op&) mutable { return std::exchange(is_first, false); }));
      } else if (OpNumbers phases = queue.take_phases(OpQueue::kNear);
                 request_.is_adjoint || sum(phases, &Planner::direct_cost) < 1) {
        run_directly(phases);
      } else {
        actions_.push_back({Kind::kDiagonal, 0, std::move(phases), 1});
      }
    }
  }

  void run_directly(const OpNumbers& numbers) {
    // A long run is cut, so that it can report progress and be interrupted.
    for (int number : numbers) {
      if (actions_.empty() || actions_.back().kind != Kind::kDirect ||
          actions_.back().ops.size() == kMostWindowOps) {
        actions_.push_back({Kind::kDirect, 0, {}, 0});
      }
      actions_.back().ops.push_back(number);
      actions_.back().cost += direct_cost(ops_[number]);
    }
  }

  std::span<const Op> ops_;
  const Request& request_;
  const Model& model_;
  const Mask rows_, columns_;
  Mask dealt_;
  const int row_window_, column_window_;
  // Zero unless the sector is a single set.
  int crossing_window_ = 0;
  // The share of the columns' wires that are 1, and of the rows'.
  double filling_[2];
  std::vector<Action> actions_;
};

}  // namespace

std::vector<Action> plan(std::span<const Op> ops, const Request& request, const Model& model) {
  return Planner(ops, request, model).run();
}

}  // namespace simulator::sector
