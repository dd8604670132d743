"""Ranks, GPU placement, transports and agreed failure. The only importer of mpi4py."""
