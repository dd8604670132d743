#include "frame/circuit.hpp"

#include <map>
#include <stdexcept>

namespace simulator::frame {

Operation& Circuit::add(Operation::Kind kind, Word word, int number) {
  operations.push_back({kind, std::uint32_t(letters_.size()), std::uint32_t(word.size()), number});
  for (const Letter& own : word) {
    letters_.push_back(own);
    qubits = std::max(qubits, own.qubit + 1);
  }
  variables += operations.back().makes_variable();
  return operations.back();
}

int Circuit::add_parity(const Parity& parity) {
  for (const int variable : parity) {
    if (variable < 0 || variable >= variables) throw std::invalid_argument("no such variable");
  }
  parities.push_back(parity);
  return std::ssize(parities) - 1;
}

int Circuit::add_recipe(Recipe recipe) {
  recipes_.push_back(std::move(recipe));
  return std::ssize(recipes_) - 1;
}

int Circuit::add_channel(Channel channel) {
  channels.push_back(std::move(channel));
  return add_recipe({channels.back().qubits, 0, {}, int(channels.size()) - 1});
}

void Circuit::add_gates(const GateRun& run) {
  std::size_t operand = 0, parameter = 0;
  std::vector<Letter> word;
  for (const int number : run.recipes) {
    const Recipe& recipe = recipes_.at(number);
    const auto letters = [&](Mask x, Mask z) {
      for (Mask left = x | z; left; left &= left - 1) {
        const int place = lowest(left);
        word.push_back(
            {run.operands.at(operand + place), bool(x >> place & 1), bool(z >> place & 1)});
      }
    };
    if (recipe.channel >= 0) {
      word.clear(), letters(0, low_bits(recipe.operands));
      add(Operation::kNoise, word, recipe.channel);
    }
    for (const RecipeStep& step : recipe.steps) {
      word.clear();
      if (step.kind == Operation::kCx) {
        letters(0, step.z), letters(step.x, 0);
      } else {
        letters(step.x, step.z);
      }
      Operation& added = add(step.kind, word);
      added.angle = step.angle;
      if (step.parameter < 0) continue;
      added.number = run.symbols.empty() ? -1 : run.symbols.at(parameter + step.parameter);
      if (added.number < 0) added.angle *= run.parameters.at(parameter + step.parameter);
    }
    operand += recipe.operands, parameter += recipe.parameters;
  }
}

bool Circuit::add_conditional(const GateRun& run, const Parity& condition) {
  // They are multiplied out on qubits of their own.
  Circuit alone;
  GateRun local = run;
  std::map<int, int> places;
  std::vector<int> used;
  for (int& qubit : local.operands) {
    const auto [found, is_new] = places.emplace(qubit, used.size());
    if (is_new) used.push_back(qubit);
    qubit = found->second;
  }
  for (int& recipe : local.recipes) recipe = alone.add_recipe(recipes_.at(recipe));
  alone.add_gates(local);
  alone.simplify();
  auto word = alone.as_pauli_word();
  if (!word) return false;
  for (Letter& own : *word) own.qubit = used[own.qubit];
  add_feedback(*word, condition);
  return true;
}

std::optional<std::vector<Letter>> Circuit::as_pauli_word() const {
  // Rows 2q and 2q + 1 start as X and Z on qubit q. A Pauli word only changes their signs.
  PauliColumns rows(qubits, 2 * qubits);
  for (int qubit = 0; qubit < qubits; ++qubit) {
    flip_bit(rows.x(qubit), 2 * qubit), flip_bit(rows.z(qubit), 2 * qubit + 1);
  }
  const PauliColumns before = rows;
  for (const Operation& own : operations) {
    if (!own.is_clifford()) return {};
    conjugate(rows, own, false);
  }
  if (!std::equal(before.x(0), before.x(qubits), rows.x(0))) return {};
  std::vector<Letter> word;
  for (int qubit = 0; qubit < qubits; ++qubit) {
    const Letter own{qubit, rows.is_negative(2 * qubit + 1), rows.is_negative(2 * qubit)};
    if (own.x || own.z) word.push_back(own);
  }
  return word;
}

void Circuit::add_feedback(Word word, const Parity& condition) {
  add(Operation::kFeedback, word, add_parity(condition));
}

void Circuit::add_check(const Parity& rejects) { add(Operation::kCheck, {}, add_parity(rejects)); }

void Circuit::add_observable(Word word) { add(Operation::kObservable, word, observables++); }

int Circuit::add_measurement(int qubit) {
  const Letter axis{qubit, false, true};
  add(Operation::kMeasurement, {&axis, 1});
  return variables - 1;
}

int Circuit::add_product(const Parity& left, const Parity& right) {
  const int first = add_parity(left);
  add_parity(right);
  add(Operation::kProduct, {}, first);
  return variables - 1;
}

void Circuit::conjugate(PauliColumns& rows, const Operation& clifford, bool backwards) const {
  const Word own = word(clifford);
  if (clifford.kind == Operation::kH) {
    rows.h(own[0].qubit);
  } else if (clifford.kind == Operation::kCx) {
    rows.cx(own[0].qubit, own[1].qubit);
  } else {
    rows.turn(own, backwards ? 4 - clifford.number : clifford.number);
  }
}

}  // namespace simulator::frame
