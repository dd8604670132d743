#include "plan/rotations/ladders.hpp"

#include <unordered_map>

#include "plan/rotations/stretch.hpp"

namespace simulator {
namespace {

// Costs are in reads and writes of the shard. Gates before and after a stretch cannot share a pass.
constexpr double kLeastGain = 2;
// A scan ends once it has lost the cost of this many steps since its best point.
constexpr double kMostLostSteps = 24;
// The scans together read no more than this many times the gates.
constexpr std::size_t kMostScans = 6;
// Even in a molecule's Trotter step, hardly more rotations than this share a step.
constexpr double kRotationsPerStep = 4;
// What a gate costs on a back end that fuses for itself.
constexpr double kUnmodelledGateCost = 0.05;

// A quick test for a Clifford gate on one wire, or a controlled Pauli gate. It admits a few more.
bool looks_clifford(const Gate& gate, Values constants) {
  if (gate.variable || gate.targets.size() != 1 || count(gate.control_mask) > 1) return false;
  const Complex* m = &constants[gate.offset];
  const auto on_an_axis = [](Complex z) { return std::abs(z.real() * z.imag()) < 1e-9; };
  if (gate.diagonal_table) return on_an_axis(m[0] * conj(m[1]));
  return on_an_axis({norm(m[0]) * norm(m[1]), norm(m[0]) - norm(m[1])}) &&
         on_an_axis(m[0] * conj(m[3])) && on_an_axis(m[1] * conj(m[2])) &&
         on_an_axis(m[0] * conj(m[1]));
}

// For each gate, a hopeful guess at what a stretch from there could gain. It spares most circuits
// all scans, which take longer than fusing their gates does.
std::vector<float> promises(std::span<const Gate> gates, const KnownTables& known,
                            const TileModel& model) {
  GateCosts costs(known, model);
  const double least = rotation_step_cost(model, 1, true) / kRotationsPerStep;
  std::vector<float> gains(gates.size() + 1);
  for (std::size_t i = 0; i < gates.size(); ++i) {
    gains[i] = costs.next(gates[i]) - (looks_clifford(gates[i], known.constants) ? 0 : least);
  }
  for (std::size_t i = gates.size(); i-- > 0;) gains[i] += std::max(gains[i + 1], 0.f);
  return gains;
}

// What a scan has found, counted from its first gate.
struct Finding {
  std::size_t worthwhile = 0;  // The gates to replace, or zero.
  std::size_t restart = 0;     // Otherwise, where the next scan is to start.
  std::size_t read = 0;
  double gain = kLeastGain;
  double peak = 0;  // The most that it would gain if the frame could be dropped.
};

// The first point after `from` whose frame comes back, with rotations between that pay. Such a
// point follows a Clifford circuit that is never undone.
std::optional<std::size_t> recurring_point(std::span<const Gate> gates, std::size_t from,
                                           const KnownTables& known, const LadderPolicy& policy) {
  Stretch stretch(known, policy, false);
  std::unordered_map<Mask, std::pair<std::size_t, double>> seen;
  for (std::size_t read = 0; read < gates.size() && stretch.add(gates[read]);) {
    if (++read <= from) continue;
    const auto [point, gain] =
        seen.try_emplace(stretch.frame().hash(), read, stretch.gain()).first->second;
    if (stretch.gain() - gain > kLeastGain) return point;
  }
  return std::nullopt;
}

Finding scan(std::span<const Gate> gates, const KnownTables& known, const LadderPolicy& policy) {
  Stretch stretch(known, policy, false);
  Finding found;
  const double most_loss = kMostLostSteps * policy.model.pair_cost;
  while (found.read < gates.size() && stretch.gain() > found.peak - most_loss) {
    if (!stretch.add(gates[found.read++])) break;
    found.peak = std::max(found.peak, stretch.gain());
    if (!stretch.frame().is_local()) continue;
    found.restart = found.read;
    const double gain = stretch.gain() - stretch.frame_cost();
    if (gain >= found.gain) found.gain = gain, found.worthwhile = found.read;
    const double spent = stretch.cost() + policy.left.per_gate * found.read;
    if (found.worthwhile == found.read && spent >= policy.left.cost) break;
    if (!found.worthwhile && stretch.gain() < 0 && !stretch.frame().moved()) break;
  }
  return found;
}

// Scans without splitting angles, and with it too if that left a frame open. Sets the policy.
Finding best_scan(std::span<const Gate> gates, const KnownTables& known, LadderPolicy& policy) {
  policy.splits_angles = false;
  Finding found = scan(gates, known, policy);
  std::size_t work = found.read;
  const auto scanned = gates.first(found.read);
  if (found.worthwhile ? found.peak > found.gain + kLeastGain : found.read > found.restart) {
    policy.splits_angles = true;
    const Finding other = scan(gates, known, policy);
    work += other.read;
    policy.splits_angles = other.gain > found.gain;
    if (policy.splits_angles) found = other;
    if (!found.worthwhile && found.peak > kLeastGain) {
      found.restart = recurring_point(scanned, found.restart, known, policy).value_or(0);
      work += scanned.size();
    }
  }
  found.restart = found.restart ? found.restart : scanned.size();
  found.read = work;
  return found;
}

// How many of the gates a worthwhile stretch could start at.
std::size_t hopeful_gates(std::span<const Gate> gates, const KnownTables& known,
                          const LadderPolicy& policy) {
  const bool has_room = policy.local_bits >= std::max(kPairTileBits, policy.rank_bits + 1);
  if (!policy.model.ladder_cost || !has_room) return 0;
  const std::vector<float> promise = promises(gates, known, policy.model);
  return promise.rend() - std::find_if(promise.rbegin(), promise.rend(),
                                       [](float gain) { return gain >= kLeastGain; });
}

}  // namespace

Section with_rotations(std::vector<Gate> gates, const KnownTables& known, LadderPolicy policy) {
  const std::size_t hopeless = gates.size() - hopeful_gates(gates, known, policy);
  GateCosts costs(known, policy.model);
  Allowance& left = policy.left;
  Section section;
  std::size_t read = 0;
  std::span<Gate> rest(gates);
  while (!rest.empty() && left.cost > 0) {
    const bool may_scan = read < kMostScans * gates.size() && rest.size() > hopeless;
    const Finding found = may_scan ? best_scan(rest, known, policy) : Finding{0, rest.size()};
    read += found.read;
    std::size_t taken = found.worthwhile;
    if (taken) {
      Stretch stretch(known, policy, true);
      for (const Gate& gate : rest.first(taken)) stretch.add(gate);
      left.cost -= stretch.cost() + left.per_gate * taken;
      stretch.write(section.gates);
    } else {
      section.gates.reserve(gates.size());
      for (; taken < found.restart && left.cost > 0; ++taken) {
        left.cost -= policy.model.ladder_cost ? costs.next(rest[taken]) : kUnmodelledGateCost;
        left.cost -= left.per_gate;
        section.gates.push_back(std::move(rest[taken]));
      }
    }
    rest = rest.subspan(taken);
  }
  if (!rest.empty()) section.end = rest.front().place;
  return section;
}

}  // namespace simulator
