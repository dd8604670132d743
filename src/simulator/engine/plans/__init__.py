"""Planning gates, and executing plans forwards and backwards."""
