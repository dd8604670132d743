"""PennyLane's measurements as readouts, and their results."""
