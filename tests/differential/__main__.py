"""A long run of the differential test, also under mpirun: python -m tests.differential --help."""

import argparse
import sys
import time
from collections import Counter

from simulator.distributed.world import World
from tests.differential.cases import FRONT_ENDS, KINDS, case_of
from tests.differential.comparing import compare


def main():
    parser = argparse.ArgumentParser(description="Compare seeded cases with the oracle.")
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="how many seeds")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--front-ends", nargs="+", default=FRONT_ENDS, choices=FRONT_ENDS)
    parser.add_argument("--kind", choices=KINDS, help="take cases that suit that representation")
    arguments = parser.parse_args()
    world, started, counts = World.of(), time.perf_counter(), Counter()
    for seed in range(arguments.first, arguments.first + arguments.count):
        if (case := case_of(seed, arguments.kind)).front_end not in arguments.front_ends:
            continue
        counts["cases"] += 1
        try:
            counts.update(compare(case, arguments.backend))
        except Exception as error:
            counts["failed"] += 1
            features = ", ".join([case.front_end, case.precision, *sorted(case.features)])
            print(f"seed {seed} ({features}): {type(error).__name__}: {error}", flush=True)
    if world.rank == 0:
        print(f"{dict(sorted(counts.items()))} in {time.perf_counter() - started:.0f} s")
    sys.exit(bool(counts["failed"]))


main()
