"""The names that Qiskit gives to modified gates, by which noise models know them."""

from collections.abc import Sequence
from typing import NamedTuple

from simulator.caches import cached

_RUN_WHOLE = """
    ccx ccz cp crx cry crz cswap csx cu cu1 cu2 cu3 cx cy cz diagonal ecr h id mcp mcphase mcr mcrx
    mcry mcrz mcswap mcsx mcu mcu1 mcu2 mcu3 mcx mcx_gray mcy mcz multiplexer p pauli r rx rxx ry
    ryy rz rzx rzz s sdg swap sx sxdg t tdg u u1 u2 u3 unitary x y z
"""
# Aer runs these whole, whatever their definitions, and so gives them no errors of other gates.
NATIVE_TO_AER = frozenset(_RUN_WHOLE.split())

# The gates of the table that Qiskit calls otherwise.
RENAMED = {"c3x": "mcx", "c4x": "mcx", "rc3x": "rcccx", "matrix": "unitary"}

_BASES = ("h", "p", "rx", "ry", "rz", "s", "sdg", "swap", "sx", "u", "u1", "u3", "x", "y", "z")
_CONTROLLED = {f"c{base}": (base, 1) for base in _BASES}
_CONTROLLED |= {"ccx": ("x", 2), "ccz": ("z", 2), "c3sx": ("sx", 3), "mcx": ("x", 3)}
_DAGGERS = {"s": "sdg", "sdg": "s", "t": "tdg", "tdg": "t", "sx": "sxdg", "sxdg": "sx"}
_ROTATIONS = {"gphase", "p", "r", "rx", "ry", "rz"}
_ROTATIONS |= {"rxx", "ryy", "rzx", "rzz", "xx_minus_yy", "xx_plus_yy"}
_POWERS = {name: name for name in _ROTATIONS} | {"iswap": "xx_plus_yy"}
_POWERS |= dict.fromkeys(["s", "sdg", "t", "tdg", "z"], "p")
_OWN_INVERSES = NATIVE_TO_AER | _ROTATIONS | {"rccx"}
_WITH_MANY_CONTROLS = {"x": (3, "mcx"), "p": (2, "mcphase"), "u1": (2, "mcu1")}


class GateName(NamedTuple):
    """A gate under so many closed controls."""

    base: str
    controls: int = 0

    def inverted(self) -> "GateName":
        base = self.base
        if base in _OWN_INVERSES:
            return self._replace(base=_DAGGERS.get(base, base))
        return self._replace(base=base[:-3] if base.endswith("_dg") else f"{base}_dg")

    def controlled(self, count: int = 1) -> "GateName":
        return self._replace(controls=self.controls + count)

    def raised(self) -> "GateName":
        """Name its powers. Most are labelled matrices, which take in its controls."""
        is_phase = self.controls == 1 and self.base in ("p", "s", "sdg")
        if self.base in _POWERS and (is_phase or not self.controls):
            return self._replace(base=_POWERS[self.base])
        return GateName(f"pow_{self}")

    def __str__(self) -> str:
        base, controls = self
        if controls and base == "gphase":
            base, controls = "p", controls - 1
        if controls and base == "id":
            # Qiskit reads the `id` of OpenQASM 3 as a `u`.
            base = "u"
        least, name = _WITH_MANY_CONTROLS.get(base, (controls + 1, ""))
        if controls >= least:
            return name
        return ("c" * controls if controls < 3 else f"c{controls}") + base


@cached()
def modified_name(name: str, keywords: Sequence[str]) -> GateName:
    """Return the name of a gate under modifiers, which are listed from the outermost."""
    name = RENAMED.get(name, name)
    found = GateName(*_CONTROLLED.get(name, (name, 0)))
    for keyword in reversed(keywords):
        found = _MODIFIERS[keyword](found)
    return found


_MODIFIERS = {"ctrl": GateName.controlled, "inv": GateName.inverted, "pow": GateName.raised}
