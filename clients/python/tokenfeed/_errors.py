"""What can go wrong. Every message names the cause, and most end with a hint."""


class Error(Exception):
    """The base of every error that tokenfeed raises."""


class OptionError(Error, ValueError):
    """An option is unknown or out of range, or does not fit the data."""


class RowError(Error, IndexError):
    """A dataset has no such row."""


class DataError(Error):
    """The data is missing or damaged, or has changed since it was opened."""


class StateError(Error):
    """A saved state belongs to other data or other options."""


class ServerError(Error):
    """The server cannot be reached, or refuses this client."""
