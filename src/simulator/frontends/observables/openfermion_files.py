"""The files that OpenFermion's `save_operator` writes, which start with the operator's type."""

import re

from simulator.errors import InputError

_TYPE = "(?:Qubit|Fermion|Boson|Quad)Operator"
_TITLE = re.compile(rf"(?:\s|#[^\n]*+)*+({_TYPE}):")
# A marshalled pair of the type's name and the terms. Loading it would not be safe.
_BINARY = re.compile(rf"[)\xa9(\xa8]\x02.{{2,8}}?({_TYPE})[{{\xfb]".encode(), re.DOTALL)
_MAP_IT = "Map it to qubits first, as jordan_wigner does for fermions"


def without_title(text: str, file: str | None) -> str:
    """Drop the `QubitOperator:` above a sum. Terms keep their lines."""
    if not (title := _TITLE.match(text)):
        return text
    if title[1] != "QubitOperator":
        raise InputError(
            f"{file or 'the text'} holds a {title[1]} of OpenFermion, but an operator here acts on "
            f"qubits. {_MAP_IT}."
        )
    # No terms are written for an operator whose coefficients are all too small.
    terms = text[title.end() :]
    return text[: title.start(1)] + (terms if terms.strip() else "0")


def refuse_binary(content: bytes, file: str) -> None:
    if found := _BINARY.match(content):
        kind = found[1].decode()
        advice = "Save it" if kind == "QubitOperator" else f"{_MAP_IT}, and save it"
        raise InputError(
            f"{file} holds a {kind} in OpenFermion's binary form, which is not safe to load. "
            f"{advice} with save_operator(..., plain_text=True)."
        )
