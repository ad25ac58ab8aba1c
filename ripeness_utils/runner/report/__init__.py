"""One self-contained HTML report from the executed notebooks. Start at `write.py`."""

from .pdf import require_browser
from .write import check_writing, write_report

__all__ = ["check_writing", "require_browser", "write_report"]
