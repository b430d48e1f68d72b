"""The scripts and the stylesheet that a report embeds."""

import zipfile
from importlib import resources

from mmxgraph.core.utils.downloads import fetch_jars

CYTOSCAPE_VERSION = "3.33.1"
CYTOSCAPE_SHA256 = "62ca1549b677163bd154184ac3b2d9686b082708d1c3364ca969e18869e107e5"


def read_asset(name: str) -> str:
    return resources.files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


def read_cytoscape_script() -> str:
    """Return Cytoscape.js from its WebJar, which is downloaded into the user's cache on first use."""
    directory = fetch_jars("cytoscape", {f"org.webjars.npm:cytoscape:{CYTOSCAPE_VERSION}": CYTOSCAPE_SHA256})
    (jar_path,) = directory.glob("*.jar")
    script = zipfile.Path(jar_path, f"META-INF/resources/webjars/cytoscape/{CYTOSCAPE_VERSION}/dist/cytoscape.min.js")
    return script.read_text(encoding="utf-8")
