"""Gates, their matrices, and sequences of them."""
