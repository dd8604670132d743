"""PennyLane's derivatives, from the engine's."""
