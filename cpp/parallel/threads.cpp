#include "parallel/threads.hpp"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <new>

namespace simulator {
namespace {

// OpenMP's own count ignores a container's quota and the node's other ranks, so it can be hundreds.
constexpr int kMaxDefaultThreads = 16;

std::atomic<bool>* fork_flag = nullptr;

}  // namespace

int team_size(int requested) {
  if (fork_flag && *fork_flag) return 1;
  return requested > 0 ? requested : std::min(omp_get_max_threads(), kMaxDefaultThreads);
}

void watch_forks(std::atomic<bool>& forked) {
  fork_flag = &forked;
  if (pthread_atfork(nullptr, nullptr, [] { *fork_flag = true; }) != 0) throw std::bad_alloc();
}

}  // namespace simulator
