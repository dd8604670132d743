"""Computing with states: matrix elements, evolution in time, and ground states."""
