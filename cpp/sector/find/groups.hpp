// Factors that wait for others with their flip, until their product keeps the number of ones.
#pragma once

#include "sector/find/block.hpp"

namespace simulator::sector::find {

// Why some factors give no ops.
struct Failure {
  Place place;
  // Wires that the frame had flipped, without which they would have conserved.
  Mask flipped = 0;
};

// The open groups commute with each other, and come after all that has been written.
class OpenGroups {
 public:
  explicit OpenGroups(OpWriter& writer) : writer_(writer) {}

  // `flipped` has the wires that the frame flips at this point.
  std::optional<Failure> add(Factor factor, Mask flipped);
  std::optional<Failure> close_all();

 private:
  struct Group {
    Block block;
    std::vector<Factor> factors{};
    // Where it last stopped conserving, and the flipped wires at that point.
    Place since = 0;
    Mask flipped = 0;
    bool conserves = true;

    bool take(Factor factor);
    bool commutes_with(const Factor& factor) const;
    Failure failure() const;
  };

  // Merges all groups with this flip, and returns the number of the result.
  std::optional<std::size_t> merge(Mask flip);
  void close(std::size_t number);
  // Closes the groups in a factor's way that conserve, but for one that it can simply join.
  void clear_way(const Factor& factor);
  // Adds a factor without its generators, which fit no group, and then writes those.
  std::optional<Failure> add_apart(Factor factor, Mask flipped);
  // Carries a generator back through the open groups, to where the state is in its sector.
  bool write_ahead(Factor::Slope generator, Place place);
  std::optional<Failure> join(std::size_t number, Factor factor, Mask flipped);

  OpWriter& writer_;
  std::vector<Group> open_;
  std::vector<std::size_t> blocking_;
};

}  // namespace simulator::sector::find
