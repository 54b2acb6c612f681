"""Loading our optional C libraries, and choosing among their paths: one for each instruction set."""

import contextlib
import ctypes
import functools
import os
from dataclasses import dataclass
from importlib.util import find_spec

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.runtime.progress import log


@dataclass
class Kernel:
    """A library of plain C behind ctypes, which releases the GIL for the length of each call."""

    package: str
    """The subpackage that holds it, such as "search"."""
    interface: int
    """The `nbnn_interface` that the library must export. Any other number means a stale build."""
    paths: tuple[str, ...]
    """The fastest first."""
    fallback: str
    """The name of the slower path that needs no library."""
    variable: str
    """The environment variable that picks a path."""

    @functools.cached_property
    def library(self) -> ctypes.CDLL | None:
        spec = find_spec(f"nbnn_cli.{self.package}._kernel")
        slower = f"The {self.package} runs more slowly without it, on {self.fallback}."
        if spec is None:
            log.info(
                f"The {self.package} kernel was not built: it needs GCC or Clang, and Microsoft's compiler "
                f"will not do. {slower}"
            )
            return None
        with contextlib.suppress(OSError, ValueError):
            library = ctypes.CDLL(spec.origin)
            if ctypes.c_int64.in_dll(library, "nbnn_interface").value == self.interface:
                return library
        log.warning(f"{spec.origin} is damaged or was built from older sources. {slower} Install nbnn again.")
        return None

    def available_paths(self) -> list[str]:
        """What this install can run on this CPU, the fastest first."""
        library = self.library
        supported = [path for path in self.paths if library and library.nbnn_supports(path.encode())]
        return [*supported, self.fallback]

    def active_path(self) -> str:
        """The fastest path, unless the environment variable names another."""
        paths = self.available_paths()
        path = os.environ.get(self.variable) or paths[0]
        if path not in paths:
            choices = ", ".join(paths)
            raise NbnnError(f"{self.variable}={path} cannot run here. Unset it, or choose from: {choices}.")
        return path
