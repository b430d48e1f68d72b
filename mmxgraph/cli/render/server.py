"""Terminal output of the server status and of the link to Neo4j Browser."""

from rich.console import Group, RenderableType
from rich.text import Text

from mmxgraph.cli.render.widgets import make_unwrapped_text, sanitize_text
from mmxgraph.core.types.results import BrowserLink, ServerStatus


def render_status(status: ServerStatus) -> RenderableType:
    if not status.running:
        return sanitize_text(
            "Neo4j is not running." if status.managed else f"Your Neo4j at {status.uri} does not answer."
        )
    lines = [f"Neo4j is running at {status.uri}"]
    if status.managed:
        password = status.password or "see `mmxgraph db status --show-password`"
        lines += [f"Browser:  {status.browser_url}", f"User:     {status.username}", f"Password: {password}"]
    return Group(*map(make_unwrapped_text, lines))


def render_browser_link(link: BrowserLink) -> RenderableType:
    lines = [f"  User:     {link.username}"]
    if link.managed:
        lines.append(f"  Password: {link.password or 'run `mmxgraph db status --show-password`'}")
    else:
        lines += [
            "  Password: the one in NEO4J_PASSWORD",
            "For names and colors, drop this file on the page:",
            f"  {link.style}",
            "To hide plain facts, untick 'Connect result nodes' in the Browser's settings.",
        ]
    return Group(
        sanitize_text(f"{link.prediction}, in Neo4j Browser", "bold"),
        Text("Open the URL below, log in, and run the query in the editor."),
        *map(make_unwrapped_text, [*lines, "", link.url]),
    )
