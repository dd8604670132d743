"""Gates, circuits and observables as plain data. Depends on NumPy alone."""
