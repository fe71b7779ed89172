"""One live learner."""

__all__: list[str] = []
