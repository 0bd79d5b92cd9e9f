"""The one error that users see."""


class FacelatchError(Exception):
    """Bad input. The message is one line: the file, the cause and what to do."""
