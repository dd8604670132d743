// Runs commands from standard input on a tableau. Arguments: its storage, and its qubits.
//
// A string is written as its power of i and then a digit for each qubit, which is x + 2 z.
#include <iostream>
#include <string>

#include "pauli/tableau.hpp"

using namespace simulator;

int read_number() {
  int number;
  std::cin >> number;
  return number;
}

template <class Bits>
PauliString<Bits> read_string() {
  PauliString<Bits> pauli{.power = std::uint8_t(read_number())};
  std::string digits;
  std::cin >> digits;
  for (int q = 0; q < std::ssize(digits); ++q) {
    if (digits[q] & 1) xor_bit(pauli.x, q, 1);
    if (digits[q] & 2) xor_bit(pauli.z, q, 1);
  }
  return pauli;
}

template <class Bits>
void print(const PauliString<Bits>& pauli, int qubits) {
  std::cout << int(pauli.power) << ' ';
  for (int q = 0; q < qubits; ++q) std::cout << bit_at(pauli.x, q) + 2 * bit_at(pauli.z, q);
  std::cout << '\n';
}

template <class Bits, int kQubits = 0>
int serve(int qubits) {
  Tableau<Bits, kQubits> tableau(qubits);
  for (std::string command; std::cin >> command;) {
    if (command == "h") {
      tableau.prepend_h(read_number());
    } else if (command == "sdg") {
      tableau.prepend_s_dag(read_number());
    } else if (command == "x") {
      tableau.prepend_x(read_number());
    } else if (command == "cx" || command == "cz") {
      const int first = read_number(), second = read_number();
      command == "cx" ? tableau.prepend_cx(first, second) : tableau.prepend_cz(first, second);
    } else if (command == "image") {
      print(tableau(read_string<Bits>()), qubits);
    } else if (command == "product") {
      const auto left = read_string<Bits>();
      print(left * read_string<Bits>(), qubits);
    } else if (command == "equal") {
      const auto left = read_string<Bits>();
      std::cout << (left == read_string<Bits>()) << '\n';
    } else if (command == "multiply_on") {
      std::vector<int> chosen(read_number());
      for (int& qubit : chosen) qubit = read_number();
      auto left = read_string<Bits>();
      left.multiply_on(chosen, read_string<Mask>());
      print(left, qubits);
    } else {
      return 1;
    }
  }
  return 0;
}

int main(int, char** arguments) {
  const std::string storage = arguments[1];
  const int qubits = std::stoi(arguments[2]);
  if (storage == "gate") return serve<std::uint8_t, 2>(qubits);
  return storage == "mask" ? serve<Mask>(qubits) : serve<BitVector>(qubits);
}
