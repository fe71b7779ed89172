"""arms."""

__all__: list[str] = []
