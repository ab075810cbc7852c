"""Cells that can be read in two ways."""

from core.base.errors import InputError


class AmbiguousCellsError(InputError):
    """The same column in another of the run's sources may show the way. If none does, the user is asked."""
