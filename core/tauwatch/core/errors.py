"""The error that users can act on."""


class UserError(ValueError):
    """A bad setting, argument or input. Commands print its message without a traceback."""
