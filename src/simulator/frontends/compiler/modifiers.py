"""ctrl, negctrl, inv and pow."""

from collections.abc import Iterable

from simulator.circuit.limits import MAX_QUBITS
from simulator.circuit.source_errors import SourceError, abridged, check_limit
from simulator.frontends.compiler.conversions import integer
from simulator.frontends.compiler.terms import FLOAT, Term, constant

KEYWORDS = ("ctrl", "negctrl", "inv", "pow")


class Modifiers:
    """Controls commute with powers, so the two are kept apart, as `Call` wants them."""

    def __init__(self, controls: Iterable[bool] = ()) -> None:
        self.controls = list(controls)
        self.exponents: list[Term] = []
        self.keywords = ["ctrl"] * len(self.controls)

    def add(self, keyword: str, argument: Term | None = None) -> None:
        """Add the next modifier from the left."""
        if keyword == "inv":
            self.exponents.insert(0, constant(FLOAT, -1.0))
            self.keywords.append(keyword)
        elif keyword == "pow":
            if argument is None:
                raise SourceError("pow needs an exponent")
            self.exponents.insert(0, argument)
            self.keywords.append(keyword)
        else:
            count = 1 if argument is None else integer(argument).value
            if count < 1:
                raise SourceError(f"{keyword} needs at least 1 control, not {abridged(count)}")
            check_limit(len(self.controls) + count, MAX_QUBITS, "qubits")
            self.controls += [keyword == "ctrl"] * count
            self.keywords += ["ctrl"] * count
