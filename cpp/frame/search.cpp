// A beam search for the order of measurements.
//
// Give each node a vector: the qubits that its axis flips at the start, and the earlier
// measurements that it anticommutes with. Since none of those is certain, the number of active
// qubits after a set of nodes is the rank of their vectors less the number of measurements. So a
// step of the search is a few rows of Gaussian elimination, and needs no frame.
#include <cmath>
#include <unordered_set>

#include "frame/order.hpp"

namespace simulator::frame {
namespace {

// The graph has a bit for each pair of nodes.
constexpr std::size_t kMostNodes = 16384;
// A beam is judged as if it kept its active qubits for so many more nodes.
constexpr double kLookahead = 16;
// The search may take as long as so many shots, or as ten times as many while that is quick.
constexpr double kShotsOfWork = 100, kQuickWork = 2e7;
constexpr std::size_t kMostBeams = 4096, kMostBeamWords = 1 << 24;

using Row = std::vector<Mask>;

struct Graph {
  explicit Graph(const Reduction& reduction);

  std::size_t node_words, vector_words;
  Order events, observables;
  Row is_event, is_measurement;
  std::vector<Row> ancestors, vectors;
};

Graph::Graph(const Reduction& reduction)
    : node_words(reduction.axes.words()), is_event(node_words), is_measurement(node_words) {
  const auto& nodes = reduction.nodes;
  std::vector<int> owner_of_bit(reduction.bits, -1), column(nodes.size());
  int columns = reduction.axes.qubits();
  for (std::uint32_t row = 0; row < nodes.size(); ++row) {
    const Node& node = nodes[row];
    if (node.is(Operation::kObservable)) observables.push_back(row);
    if (node.operation.makes_variable()) events.push_back(row), flip_bit(is_event.data(), row);
    if (node.is(Operation::kProduct)) owner_of_bit[node.bit + 1] = row;
    if (!node.is(Operation::kMeasurement)) owner_of_bit[node.bit] = row;
    if (!node.is(Operation::kMeasurement)) continue;
    flip_bit(is_measurement.data(), row), column[row] = columns++;
  }
  vector_words = words_for(columns);
  ancestors.assign(nodes.size(), Row(node_words)), vectors.assign(nodes.size(), Row(vector_words));
  std::vector<Letter> axis;
  for (std::size_t row = 0; row < nodes.size() - observables.size(); ++row) {
    Row &own = ancestors[row], parents = own;
    reduction.axes.read(row, axis);
    for (const Letter& letter : axis) {
      if (letter.x) flip_bit(vectors[row].data(), letter.qubit);
    }
    for (std::size_t i = row / 64 + 1; i--;) {
      const Mask earlier = low_bits(std::min<std::size_t>(64, row - 64 * i));
      const Mask opposed = reduction.axes.anticommuting(axis, i) & earlier;
      for (Mask left = opposed & is_measurement[i]; left; left &= left - 1) {
        flip_bit(vectors[row].data(), column[64 * i + lowest(left)]);
      }
      parents[i] |= opposed;
    }
    std::ranges::fill(own, 0);
    for (std::size_t i = row / 64 + 1; i--;) {
      while (const Mask left = parents[i] & ~own[i]) {
        const Row& inherited = ancestors[64 * i + highest(left)];
        own[i] |= bit(highest(left));
        for (std::size_t j = 0; j <= i; ++j) own[j] |= inherited[j];
      }
    }
    for_each_place(nodes[row].effect, [&](std::size_t place) {
      if (const int later = owner_of_bit[place]; later >= 0) {
        ancestors[later][row / 64] |= bit(row % 64);
      }
    });
  }
}

// Vectors in echelon form, from which the last ones added can be taken again.
class Echelon {
 public:
  explicit Echelon(std::size_t words) : words_(words), row_of_(64 * words, -1) {}

  int rank() const { return pivots_.size(); }

  void add(const Row& vector, double& work) {
    rows_.insert(rows_.end(), vector.begin(), vector.end());
    Mask* own = &rows_[rank() * words_];
    for (std::size_t i = words_; i--;) {
      while (own[i]) {
        const int pivot = 64 * i + highest(own[i]), other = row_of_[pivot];
        if (other < 0) return row_of_[pivot] = rank(), pivots_.push_back(pivot);
        for (std::size_t j = 0; j <= i; ++j) own[j] ^= rows_[other * words_ + j];
        work += i + 8;
      }
    }
    rows_.resize(rank() * words_);
  }

  void shrink(int size) {
    for (; rank() > size; pivots_.pop_back()) row_of_[pivots_.back()] = -1;
    rows_.resize(size * words_);
  }

 private:
  std::size_t words_;
  Row rows_;
  std::vector<std::int16_t> row_of_, pivots_;
};

struct Beam {
  Row done;
  Echelon span;
  Order events;
  int measurements = 0;
  double cost = 0;
  Mask hash = 0;
};

struct Move {
  double score, cost;
  Mask hash;
  std::uint32_t beam, event;
};

class Search {
 public:
  explicit Search(const Graph& graph) : graph_(graph) {}

