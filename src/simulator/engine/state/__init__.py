"""A state that is split over ranks: making, moving, storing and multiplying it."""
