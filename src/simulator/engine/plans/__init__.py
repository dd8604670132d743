"""Planning gates, and following plans forwards and backwards."""
