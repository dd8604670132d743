#include "cpu/passes.hpp"

#include <omp.h>

#include <algorithm>
#include <stdexcept>

#include "cpu/slices.hpp"
#include "cpu/table_maker.hpp"
#include "cpu/tile_kernel.hpp"
#include "parallel/threads.hpp"

namespace simulator::cpu {
namespace {

// Waking a thread costs about as much as a pass over this many amplitudes.
constexpr std::size_t kAmplitudesPerThread = 1 << 13;
// GCC's runtime ends the threads that a team leaves out, and has to start them for the next. So a
// pass takes one thread, or at least this many if it has them.
constexpr std::size_t kSmallestTeam = 16;
// On a slice of fewer bits, a step takes less time than setting it up.
constexpr int kLeastSliceBits = 7;

constexpr std::size_t divide_up(std::size_t total, std::size_t part) {
  return (total + part - 1) / part;
}

std::vector<std::pair<std::string, const TileKernels*>> usable_kernels() {
  std::vector<std::pair<std::string, const TileKernels*>> usable;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512dq")) usable.emplace_back("avx512", &avx512);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    usable.emplace_back("avx2", &avx2);
  }
#endif
  usable.emplace_back("baseline", &baseline);
  return usable;
}

// The threads of a pass. If there are more than kernel calls, 2^slice_bits of them share each call.
struct Team {
  int threads, slice_bits;

  Team(const Pass& pass, const Operands& operands, int lanes, int most_threads) {
    const std::size_t tiles = operands.batch << count(operands.counted_bits(pass));
    const std::size_t useful = (tiles << count(pass.tile)) / kAmplitudesPerThread;
    threads = useful < 2 ? 1 : std::min<std::size_t>(std::max(useful, kSmallestTeam), most_threads);
    const int spare = highest(threads / divide_up(tiles, lanes));
    const int most_bits = std::min(spare, count(pass.tile) - kLeastSliceBits);
    // States with tables of their own keep threads busy making those.
    slice_bits = operands.values.rows > 1 ? 0 : std::max(most_bits, 0);
  }
};

template <class Real>
class PassRun {
 public:
  PassRun(const Pass& pass, const Operands& operands, const TileKernel<Real>& kernel, Team team)
      : pass_(pass),
        operands_(operands),
        kernel_(kernel),
        team_(team),
        maker_(pass, operands.values[0], team.threads),
        counted_(operands.counted_bits(pass)),
        cross_reals_(gradient_steps(pass) * kCrossReals) {
    std::vector<Mask> sources;
    for (int place : pass.source) sources.push_back(bit(place));
    for (Mask place : xor_span(sources)) stored_.push_back(place);
  }

  void run() const {
    const std::size_t batch = operands_.batch;
    const int tile_bits = count(counted_), threads = team_.threads;
    if (operands_.values.rows == 1) {
      const Rows rows{0, batch, {&maker_.first(), 1}};
      return team_.slice_bits ? run_slices(rows) : run_calls(rows, threads);
    }

    // A job is one state, or as many as fill the lanes. Each has tables of its own.
    const std::size_t items = std::max<std::size_t>(kernel_.lanes >> tile_bits, 1);
    const std::size_t jobs = divide_up(batch, items);
    const std::size_t calls = divide_up(bit(tile_bits), kernel_.lanes);
    // A thread that takes whole jobs makes their tables too, and never waits for the others. So
    // they share a job's kernel calls only if that takes fewer rounds.
    const bool share = jobs * divide_up(calls, threads) < divide_up(jobs, threads) * calls;
    std::vector<std::vector<PassTables<Real>>> of_thread(threads);
    for_each_row(jobs, share ? 1 : threads, [&](std::size_t job) {
      auto& tables = of_thread[omp_get_thread_num()];
      const std::size_t first = job * items, rows = std::min(items, batch - first);
      tables.resize(rows, maker_.first());
      for (std::size_t i = 0; i < rows; ++i) maker_.refill(operands_.values[first + i], tables[i]);
      run_calls({first, rows, tables}, share ? threads : 1);
    });
  }

 private:
  // Some states of the batch, with tables for each or one set for all.
  struct Rows {
    std::size_t first, count;
    std::span<const PassTables<Real>> tables;
  };

  std::size_t tiles_of(const Rows& rows) const { return rows.count << count(counted_); }
  std::size_t vectors_per_call() const { return stored_.size() << pass_.adjoint; }

  void run_calls(const Rows& rows, int threads) const {
    const std::size_t calls = divide_up(tiles_of(rows), kernel_.lanes);
#pragma omp parallel for schedule(guided) num_threads(threads) if (threads > 1 && calls > 1)
    for (std::size_t call = 0; call < calls; ++call) {
      call_kernel(rows, call, {}, scratch(kernel_, vectors_per_call()));
    }
  }