  double work = 0;

  // Returns the best order that so many beams find, or an unfinished one past `most_work`.
  Beam run(std::size_t width, double most_work) {
    std::vector<Beam> beams{{Row(graph_.node_words), Echelon(graph_.vector_words), {}}}, next;
    for (std::size_t depth = 0; depth < graph_.events.size() && work < most_work; ++depth) {
      moves_.clear(), next.clear();
      for (std::uint32_t number = 0; number < beams.size(); ++number) expand(beams[number], number);
      std::ranges::stable_sort(moves_, {}, &Move::score);
      std::unordered_set<Mask> seen;
      for (const Move& move : moves_) {
        if (next.size() == width) break;
        if (seen.insert(move.hash).second) next.push_back(after(beams[move.beam], move));
      }
      work += 32 * moves_.size();
      beams.swap(next);
    }
    return std::ranges::min(beams, {}, &Beam::cost);
  }

 private:
  // An event that needs no rotation never adds a qubit, so nothing else is tried beside it.
  void expand(Beam& beam, std::uint32_t number) {
    ready_.clear();
    for (const auto event : graph_.events) {
      if (test_bit(beam.done.data(), event)) continue;
      Mask events = 0, any = 0;
      for (std::size_t i = event / 64 + 1; i-- && !events; ++work) {
        any |= graph_.ancestors[event][i] & ~beam.done[i];
        events = graph_.ancestors[event][i] & ~beam.done[i] & graph_.is_event[i];
      }
      if (!any) ready_.clear();
      if (!events) ready_.push_back(event);
      if (!any) break;
    }
    const int rank = beam.span.rank();
    for (const auto event : ready_) {
      const double cost = beam.cost + extend(beam, event);
      const int active = beam.span.rank() - beam.measurements - is_measurement(event);
      Mask hash = (event + 1) * kGoldenRatio;
      hash = (hash ^ hash >> 29) * kGoldenRatio;
      moves_.push_back({cost + kLookahead * size(active), cost, beam.hash ^ hash, number, event});
      beam.span.shrink(rank);
    }
  }

  // Adds the vectors of an event and its rotations, and returns their cost.
  double extend(Beam& beam, std::uint32_t event) {
    double cost = 0;
    const auto add = [&](std::size_t row) {
      beam.span.add(graph_.vectors[row], work);
      cost += size(beam.span.rank() - beam.measurements), work += 16;
    };
    for (std::size_t i = 0; i <= event / 64; ++i) {
      for (Mask left = graph_.ancestors[event][i] & ~beam.done[i]; left; left &= left - 1) {
        add(64 * i + lowest(left));
      }
    }
    const double rotations = cost;
    const int rank = beam.span.rank();
    add(event);
    // A measurement that widens the span is a coin, and reads no amplitude.
    return beam.span.rank() > rank || !is_measurement(event) ? rotations : cost;
  }

  Beam after(Beam beam, const Move& move) {
    extend(beam, move.event);
    for (std::size_t i = 0; i < beam.done.size(); ++i) {
      beam.done[i] |= graph_.ancestors[move.event][i];
    }
    flip_bit(beam.done.data(), move.event);
    beam.events.push_back(move.event);
    beam.measurements += is_measurement(move.event), beam.cost = move.cost, beam.hash = move.hash;
    work += 256 + beam.span.rank() * graph_.vector_words / 4;
    return beam;
  }

  bool is_measurement(std::size_t row) const { return test_bit(graph_.is_measurement.data(), row); }
  static double size(int qubits) {
    return std::bit_cast<double>(Mask(1023 + std::min(qubits, 900)) << 52);
  }

  const Graph& graph_;
  std::vector<Move> moves_;
  Order ready_;
};

}  // namespace

Order search_events(const Reduction& reduction, double cost, double most_work) {
  const double nodes = reduction.nodes.size();
  const auto budget = [&] {
    const double usual = kShotsOfWork * cost;
    return std::min(most_work, std::max(usual, std::min(10 * usual, kQuickWork)));
  };
  if (nodes > kMostNodes || nodes * nodes / 4 > budget()) return {};
  const Graph graph(reduction);
  const std::size_t beam_words = 64 * graph.vector_words * graph.vector_words + 1;
  Search search(graph);
  Order best;
  for (std::size_t width = 1; width <= kMostBeams && graph.events.size() > 1; width *= 4) {
    const double before = search.work;
    Beam found = search.run(width, budget());
    if (found.events.size() == graph.events.size() && found.cost < cost) {
      best = std::move(found.events), cost = found.cost;
      best.insert(best.end(), graph.observables.begin(), graph.observables.end());
    }
    const bool is_affordable = search.work + 4 * (search.work - before) < budget();
    if (!is_affordable || 4 * width * beam_words > kMostBeamWords) break;
  }
  return best;
}

}  // namespace simulator::frame
