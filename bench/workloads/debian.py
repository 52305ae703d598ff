"""Text files out of Debian packages, which are downloaded and never installed."""

import gzip
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path


def read_package(package: str, pattern: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if subprocess.run(["apt-get", "download", "-qq", package], cwd=folder).returncode:
            raise SystemExit(f"cannot download the Debian package {package}\nhint: run apt-get update")
        subprocess.run(["dpkg-deb", "--extract", *folder.glob("*.deb"), folder / "files"], check=True)
        for path in sorted((folder / "files").rglob(pattern)):
            if path.is_file() and not path.is_symlink():
                data = path.read_bytes()
                yield (gzip.decompress(data) if path.suffix in (".gz", ".dz") else data).decode(
                    errors="ignore"
                )
