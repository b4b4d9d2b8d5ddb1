"""The library's exceptions."""


class ReduceError(Exception):
    """The base of every error that gpureduce raises."""


class ArgumentError(ReduceError, ValueError):
    """An argument has the right type but a value that cannot be used."""


class ArgumentTypeError(ReduceError, TypeError):
    """An argument has a type that cannot be used."""


class DeviceError(ReduceError, RuntimeError):
    """There is no GPU device, or it cannot do the work."""
