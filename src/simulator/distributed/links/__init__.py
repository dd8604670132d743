"""How amplitudes travel between two ranks."""
