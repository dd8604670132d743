#include "sector/find/find.hpp"

#include "sector/find/fused_runs.hpp"
#include "sector/find/groups.hpp"
#include "sector/find/survey.hpp"

namespace simulator::sector::find {
namespace {

void check(const GateList& gates, const Derivatives& derivatives) {
  Place last = 0;
  std::size_t entries = 0;
  for (const Place place : derivatives.gates) {
    if (place < last || place >= gates.size() || Mask(gates.records[place].targets) >= 32) {
      throw std::invalid_argument("the derivatives' gates must be rising places of gates");
    }
    last = place, entries += gates.records[place].table_size();
  }
  if (entries != derivatives.tables.size()) {
    throw std::invalid_argument("each derivative must have a table of the size of its gate's");
  }
}

SectorOps obstructed(Place place) {
  SectorOps found;
  found.obstacle = place;
  return found;
}

// If the survey has met an obstacle, this only looks for an earlier one.
SectorOps follow(const Survey& survey, const GateList& gates, Derivatives derivatives, Turns turns,
                 bool start) {
  const FrameWatch& ahead = survey.splitter.watch();
  const auto blame = [&](const Failure& failure) {
    const Place flip = failure.flipped ? ahead.flipped_since(failure.flipped) : 0;
    return obstructed(std::min(survey.obstacle, std::max(failure.place, flip)));
  };
  if (survey.obstacle == 0) return obstructed(0);
  const Mask ones = start ? ahead.flipped() : 0;
  Splitter splitter(turns, ones, true);
  OpWriter writer;
  OpenGroups groups(writer);
  GateReader reader(gates);
  std::int64_t next = 0;
  for (Place place = 0; place < std::min(gates.size(), survey.obstacle); ++place) {
    const GateView gate = reader.next();
    if (!splitter.split(gate, place)) return obstructed(place);
    for (; next < std::ssize(derivatives.gates) && derivatives.gates[next] == place; ++next) {
      const Values table = derivatives.tables.first(gate.table.size());
      derivatives.tables = derivatives.tables.subspan(table.size());
      if (!splitter.add_generator(gate, table, next)) return obstructed(place);
    }
    for (Factor& factor : splitter.factors()) {
      const auto failure = groups.add(std::move(factor), splitter.watch().flipped());
      if (failure) return blame(*failure);
    }
  }
  if (const auto failure = groups.close_all()) return blame(*failure);
  if (survey.obstacle != kNowhere) return obstructed(survey.obstacle);
  writer.multiply(splitter.scalar());
  SectorOps found = std::move(writer).finish(splitter.frame());
  found.ones = ones;
  return found;
}

// Tries each way of taking turns out of angles that could make a difference.
SectorOps try_turns(const GateList& gates, const Derivatives& derivatives, bool start,
                    Hints& hints) {
  // The reading that gets furthest is the one that the circuit was written for.
  Place furthest = 0;
  for (const Turns turns : {Turns::kNone, Turns::kHalves, Turns::kQuarters}) {
    if (turns == Turns::kHalves && !hints.halves) continue;
    if (turns == Turns::kQuarters && !hints.quarters) continue;
    const Survey survey = Survey::of(gates, turns, start);
    SectorOps found = follow(survey, gates, derivatives, turns, start);
    if (!found.obstacle) return found;
    furthest = std::max(furthest, *found.obstacle);
    hints |= survey.splitter.hints();
  }
  return obstructed(furthest);
}

}  // namespace

SectorOps find_ops(const GateList& gates, const Derivatives& derivatives, bool start) {
  check(gates, derivatives);
  Hints hints;
  SectorOps found = try_turns(gates, derivatives, start, hints);
  if (!found.obstacle || !hints.near_miss) return found;
  SectorOps fused = try_turns(FusedRuns(gates, derivatives).gates(), derivatives, start, hints);
  if (fused.obstacle) fused.obstacle = std::max(*fused.obstacle, *found.obstacle);
  return fused;
}

}  // namespace simulator::sector::find
