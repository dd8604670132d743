"""The work of a course, from its plans alone."""

from collections.abc import Iterator

from simulator.backends.models import Traits
from simulator.engine.plans.timing import Traffic
from simulator.engine.representations.sector.course import Course
from simulator.engine.representations.sector.ops import Listed
from simulator.engine.representations.sector.passes import Action, forward_ops, plan, sections
from simulator.engine.state.sector.layout import Layout
from simulator.engine.state.work import Work

# An exchange packs and unpacks the rows that it sends.
_EXCHANGE_PASSES = 2


def count_course(
    course: Course, layout: Layout, traits: Traits, shard_bytes: int, ranks_per_node: int
) -> tuple[Work, Traffic]:
    """Count what a rank does for the gates. An exchange is taken to send to all ranks alike."""
    work, traffic, ranks = Work(), Traffic(), layout.ranks

    def actions(ops: Listed) -> Iterator[Action]:
        # Each section is planned for the layout that the last has left.
        for places in sections(ops, layout, traits):
            yield from plan(ops.take(places), layout, traits.sector_model, is_blank)

    for number, (_, found, _) in enumerate(course.stretches):
        if found is None:
            continue
        is_blank = not number
        for action in actions(forward_ops(found, layout.sector)):
            work.passes += action.passes
            traffic.memory += 2 * action.cost
            if action.kind != "exchange":
                is_blank = False
                continue
            earlier, layout = layout, layout.dealt_by(action.wires)
            if layout != earlier and not is_blank:
                work.exchanges += 1
                work.bytes_sent += shard_bytes - shard_bytes // ranks
                traffic.memory += 2 * _EXCHANGE_PASSES
                traffic.node += (ranks_per_node - 1) / ranks
                traffic.network += 1 - ranks_per_node / ranks
        layout = layout.relabelled(found.qubits, layout.sector.held)
    return work, traffic
