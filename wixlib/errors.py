class InputError(ValueError):
    """Invalid user input. Every interface shows the message without a traceback.

    Attributes
    ----------
    field : str or None
        Name of the option or parameter that resolves the error, such as ``"day_first"``.
    """

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field

    def with_prefix(self, prefix: str) -> InputError:
        """Return an error with the message ``"{prefix}: {message}"`` and the same `field`."""
        return InputError(f"{prefix}: {self}", field=self.field) if prefix else self
