"""The jars of the Neo4j server. Neo4j is under the GPL, so it is downloaded into the user's cache and never bundled."""

from functools import cache
from importlib import resources
from pathlib import Path

from mmxgraph.core.utils import downloads

CACHE_NAME = "neo4j"


def fetch_neo4j_jars() -> Path:
    """Download the jars that are missing or damaged, and return their directory."""
    return downloads.fetch_jars(CACHE_NAME, _load_checksums())


def get_jar_directory() -> Path:
    return downloads.get_jar_directory(CACHE_NAME, _load_checksums())


def find_damaged_jars() -> list[str]:
    """Return the Maven coordinates of the jars that are missing or have a wrong checksum."""
    return downloads.find_invalid_jars(CACHE_NAME, _load_checksums())


@cache
def _load_checksums() -> dict[str, str]:
    manifest = resources.files("mmxgraph.storage.server").joinpath("jars.txt").read_text(encoding="utf-8")
    return dict(line.split() for line in manifest.splitlines() if not line.startswith("#"))
