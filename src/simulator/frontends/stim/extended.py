"""The T gates and rotations that Stim lacks, which its parser takes as tagged instructions."""

import math
import re

from simulator.circuit.source_errors import SourceError, abridged, counted
from simulator.frontends.qasm.source import NUMBER

# The tagged instruction that stands for each gate without angles.
_FIXED = {"T": "I[T]", "T_DAG": "I[T_DAG]", "TPP": "SPP[T]", "TPP_DAG": "SPP_DAG[T]"}
_BY_TAG = {form: name for name, form in _FIXED.items()} | {"S[T]": "T", "S_DAG[T]": "T_DAG"}
# The instruction whose tag carries each of the others.
_CARRIERS = {
    **dict.fromkeys(["R_X", "R_Y", "R_Z", "U3"], "I"),
    **dict.fromkeys(["R_XX", "R_YY", "R_ZZ"], "II"),
    "R_PAULI": "SPP",
}
EXTENDED = frozenset([*_FIXED, *_CARRIERS])

_STATEMENT = re.compile(rf"({'|'.join(EXTENDED)}|U)\b(?:\[[^\]]*\])?(\([^)\]#]*\))?", re.I | re.A)
_TAG = re.compile(rf"\s*({'|'.join(_CARRIERS)})\s*(?:\((.*)\)\s*)?", re.I | re.A)
_ANGLE = re.compile(rf"\s*(?:(\w+)\s*=\s*)?([-+]?{NUMBER})\s*(\*\s*pi\s*)?", re.I | re.A)


def tagged(statement: str) -> str:
    """Rewrite a line that starts with an extended gate so that Stim can parse it."""
    if not (match := _STATEMENT.match(statement)):
        return statement
    name, angles, rest = match[1].upper(), match[2] or "", statement[match.end() :]
    if name in _FIXED:
        if angles:
            raise SourceError(f"{name} takes no angle")
        return _FIXED[name] + rest
    name = "U3" if name == "U" else name
    return f"{_CARRIERS[name]}[{name}{angles}]{rest}"


def gate_of(instruction: str, tag: str) -> tuple[str, tuple[float, ...]] | None:
    """Return the extended gate that a tagged instruction stands for, and its half-turns."""
    if fixed := _BY_TAG.get(f"{instruction}[{tag.strip().upper()}]"):
        return fixed, ()
    if not (match := _TAG.fullmatch(tag)) or _CARRIERS[name := match[1].upper()] != instruction:
        return None
    names = ("theta", "phi", "lambda") if name == "U3" else ("theta",)
    given = match[2].split(",") if match[2] else []
    if len(given) != len(names):
        raise SourceError(f"{name} takes {counted(len(names), 'angle')}, not {len(given)}")
    angles = dict(map(_angle, given, names))
    if set(angles) != set(names):
        raise SourceError(f"{name} takes {', '.join(names)}, not {abridged(match[2])}")
    return name, tuple(angles[own] for own in names)


def _angle(text: str, usual_name: str) -> tuple[str, float]:
    match = _ANGLE.fullmatch(text)
    # Without pi, a named angle could as well be meant in radians.
    if not match or (match[1] and not match[3]) or not math.isfinite(float(match[2])):
        raise SourceError(
            f"an angle is a number of half-turns, as in 0.25 or {usual_name}=0.25*pi, not "
            f"{abridged(text.strip())!r}"
        )
    return (match[1] or usual_name).lower(), math.fmod(float(match[2]), 4)
