"""ONNX Runtime Web: fetched at first use, checked, and kept in the user's cache folder."""

import gzip
import hashlib
import tarfile
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from ..common.files import atomic_path
from ..data.sources.download import Unavailable, WebFiles

VERSION = "1.31.1"
URL, ARCHIVE = "https://registry.npmjs.org/onnxruntime-web/-", f"onnxruntime-web-{VERSION}.tgz"
SHA256 = "bdccdb9fbb9ab537247c0c734e9b1d2b1b338b4f2a09faa58f0dc1cfa27c312c"
SCRIPT, WASM = "ort.wasm.bundle.min.mjs", "ort-wasm-simd-threaded.wasm"
CACHE = user_cache_path("ripeness-workbook") / f"onnxruntime-web-{VERSION}"


class Runtime(NamedTuple):
    """Both are gzipped."""

    script: bytes
    wasm: bytes


def runtime() -> Runtime:
    if not CACHE.is_dir():
        with atomic_path(CACHE) as draft:
            if not CACHE.is_dir():  # another process may have fetched it while we waited
                _fetch(draft)
    return Runtime(*((CACHE / f"{name}.gz").read_bytes() for name in (SCRIPT, WASM)))


def _fetch(folder: Path) -> None:
    WebFiles(url=URL, files=[ARCHIVE]).fetch(folder, lambda _: True)
    if hashlib.sha256((folder / ARCHIVE).read_bytes()).hexdigest() != SHA256:
        raise Unavailable(f"the download of {ARCHIVE} does not match its checksum")
    with tarfile.open(folder / ARCHIVE) as archive:
        for name in (SCRIPT, WASM):
            member = archive.extractfile(f"package/dist/{name}")
            assert member is not None
            (folder / f"{name}.gz").write_bytes(gzip.compress(member.read(), mtime=0))
    (folder / ARCHIVE).unlink()
