"""Neo4j Browser: its style sheet and guide, and URLs that open it on a query."""

import hashlib
import shutil
from importlib import resources
from pathlib import Path
from urllib.parse import quote, urlsplit
from zipfile import ZipFile

from mmxgraph.core.utils.files import atomic_write
from mmxgraph.storage.connection_config import ConnectionConfig
from mmxgraph.storage.queries import get_saved_queries, get_saved_query

ASSET_DIRECTORY = resources.files("mmxgraph.cypher").joinpath("browser")
STYLE_FILE = ASSET_DIRECTORY.joinpath("style.grass")


def build_style_command() -> str:
    """Return the style as one Browser command for neo4j.conf, in which an unquoted semicolon would end it."""
    return "style " + " ".join(STYLE_FILE.read_text(encoding="utf-8").split()).replace(";", "';'")


def build_browser_jar(jar_directory: Path) -> Path:
    """Return a cached copy of the Browser's jar with the guide added. Only one jar on the class path serves pages."""
    from jinja2 import Template

    template = Template(ASSET_DIRECTORY.joinpath("guide.html").read_text(encoding="utf-8"), autoescape=True)
    guide = template.render(queries=get_saved_queries().values())
    path = jar_directory / "browser" / f"{hashlib.sha256(guide.encode()).hexdigest()[:12]}.jar"
    if not path.exists():
        with atomic_write(path) as temporary_path:
            shutil.copyfile(next(jar_directory.glob("*neo4j-browser*.jar")), temporary_path)
            with ZipFile(temporary_path, "a") as jar:
                jar.writestr("browser/mmxgraph.html", guide)
    return path


def build_explanation_query(explanation_id: str, property_prefix: str) -> str:
    """Return the query that draws one explanation, without its comment lines."""
    cypher = get_saved_query("explanation-graph", property_prefix).render({"id": explanation_id})
    return "\n".join(line for line in cypher.splitlines() if not line.startswith("//"))


def build_browser_url(config: ConnectionConfig, cypher: str, browser_url: str | None) -> str:
    """Return a URL that opens the Browser with `cypher` in its editor. An external server's is at the default port."""
    server = urlsplit(config.public_uri or config.uri)
    host = server.netloc.removesuffix(f":{server.port}")
    default_url = f"https://{host}:7473/browser/" if "+s" in server.scheme else f"http://{host}:7474/browser/"
    page_url = (browser_url or config.browser_url or default_url).partition("?")[0]
    arguments = {
        "dbms": f"{server.scheme}://{config.username}@{server.netloc}",
        "db": config.database,
        "cmd": "edit",
        "arg": cypher,
    }
    return f"{page_url}?" + "&".join(f"{key}={quote(value, safe=':/@')}" for key, value in arguments.items() if value)
