// Orders of a reduction's nodes. The order decides how many qubits are active at once.
#pragma once

#include "frame/reduction.hpp"

namespace simulator::frame {

// Places among the nodes.
using Order = std::vector<std::uint32_t>;

// The nodes that are not rotations, in the circuit's order.
Order events_of(const Reduction& reduction);

// Puts before each event the rotations that it cannot do without. The others are left out.
// Rotations may be among the events, if those are in the circuit's order.
Order with_rotations(const Reduction& reduction, const Order& events);

// Searches for an order of the events that takes less than `cost` amplitudes, summed over the
// nodes. It stops after about `most_work` operations on words. Empty if there is none.
Order search_events(const Reduction& reduction, double cost, double most_work);

}  // namespace simulator::frame
