#include "plan/rotations/pairs.hpp"

#include <algorithm>

namespace simulator {
namespace {

// Enough bits to tell the banks apart, in either precision.
constexpr int kBankBits = 4;

// Reorders and combines addresses so that the first ones reach different banks.
void spread_over_banks(std::vector<unsigned>& axes) {
  auto next = axes.begin();
  for (int bank = 0; bank < kBankBits; ++bank) {
    const auto found = std::find_if(next, axes.end(), [&](unsigned a) { return a >> bank & 1; });
    if (found == axes.end()) continue;
    std::iter_swap(next, found);
    for (auto other = next + 1; other != axes.end(); ++other)
      *other ^= *other >> bank & 1 ? *next : 0;
    ++next;
  }
}

}  // namespace

PairKeys::PairKeys(const XorSpan& tile, Mask flip, const XorSpan& signs) {
  flip = flip ? flip : 1;
  std::vector<Mask> keys = signs.basis(), outer;
  const auto first = std::ranges::find_if(keys, [&](Mask z) { return odd(z & flip); });
  masks_.push_back(first == keys.end() ? bit(lowest(flip)) : *first);
  // These are offsets of the index until the end, and stay a basis of the tile.
  std::vector<Mask> axes{flip}, free = tile.basis();
  const auto take_axis = [&](Mask key) {
    const auto found =
        std::find_if(free.rbegin(), free.rend(), [&](Mask v) { return odd(v & key); });
    if (found == free.rend()) return Mask{0};
    const Mask axis = *found;
    free.erase(std::next(found).base());
    for (Mask& other : free) other ^= odd(other & key) ? axis : 0;
    return axis;
  };
  take_axis(masks_[0]);
  for (Mask key : keys) {
    for (std::size_t j = 0; j < axes.size(); ++j) key ^= odd(key & axes[j]) ? masks_[j] : 0;
    if (const Mask axis = take_axis(key)) {
      masks_.push_back(key), axes.push_back(axis);
    } else if (key) {
      outer.push_back(key);
    }
  }
  masks_.insert(masks_.end(), outer.begin(), outer.end());
  const auto address = [&](Mask offset) { return pair_address(extract(offset, tile.pivots())); };
  std::ranges::transform(axes, std::back_inserter(axes_), address);
  std::ranges::transform(free, std::back_inserter(free_), address);
  spread_over_banks(free_);
}

unsigned PairKeys::keys_of(Mask z) const {
  // Each step of a Gray code changes one key.
  unsigned number = 0;
  while (z) z ^= masks_.at(lowest(++number));
  return number ^ number >> 1;
}

PairEncoder::PairEncoder(const XorSpan& tile, int shard_bits) {
  pass_.tile_bits = tile.size();
  pass_.index = tile.completed_basis(shard_bits);
}

void PairEncoder::add(const PairKeys& keys, const std::function<bool(unsigned)>& wanted) {
  const std::size_t inner = keys.axes_.size(), all = keys.masks_.size();
  auto& words = by_step_.emplace_back();
  for (std::size_t j = 0; j < all; ++j) {
    words[3 * j] = std::uint32_t(keys.masks_[j]), words[3 * j + 1] = keys.masks_[j] >> 32;
    words[3 * j + 2] = j < inner ? keys.axes_[j] : bit(16 + j - inner);
  }
  words.back() = keys.axes_[0] | ranges_.size() << 16;
  for (unsigned lane = 0; lane < kChunkPairs; ++lane) lanes_.push_back(xor_of(keys.free_, lane));
  for (unsigned setting = 0; setting < bit(all); setting += 2) {
    if (setting % bit(inner) == 0) ranges_.push_back(chunks_.size());
    if (!wanted(setting)) continue;
    const unsigned first = xor_of(keys.axes_, setting % bit(inner)) | pass_.entries++ << 16;
    for (unsigned pair = 0; pair < bit(keys.free_.size()); pair += kChunkPairs) {
      chunks_.push_back(first ^ xor_of(keys.free_, pair));
    }
  }
  ranges_.push_back(chunks_.size());
}

PairPass PairEncoder::finish() {
  PairArrays& arrays = pass_.arrays;
  std::vector<std::uint32_t>& words = pass_.words;
  arrays.steps = static_cast<int>(by_step_.size());
  arrays.stride = (arrays.steps + kChunkPairs - 1) / kChunkPairs * kChunkPairs;
  arrays.heads = 3 * kPairKeys * arrays.stride;
  words.resize(arrays.heads + arrays.stride);
  for (int step = 0; step < arrays.steps; ++step) {
    for (int j = 0; j <= 3 * kPairKeys; ++j) words[j * arrays.stride + step] = by_step_[step][j];
  }
  const auto append = [&](const std::vector<std::uint32_t>& array) {
    words.insert(words.end(), array.begin(), array.end());
    return static_cast<int>(words.size() - array.size());
  };
  arrays.lanes = append(lanes_), arrays.ranges = append(ranges_), arrays.chunks = append(chunks_);
  return std::move(pass_);
}

}  // namespace simulator
