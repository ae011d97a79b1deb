from wixlib.errors import InputError


class ConflictError(InputError):
    """The request is valid, but conflicts with the current state. The API responds with 409."""
