// Runs a kernel's threads one at a time. Each has a stack of its own, and runs until it must wait.
#include <ucontext.h>

#include "cuda_language.h"

stand_in::Index threadIdx, blockIdx;

namespace {

constexpr unsigned kWarpSize = 32, kMaxThreads = 1024, kStackBytes = 64 << 10;

struct Barrier {
  unsigned threads = 0, waiting = 0, round = 0;

  void open_if_full() {
    if (waiting == threads) waiting = 0, ++round;
  }
  void leave() { --threads, open_if_full(); }
};

struct Thread {
  ucontext_t context;
  // It goes on once this barrier is past that round.
  Barrier* barrier;
  unsigned round;
  bool done;
  // A lane may offer its next value while slower ones have yet to take its last.
  std::uint64_t offered[2];
  char stack[kStackBytes];
};

const std::function<void()>* kernel;
ucontext_t scheduler;
Thread threads[kMaxThreads];
Barrier whole_block, warps[kMaxThreads / kWarpSize];

void wait_at(Barrier& barrier) {
  Thread& thread = threads[threadIdx.x];
  thread.barrier = &barrier, thread.round = barrier.round;
  ++barrier.waiting, barrier.open_if_full();
  swapcontext(&thread.context, &scheduler);
}

void run_thread() {
  (*kernel)();
  threads[threadIdx.x].done = true;
  whole_block.leave(), warps[threadIdx.x / kWarpSize].leave();
}

void start(unsigned number) {
  Thread& thread = threads[threadIdx.x = number];
  thread.done = false;
  getcontext(&thread.context);
  thread.context.uc_stack = {thread.stack, 0, kStackBytes};
  thread.context.uc_link = &scheduler;
  makecontext(&thread.context, run_thread, 0);
  swapcontext(&scheduler, &thread.context);
}

void run_block(unsigned size) {
  whole_block = {size};
  std::ranges::fill(warps, Barrier{kWarpSize});
  start(0);
  if (threads[0].done) {
    // If the first thread never waits then none does, and they need no stacks.
    for (threadIdx.x = 1; threadIdx.x < size; ++threadIdx.x) (*kernel)();
    return;
  }
  for (unsigned number = 1; number < size; ++number) start(number);
  while (whole_block.threads) {
    for (threadIdx.x = 0; threadIdx.x < size; ++threadIdx.x) {
      Thread& thread = threads[threadIdx.x];
      if (!thread.done && thread.barrier->round != thread.round) {
        swapcontext(&scheduler, &thread.context);
      }
    }
  }
}

}  // namespace

void __syncthreads() { wait_at(whole_block); }

std::uint64_t stand_in::shuffle(std::uint64_t value, unsigned lane) {
  const unsigned number = threadIdx.x;
  Barrier& warp = warps[number / kWarpSize];
  const unsigned slot = warp.round % 2;
  threads[number].offered[slot] = value;
  wait_at(warp);
  return threads[number - number % kWarpSize + lane].offered[slot];
}

void stand_in::run_grid(std::size_t blocks, unsigned size, const std::function<void()>& thread) {
  kernel = &thread;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) run_block(size);
}
