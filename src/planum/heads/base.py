"""Placeholder."""


class Head:
    """Placeholder."""
