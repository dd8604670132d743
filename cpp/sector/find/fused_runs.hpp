// Gates whose runs on one wire are multiplied together.
//
// A transpiler writes a small rotation as rz sx rz sx rz, where the outer angles are
// ill-conditioned. They miss their quarter turns by far more than rounding, although the product is
// exact.
#pragma once

#include "sector/find/find.hpp"

namespace simulator::sector::find {

// A run's first gate holds the product and the others the identity, so all keep their places.
class FusedRuns {
 public:
  // Gates with a wanted derivative stay as they are.
  FusedRuns(const GateList& gates, const Derivatives& derivatives);

  GateList gates() const { return {records_, operands_, values_}; }

 private:
  std::vector<GateRecord> records_;
  std::span<const int> operands_;
  std::vector<Complex> values_;
};

}  // namespace simulator::sector::find
