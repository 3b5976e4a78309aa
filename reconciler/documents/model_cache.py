"""Models in the user's cache. They are pickled, as validating them again would take most of the time saved."""

import pickle
from contextlib import suppress
from enum import Enum
from io import BytesIO
from typing import Any

from pydantic import BaseModel

from reconciler.documents.cache import Cached
from reconciler.model.record import restored

_CALLABLES = {
    (restored.__module__, restored.__name__),
    ("pydantic_core._pydantic_core", "TzInfo"),
    *(("datetime", name) for name in ("datetime", "timedelta", "timezone")),
}


class _ModelsOnly(pickle.Unpickler):
    """A cache may be restored from elsewhere, as in CI, so it can name nothing to run."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in _CALLABLES:
            return super().find_class(module, name)
        found = super().find_class(module, name) if module.startswith("reconciler.model.") else None
        if isinstance(found, type) and found.__module__ == module and issubclass(found, BaseModel | Enum):
            return found
        raise pickle.UnpicklingError(name)


def load_models(file: Cached) -> Any:
    """What `save_models` was given, or None."""
    with suppress(pickle.UnpicklingError):
        return _ModelsOnly(BytesIO(data)).load() if (data := file.read()) else None
    return None


def save_models(file: Cached, models: object) -> None:
    file.write(pickle.dumps(models, pickle.HIGHEST_PROTOCOL))
