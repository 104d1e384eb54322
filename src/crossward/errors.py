"""The error that reports a user's mistake."""


class CrosswardError(Exception):
    """A problem that the user can fix. The message names the cause and the fix, and never quotes a note."""
