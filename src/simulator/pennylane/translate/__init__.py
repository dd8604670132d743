"""PennyLane's operations and tapes as the engine's gates and programs."""
