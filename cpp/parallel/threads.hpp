// What all OpenMP regions have in common.
#pragma once

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>

namespace simulator {

inline std::atomic<bool>* fork_flag = nullptr;

// Has `forked` set in the child of each later fork, and has team_size obey it.
inline void watch_forks(std::atomic<bool>& forked) {
  fork_flag = &forked;
  if (pthread_atfork(nullptr, nullptr, [] { *fork_flag = true; }) != 0) throw std::bad_alloc();
}

// The number of threads to open a region with, which every region must ask for. A request of zero
// leaves the choice to OpenMP. A forked process gets one: it has its parent's OpenMP pool without
// the threads, and GCC's runtime would wait for them forever.
inline int team_size(int requested) {
  // OpenMP's count ignores a container's quota and the node's other ranks, so it can be hundreds.
  constexpr int kMaxDefaultThreads = 16;
  if (fork_flag && *fork_flag) return 1;
  return requested > 0 ? requested : std::min(omp_get_max_threads(), kMaxDefaultThreads);
}

// Calls `work(row)` for each row of a batch, on team_size(threads) threads. The first exception is
// carried out of the region, where it would otherwise end the process.
template <class Work>
void for_each_row(std::size_t rows, int threads, const Work& work) {
  const int team = rows > 1 ? team_size(threads) : 1;
  if (team == 1) {
    for (std::size_t row = 0; row < rows; ++row) work(row);
    return;
  }
  std::mutex mutex;
  std::exception_ptr first;
#pragma omp parallel for schedule(dynamic) num_threads(team)
  for (std::size_t row = 0; row < rows; ++row) {
    try {
      work(row);
    } catch (...) {
      const std::lock_guard guard(mutex);
      if (!first) first = std::current_exception();
    }
  }
  if (first) std::rethrow_exception(first);
}

}  // namespace simulator
