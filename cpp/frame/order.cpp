#include "frame/order.hpp"

namespace simulator::frame {

Order events_of(const Reduction& reduction) {
  Order events;
  for (std::uint32_t row = 0; row < reduction.nodes.size(); ++row) {
    if (!reduction.nodes[row].is(Operation::kRotation)) events.push_back(row);
  }
  return events;
}

Order with_rotations(const Reduction& reduction, const Order& events) {
  const PauliColumns& axes = reduction.axes;
  std::vector<Mask> waiting(axes.words()), needed(axes.words());
  for (std::size_t row = 0; row < reduction.nodes.size(); ++row) {
    if (reduction.nodes[row].is(Operation::kRotation)) flip_bit(waiting.data(), row);
  }
  for (const auto event : events) waiting[event / 64] &= ~bit(event % 64);
  std::vector<Letter> axis;
  std::size_t first = 0;
  const auto need_those_before = [&](std::size_t row) {
    while (first < waiting.size() && !waiting[first]) ++first;
    if (first > row / 64) return;
    axes.read(row, axis);
    for (std::size_t i = first; i <= row / 64; ++i) {
      const Mask earlier = waiting[i] & low_bits(std::min<std::size_t>(64, row - 64 * i));
      const Mask found = earlier ? earlier & axes.anticommuting(axis, i) : 0;
      needed[i] |= found, waiting[i] ^= found;
    }
  };
  Order order;
  for (const auto event : events) {
    const std::size_t start = order.size(), lowest_word = first;
    order.push_back(event);
    need_those_before(event);
    for (std::size_t i = event / 64 + 1; i-- > lowest_word;) {
      while (needed[i]) {
        order.push_back(64 * i + highest(needed[i]));
        flip_bit(needed.data(), order.back());
        need_those_before(order.back());
      }
    }
    std::reverse(order.begin() + start, order.end());
  }
  return order;
}

}  // namespace simulator::frame
