// Bringing a plan's tables to the GPU.
#pragma once

#include <cstring>
#include <span>
#include <tuple>
#include <utility>

#include "cuda/runtime/memory.hpp"
#include "cuda/runtime/transfers.hpp"

namespace simulator::cuda {

using DeviceBuffer = Buffer<Memory::device>;

// Copies some host arrays to one buffer at once, and returns where each is there.
template <class... T>
std::tuple<const T*...> upload_together(DeviceBuffer& buffer, std::span<const T>... arrays) {
  const auto padded = [](std::size_t bytes) { return (bytes + 15) / 16 * 16; };
  std::vector<char> joined((padded(arrays.size_bytes()) + ...));
  char* const memory = buffer.reserve(joined.size(), "allocating a plan's tables");
  std::size_t end = 0;
  const auto place = [&](auto array) {
    if (!array.empty()) std::memcpy(joined.data() + end, array.data(), array.size_bytes());
    return memory + std::exchange(end, end + padded(array.size_bytes()));
  };
  const std::tuple<const T*...> places{reinterpret_cast<const T*>(place(arrays))...};
  upload(memory, joined.data(), joined.size());
  return places;
}

template <class T>
std::span<const T> all(const std::vector<T>& list) {
  return list;
}

}  // namespace simulator::cuda