  void run_slices(const Rows& rows) const {
    const std::size_t calls = divide_up(tiles_of(rows), kernel_.lanes);
    const auto rounds = slice_into_rounds(pass_, maker_.first(), team_.slice_bits);
    auto* tiles = static_cast<std::complex<Real>*>(scratch(kernel_, calls * vectors_per_call()));
#pragma omp parallel num_threads(team_.threads)
    for (TileSlice slice : rounds) {
#pragma omp for schedule(static, 1)
      for (std::size_t task = 0; task < calls << count(slice.mask); ++task) {
        const std::size_t call = task % calls;
        slice.value = deposit(task / calls, slice.mask);
        call_kernel(rows, call, slice, tiles + call * vectors_per_call() * kernel_.lanes);
      }
    }
  }

  void call_kernel(const Rows& rows, std::size_t call, const TileSlice& slice, void* memory) const {
    Lane<Real> lanes[kMaxLanes];
    for (int i = 0; i < kernel_.lanes; ++i) {
      const std::size_t wanted = call * kernel_.lanes + i;
      const std::size_t tile = std::min(wanted, tiles_of(rows) - 1), item = tile >> count(counted_);
      lanes[i] = lane(rows.first + item, tile, omp_get_thread_num());
      lanes[i].tables = &rows.tables[item % rows.tables.size()];
      if (tile != wanted) lanes[i].cross_matrices = nullptr;
    }
    kernel_.run(pass_, stored_.data(), lanes, slice, memory);
  }

  Lane<Real> lane(std::size_t item, Mask tile, int replica) const {
    const Mask index = deposit(tile, counted_) | operands_.common_bits(pass_);
    const std::size_t offset = item << pass_.local_bits | (index & low_bits(pass_.local_bits));
    const auto in = [&](char* buffer) {
      return reinterpret_cast<std::complex<Real>*>(buffer) + offset;
    };
    if (!pass_.adjoint) return {{in(operands_.state)}, index, nullptr, nullptr};
    double* cross_matrices =
        operands_.cross_matrices + (item * operands_.replicas + replica) * cross_reals_;
    return {{in(operands_.state), in(operands_.costate)}, index, nullptr, cross_matrices};
  }

  const Pass& pass_;
  const Operands& operands_;
  const TileKernel<Real>& kernel_;
  const Team team_;
  const TableMaker<Real> maker_;
  const Mask counted_;
  const std::size_t cross_reals_;
  std::vector<std::uint16_t> stored_;
};

template <class Real>
void run_on(const Pass& pass, const Operands& operands, const TileKernel<Real>& kernel,
            int threads) {
  if (pass.steps.empty() || pass.steps[0].kind != StepKind::kSequence) {
    const Team team(pass, operands, kernel.lanes, threads);
    if (!team.slice_bits) return PassRun<Real>(pass, operands, kernel, team).run();
    const Pass narrow = with_narrow_permutations(pass, kLeastSliceBits);
    return PassRun<Real>(narrow, operands, kernel, team).run();
  }
  const Sequence sequence(pass, kernel.lanes);
  std::vector<std::vector<Complex>> tables(threads);
  for_each_row(operands.batch, threads, [&](std::size_t row) {
    auto& own = tables[threads > 1 && operands.batch > 1 ? omp_get_thread_num() : 0];
    if (own.empty() || operands.values.rows > 1)
      sequence.write_tables(operands.values[row], own, own.empty());
    auto* amplitudes =
        reinterpret_cast<std::complex<Real>*>(operands.state) + (row << pass.local_bits);
    kernel.run_sequence(pass, sequence,
                        {amplitudes, operands.common_bits(pass), operands.values[row], own.data()},
                        scratch(kernel, sequence.on_entry.of_vector.size()));
  });
}

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const auto& [name, kernels] : usable_kernels()) names.push_back(name);
  return names;
}

const TileKernels& kernels_for(const std::string& instruction_set) {
  static const auto usable = usable_kernels();
  for (const auto& [name, kernels] : usable) {
    if (name == instruction_set) return *kernels;
  }
  throw std::invalid_argument("this CPU cannot run " + instruction_set);
}

void run_pass(const Pass& pass, const Operands& operands, int threads,
              const std::string& instruction_set) {
  threads = team_size(threads);
  if (pass.adjoint) threads = std::min(threads, operands.replicas);
  const TileKernels& kernels = kernels_for(instruction_set);
  if (operands.single) return run_on(pass, operands, kernels.in_single, threads);
  run_on(pass, operands, kernels.in_double, threads);
}

}  // namespace simulator::cpu
