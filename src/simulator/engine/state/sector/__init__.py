"""States that hold only the amplitudes with fixed numbers of ones."""
