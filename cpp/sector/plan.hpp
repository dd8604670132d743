// Cutting the ops of a sector into passes and exchanges. Their masks are codes, as in strings.hpp.
#pragma once

#include "sector/queue.hpp"
#include "sector/space.hpp"

namespace simulator::sector {

// What a device's passes can hold, and what they cost in reads and writes of the state.
struct Model {
  // The most strings in a class of a window, and the most that leave a tile all its lanes.
  int largest_class, efficient_class;
  // A pass over a window, and an op that changes every amplitude: inside a tile, and by itself.
  double pass_cost, tile_cost, direct_cost;
};

// The most ops in one pass over a window.
constexpr std::size_t kMostWindowOps = 256;

struct Action {
  enum class Kind {
    kStart,     // Write a basis state, after ops that each act on the rows or on the columns.
    kWindow,    // One pass, for ops that flip only the `wires`. See window.hpp.
    kDiagonal,  // One pass for any number of phases.
    kDirect,    // A trip through memory for each op.
    kExchange,  // Deal the rows anew, by the `wires`.
  };

  Kind kind;
  Mask wires;
  OpNumbers ops;
  double cost;
};

struct Request {
  Shape shape;
  // The highest so many wires of the rows are dealt.
  int dealt_wires;
  // The state is a basis state that is yet to be written, so its first dealing is free.
  bool is_blank;
  // The ops are undone on two states, and each one's cross matrix is summed.
  bool is_adjoint;
};

std::vector<Action> plan(std::span<const Op> ops, const Request& request, const Model& model);

}  // namespace simulator::sector
