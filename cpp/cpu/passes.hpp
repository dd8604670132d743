// Runs passes on the CPU.
#pragma once

#include <string>

#include "plan/emit/operands.hpp"

namespace simulator::cpu {

// The instruction sets that this CPU has, the fastest first.
std::vector<std::string> instruction_sets();

// Runs a pass to its end. An adjoint pass uses no more threads than it has replicas.
void run_pass(const Pass& pass, const Operands& operands, int threads,
              const std::string& instruction_set);

}  // namespace simulator::cpu
