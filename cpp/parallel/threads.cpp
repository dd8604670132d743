#include "parallel/threads.hpp"

#include <omp.h>

#include <algorithm>

namespace simulator {
namespace {

// OpenMP's own count ignores a container's quota and the node's other ranks, so it can be hundreds.
constexpr int kMaxDefaultThreads = 16;

}  // namespace

int team_size(int requested) {
  return requested > 0 ? requested : std::min(omp_get_max_threads(), kMaxDefaultThreads);
}

}  // namespace simulator
