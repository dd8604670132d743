"""Counts of what has been done to a state."""

from dataclasses import dataclass


@dataclass
class Work:
    """Counts of passes, exchanges and bytes. Only the copies to and from the host vary by rank."""

    passes: int = 0
    exchanges: int = 0
    bytes_sent: int = 0
    bytes_to_host: int = 0
    bytes_from_host: int = 0

    def add(self, other: "Work") -> None:
        for name, count in vars(other).items():
            setattr(self, name, getattr(self, name) + count)

    def add_exchange(self, shard_bytes: int, traded_bits: int) -> None:
        self.exchanges += 1
        self.bytes_sent += shard_bytes - (shard_bytes >> traded_bits)
