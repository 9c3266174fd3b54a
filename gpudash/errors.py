"""The one exception that reaches a person as a message instead of a traceback."""

SEE_DOCTOR = "; run: gpudash doctor"


class UserError(Exception):
    """Bad input or a missing device. The message names the cause and, if there is one, the cure."""


class Declined(Exception):
    """This implementation cannot do this case. The row is skipped, with the message as reason."""
