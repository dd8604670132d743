"""Noise models of other libraries, as the engine's channels."""
