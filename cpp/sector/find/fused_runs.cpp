#include "sector/find/fused_runs.hpp"

#include "sector/find/tables.hpp"

namespace simulator::sector::find {
namespace {

// The error of a longer product would be more than one gate may have.
constexpr int kMaxRun = 6;

}  // namespace

FusedRuns::FusedRuns(const GateList& gates, const Derivatives& derivatives)
    : records_(gates.records.begin(), gates.records.end()),
      operands_(gates.operands),
      values_(gates.values.begin(), gates.values.end()) {
  const auto store = [&](const Matrix2& m) {
    values_.insert(values_.end(), m.begin(), m.end());
    return GateRecord{1, 0, 0, 0, std::ssize(values_) - 4};
  };
  const GateRecord identity = store(kIdentity);
  struct Run {
    Place first;
    int length;
    Matrix2 product;
  };
  std::array<Run, kMaxWires> runs{};
  const auto end_run = [&](int wire) {
    if (runs[wire].length > 1) records_[runs[wire].first] = store(runs[wire].product);
    runs[wire].length = 0;
  };
  GateReader reader(gates);
  for (Place place = 0; place < gates.size(); ++place) {
    const GateView gate = reader.next();
    const bool is_single = gate.targets.size() == 1 && !gate.control_mask && !gate.table.empty();
    if (!is_single || std::ranges::binary_search(derivatives.gates, place) || !is_unitary(gate)) {
      for_each_bit(gate.wires(), end_run);
      continue;
    }
    Run& run = runs[gate.targets[0]];
    if (run.length++) {
      run.product = product(single_matrix(gate), run.product);
      records_[place] = identity;
    } else {
      run.first = place, run.product = single_matrix(gate);
    }
    if (run.length == kMaxRun) end_run(gate.targets[0]);
  }
  for_each_bit(low_bits(kMaxWires), end_run);
}

}  // namespace simulator::sector::find
