"""A distributed statevector simulator."""
