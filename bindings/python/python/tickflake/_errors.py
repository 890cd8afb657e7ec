"""The package's exceptions."""


class Error(Exception):
    """The base of all errors. The message is for people; programs should look at `kind`."""

    __module__ = "tickflake"

    kind: str
    """A label that never changes, such as `lease_expired`."""
    retry_after: float | None
    """Seconds to wait before retrying the call, or None if a retry cannot help."""

    def __init__(self, message: str, kind: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after

    def __reduce__(self) -> tuple[object, ...]:
        # Process pools pickle a worker's exception.
        return type(self), (str(self), self.kind, self.retry_after), self.__dict__


class InvalidValueError(Error, ValueError):
    """An argument or a setting is missing, malformed or out of range."""

    __module__ = "tickflake"


class InvalidTypeError(Error, TypeError):
    """An argument or a setting has the wrong type, such as a float for an ID."""

    __module__ = "tickflake"
