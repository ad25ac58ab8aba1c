"""The report as a PDF, printed by a browser. Its page numbers are in the style sheet."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from playwright.sync_api import Browser, Error, sync_playwright

from ...common.errors import WorkbookError

NO_BROWSER = (
    "--pdf needs Chrome, Edge or Chromium, and none could be started. Install one of them, "
    "or run `playwright install chromium`."
)


def require_browser() -> None:
    to_pdf("")


def to_pdf(html: str) -> bytes:
    with ThreadPoolExecutor() as pool:  # Playwright refuses to share a notebook's event loop
        return pool.submit(_print, html).result()


def _print(html: str) -> bytes:
    with _browser() as browser:
        page = browser.new_page(offline=True)
        page.set_content(html, timeout=0)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        return page.pdf(format="A4", print_background=True, outline=True, tagged=True)


@contextmanager
def _browser() -> Iterator[Browser]:
    """Chromium from the PATH or from Playwright, else Chrome, else Edge."""
    on_path = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        for path, channel in ((on_path, None), (None, "chrome"), (None, "msedge")):
            try:
                browser = playwright.chromium.launch(executable_path=path, channel=channel)
            except Error:
                continue
            with browser:
                yield browser
            return
    raise WorkbookError(NO_BROWSER)
