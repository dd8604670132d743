// What all OpenMP regions have in common.
#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <mutex>

namespace simulator {

// The number of threads to open a region with, which every region must ask for. A request of zero
// leaves the choice to OpenMP. A forked process gets one: it has its parent's OpenMP pool without
// the threads, and GCC's runtime would wait for them forever.
int team_size(int requested);

// Has `forked` set in the child of each later fork, and has team_size obey it.
void watch_forks(std::atomic<bool>& forked);

// Carries the first exception out of an OpenMP region, where it would otherwise end the process.
class RegionErrors {
 public:
  template <class Work>
  void capture(const Work& work) {
    try {
      work();
    } catch (...) {
      const std::lock_guard guard(mutex_);
      if (!first_) first_ = std::current_exception();
    }
  }

  // Throws the captured exception, if there is one. To be called after the region.
  void rethrow() const {
    if (first_) std::rethrow_exception(first_);
  }

 private:
  std::mutex mutex_;
  std::exception_ptr first_;
};

// Calls `work(row)` for each row of a batch, on team_size(threads) threads. `work` may throw.
template <class Work>
void for_each_row(std::size_t rows, int threads, const Work& work) {
  const int team = rows > 1 ? team_size(threads) : 1;
  if (team == 1) {
    for (std::size_t row = 0; row < rows; ++row) work(row);
    return;
  }
  RegionErrors errors;
#pragma omp parallel for schedule(dynamic) num_threads(team)
  for (std::size_t row = 0; row < rows; ++row) errors.capture([&] { work(row); });
  errors.rethrow();
}

}  // namespace simulator
