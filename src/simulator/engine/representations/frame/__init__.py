"""Clifford frames: a state C (phi ⊗ |0...0>), with amplitudes only for phi."""
