#include "sector/find/survey.hpp"

namespace simulator::sector::find {
namespace {

// How many more gates an open frame gets to close, before it is blamed for a failure inside it.
constexpr Place kLookAhead = 64;

// Turns down most circuits that conserve nothing within their first layers, whatever their X gates.
// It looks for a factor that cannot conserve alone, and is cut off from any that could help it.
class LoneFactors {
 public:
  // Returns the place of such a factor, if this one cuts it off.
  Place add(const Factor& factor) {
    Place first_blocked = kNowhere;
    int blocked = 0;
    std::erase_if(lone_, [&](const Factor& lone) { return lone.flip == factor.flip; });
    for (const Factor& lone : lone_) {
      if (!lone.commutes_with(factor))
        ++blocked, first_blocked = std::min(first_blocked, lone.place);
    }
    // A diagonal factor can join one group.
    if (blocked > (factor.flip ? 0 : 1)) return first_blocked;
    if (factor.flip && flips_.size() < kFlips && !std::ranges::count(flips_, factor.flip)) {
      flips_.push_back(factor.flip);
      if (cannot_conserve(factor)) lone_.push_back(factor);
    }
    ++seen_;
    return kNowhere;
  }

  bool is_done() const { return lone_.empty() && (flips_.size() == kFlips || seen_ > kFactors); }

 private:
  static constexpr std::size_t kFlips = 12, kFactors = 256;

  static bool cannot_conserve(const Factor& factor) {
    const auto flips = [](const Term& term) { return term.x != 0; };
    const auto mixes = [](const Term& term) {
      return term.x && std::norm(term.coefficient) > 1e-20;
    };
    return std::ranges::any_of(factor.unitary, mixes) &&
           (odd(factor.flip) || std::ranges::count_if(factor.unitary, flips) == 1);
  }

  std::vector<Mask> flips_;
  std::vector<Factor> lone_;
  std::size_t seen_ = 0;
};

}  // namespace

Survey Survey::of(const GateList& gates, Turns turns, bool start) {
  Survey survey{kNowhere, Splitter(turns, 0, false)};
  auto& [obstacle, splitter] = survey;
  const FrameWatch& watch = splitter.watch();
  GateReader reader(gates);
  LoneFactors lone;
  Place place = 0;
  for (; place < gates.size() && obstacle == kNowhere; ++place) {
    if (!splitter.split(reader.next(), place)) obstacle = place;
    for (const Factor& factor : splitter.factors()) obstacle = std::min(obstacle, lone.add(factor));
    if (lone.is_done()) splitter.skip_factors();
  }
  splitter.skip_factors();
  const Place end = std::min(gates.size(), place + kLookAhead);
  for (; place < end && watch.open_since() < obstacle; ++place)
    splitter.split(reader.next(), place);
  obstacle = std::min(obstacle, watch.open_since());
  if (!start) obstacle = std::min(obstacle, watch.flipped_since(watch.flipped()));
  return survey;
}

}  // namespace simulator::sector::find
