"""The settings of `nbnn import`. Like `settings`, this module imports nothing heavy."""

from dataclasses import dataclass

from nbnn_cli.core.settings import require, require_choice

IMPORT_FORMATS = ("koen1", "bindesc1", "lowe", "colmap", "oxford", "text", "hloc", "numpy")


@dataclass(frozen=True)
class ImportSettings:
    """Which descriptor files are taken, and what their descriptors are called."""

    format: str | None = None
    """None takes every format."""
    descriptor: str = "imported"
    """The descriptor name for files whose own name does not give one."""

    def __post_init__(self) -> None:
        if self.format is not None:
            require_choice("format", self.format, IMPORT_FORMATS)
        require(bool(self.descriptor.strip()), "--descriptor must not be empty.")
