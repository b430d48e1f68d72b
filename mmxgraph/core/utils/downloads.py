"""Checksummed downloads from a Maven repository into the user's cache directory.

`checksums` maps Maven coordinates to SHA-256 digests, and `name` names the set of jars, such as "neo4j".
"""

import hashlib
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from platformdirs import user_cache_path

from mmxgraph.core.errors import DependencyError
from mmxgraph.core.utils.files import atomic_write, compute_file_digest, file_lock
from mmxgraph.core.utils.progress import track_progress

MAVEN_CENTRAL_URL = "https://repo.maven.apache.org/maven2"
PARALLEL_DOWNLOADS = 8
CHUNK_BYTES = 2**20
CONNECT_TIMEOUT_SECONDS = 20
READ_TIMEOUT_SECONDS = 60
MAX_RETRIES = 2
RETRIED_STATUS_CODES = (429, 500, 502, 503, 504)


def fetch_jars(name: str, checksums: Mapping[str, str]) -> Path:
    """Download the jars that are missing or corrupted, and return the directory that contains all of them."""
    directory = get_jar_directory(name, checksums)
    with file_lock(directory):
        if coordinates := find_invalid_jars(name, checksums):
            _download_jars(name, {coordinate: checksums[coordinate] for coordinate in coordinates}, directory)
    return directory


def get_jar_directory(name: str, checksums: Mapping[str, str]) -> Path:
    cache_directory = Path(os.environ.get("MMXGRAPH_CACHE_DIR") or user_cache_path("mmxgraph")).resolve()
    return cache_directory / f"{name}-{hashlib.sha256(''.join(checksums.values()).encode()).hexdigest()[:12]}"


def find_invalid_jars(name: str, checksums: Mapping[str, str]) -> list[str]:
    """Return the coordinates of the jars that are missing from the cache, or do not match their checksums."""
    directory = get_jar_directory(name, checksums)
    paths = {coordinate: _get_jar_path(directory, coordinate) for coordinate in checksums}
    return [
        coordinate
        for coordinate, path in paths.items()
        if not path.exists() or compute_file_digest(path) != checksums[coordinate]
    ]


def _download_jars(name: str, checksums: Mapping[str, str], directory: Path) -> None:
    import requests  # slow to import, and unused once the cache is complete
    from requests.adapters import HTTPAdapter
    from urllib3 import Retry

    retry = Retry(
        total=MAX_RETRIES,
        backoff_factor=0.5,
        status_forcelist=RETRIED_STATUS_CODES,
        raise_on_status=False,
        retry_after_max=READ_TIMEOUT_SECONDS,
    )

    def download_jar(coordinate: str) -> None:
        timeout = (CONNECT_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS)
        with atomic_write(_get_jar_path(directory, coordinate)) as path:
            try:
                with session.get(_get_jar_url(coordinate), stream=True, timeout=timeout) as response:
                    response.raise_for_status()
                    with path.open("wb") as file:
                        file.writelines(response.iter_content(CHUNK_BYTES))
            except requests.RequestException as error:
                raise DependencyError(
                    f"{coordinate} could not be fetched ({type(error).__name__}).",
                    hint="Check the network and rerun the command, or name a mirror in MMXGRAPH_MAVEN_URL. "
                    "With NEO4J_URI, Neo4j itself is not fetched.",
                ) from error
            if compute_file_digest(path) != checksums[coordinate]:
                raise DependencyError(
                    f"The download of {coordinate} does not match its SHA-256, and was discarded.",
                    hint="Rerun the command.",
                )

    # A shared session avoids a TLS handshake per file, and reads the proxy settings from the environment.
    with requests.Session() as session, ThreadPoolExecutor(PARALLEL_DOWNLOADS) as executor:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))
        with track_progress(f"Fetching {name.capitalize()}", len(checksums)) as advance:
            for _ in executor.map(download_jar, checksums):
                advance(1)


def _get_jar_path(directory: Path, coordinate: str) -> Path:
    return directory / f"{coordinate.replace(':', '-')}.jar"


def _get_jar_url(coordinate: str) -> str:
    repository_url = (os.environ.get("MMXGRAPH_MAVEN_URL") or MAVEN_CENTRAL_URL).rstrip("/")
    group, artifact, version, *classifier = coordinate.split(":")
    file_name = f"{'-'.join([artifact, version, *classifier])}.jar"
    return f"{repository_url}/{group.replace('.', '/')}/{artifact}/{version}/{file_name}"
