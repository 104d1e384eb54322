"""The one error that a user is meant to see."""


class CrosswardError(Exception):
    """A mistake that the user can mend. The message names the cause and the fix, and never quotes a note."""
