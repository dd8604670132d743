"""The Suzuki product formulas for the exponential of a sum, of order 1 or any even order."""


def suzuki_shares(terms: int, order: int) -> list[tuple[int, float]]:
    """List the terms of one step in the order that they act, each with its share of the time."""
    if order == 1:
        return [(term, 1.0) for term in reversed(range(terms))]
    if order == 2:
        return [(term, 0.5) for term in (*range(terms), *reversed(range(terms)))]
    outer, lower = 1 / (4 - 4 ** (1 / (order - 1))), suzuki_shares(terms, order - 2)
    parts = (outer, outer, 1 - 4 * outer, outer, outer)
    return [(term, part * share) for part in parts for term, share in lower]
