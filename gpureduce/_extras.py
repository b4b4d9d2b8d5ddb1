"""Tells the user which optional extra to install."""

from importlib.util import find_spec


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Raises unless the modules are installed. It imports none of them."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise ModuleNotFoundError(
            f"{purpose} needs {', '.join(missing)}: "
            f'run pip install ".[{extra}]" in the checkout of gpureduce',
            name=missing[0],
        )
