"""Elements, slices and concatenations of registers and arrays, and the bits of numbers."""

from collections.abc import Sequence

from simulator.circuit.interpreter import arithmetic
from simulator.circuit.limits import MAX_VALUES
from simulator.circuit.source_errors import SourceError, check_limit
from simulator.frontends.compiler.conversions import convert, integer
from simulator.frontends.compiler.terms import INT, Term, Type, applied, constant, stored

# The type of an index that picks several elements.
_SEVERAL = Type("int", None, (None,))


def index_range(start: Term | None, step: Term | None, end: Term | None) -> Term:
    parts = [constant(INT, None) if part is None else integer(part) for part in (start, end, step)]
    return applied(_SEVERAL, slice, *parts)


def index_set(members: Sequence[Term]) -> Term:
    return applied(Type("int", None, (len(members),)), arithmetic.pack, *map(integer, members))


def indexed(term: Term, indices: Sequence[Term]) -> Term:
    """Compile an indexing. Each index is from `integer`, `index_range` or `index_set`."""
    if has_bits(term.type):
        term = bits_of(term)
    kind, width, shape = term.type
    if len(indices) > len(shape):
        more = "so many indices" if shape else "an index"
        raise SourceError(f"a value of type {term.type} cannot take {more}")
    sizes: list[int | None] = []
    for index, size in zip(indices, shape, strict=False):
        if index.type.shape and index.is_constant and size is not None:
            check_limit(size, MAX_VALUES, "elements in a register or array")
            sizes.append(len(arithmetic.select(tuple(range(size)), index.value)))
        elif index.type.shape:
            sizes.append(index.type.shape[0])
    result = Type(kind, width, (*sizes, *shape[len(indices) :]))
    if term.address is None:
        return applied(result, arithmetic.select, term, *indices)
    address = applied(result, arithmetic.select, Term(term.type, term.address), *indices)
    return stored(result, address.code, term.readonly)


def has_bits(type_: Type) -> bool:
    """Tell whether indices pick from the binary digits of one number."""
    return type_.width is not None and not type_.shape


def bits_of(term: Term) -> Term:
    return convert(term, Type("bit", None, (term.type.width,)))


def with_bits(term: Term, index: Term, bits: Term) -> Term:
    """Replace some of a number's binary digits."""
    old = bits_of(term)
    positions = indexed(constant(old.type, tuple(range(term.type.width or 0))), [index])
    new = applied(old.type, arithmetic.replace_bits, old, positions, convert(bits, positions.type))
    return convert(new, term.type)


def joined(left: Term, right: Term) -> Term:
    left, right = _as_register(left), _as_register(right)
    (first, *rest), (second, *other_rest) = left.type.shape, right.type.shape
    if (left.type.element, rest) != (right.type.element, other_rest):
        raise SourceError(f"{left.type} cannot be joined to {right.type}")
    size = None if first is None or second is None else first + second
    check_limit(size or 0, MAX_VALUES, "elements in an alias")
    result = left.type._replace(shape=(size, *rest))
    if left.type.kind == "qubit":
        return applied(result, arithmetic.join, left, right)
    if left.address is None or right.address is None:
        raise SourceError("only variables and qubits can be joined with ++")
    parts = Term(left.type, left.address), Term(right.type, right.address)
    address = applied(result, arithmetic.join, *parts)
    return stored(result, address.code, left.readonly or right.readonly)


def _as_register(term: Term) -> Term:
    if term.type.shape:
        return term
    register = term.type._replace(shape=(1,))
    if term.address is None:
        return applied(register, arithmetic.pack, term)
    address = applied(register, arithmetic.pack, Term(term.type, term.address))
    return stored(register, address.code, term.readonly)
