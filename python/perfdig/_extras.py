"""The libraries that only some calls need."""

import importlib


def require(extra: str, *modules: str) -> None:
    """Fails with the command that installs `extra`, if one of its `modules` is missing."""
    for module in modules:
        try:
            importlib.import_module(module)
        except ModuleNotFoundError as cause:
            if cause.name != module:
                raise
            message = f"this needs {module}, which comes with: pip install 'perfdig[{extra}]'"
            raise ModuleNotFoundError(message, name=module) from None
