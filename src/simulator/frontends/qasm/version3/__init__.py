"""The parts of OpenQASM 3 that go through the reference parser, which is slow to import."""
