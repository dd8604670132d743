// A plan, cut into passes over tiles.
#pragma once

#include <memory>
#include <string>

#include "frame/plan.hpp"
#include "frame/tile.hpp"

namespace simulator::frame {

struct Passes {
  // Tiles have at most `tile_bits`, among them the lowest `pinned_bits` of the index. With no tile
  // bits there are no passes, and a shot is only started. Passes that leave the state
  // end before the first measurement or observable, with a squared norm of 2 for each slot that
  // came in as |+>.
  Passes(std::shared_ptr<const Plan> plan, int tile_bits, int pinned_bits, bool leaves_state);

  std::shared_ptr<const Plan> plan;
  std::vector<TilePass> passes;
  std::vector<TileOp> ops;
  std::vector<Turn> turns;
  std::uint32_t row_words, sample_word = 0, rejected_word = 0;
  // Whether a shot keeps amplitudes between passes, and how many its ops and passes go through.
  bool needs_state = false;
  double swept = 0, transferred = 0;

  // The batch with the host's tables.
  Batch batch(Mask seed, Mask first_shot, Mask* rows, void* states) const {
    const ShotTables tables{plan->effect_words.data(),
                            plan->coins.data(),
                            plan->errors.data(),
                            plan->sites.data(),
                            plan->hazards.data(),
                            plan->outcomes.data(),
                            plan->constant,
                            std::uint32_t(plan->coins.size()),
                            std::uint32_t(plan->sites.size()),
                            row_words};
    return {tables,       ops.data(), turns.data(), sample_word, rejected_word,
            plan->qubits, seed,       first_shot,   rows,        states};
  }
};

// One device's kernels, in one precision.
class Kernels {
 public:
  virtual ~Kernels() = default;

  // Takes shots, and writes their rows on the host. If the passes need them, `states` is device
  // memory for the amplitudes of all these shots.
  virtual void run(const Passes& passes, Mask seed, Mask first_shot, std::size_t shots, Mask* rows,
                   void* states) = 0;
};

std::unique_ptr<Kernels> cpu_kernels(bool single, int threads, const std::string& instruction_set);
std::unique_ptr<Kernels> cuda_kernels(bool single);

}  // namespace simulator::frame
