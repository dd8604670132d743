"""Stim's circuits, with T gates and rotations, compiled to bytecode."""
