"""The error and the warning that parsimo raises on purpose."""


class InputError(ValueError):
    """A mistake in the user's data or settings. The message names the cause and the way out."""


class ParsimoWarning(UserWarning):
    """The result stands, but the user should know of a limit to it."""
