"""Terminal output of the demo."""

import shlex
from pathlib import Path

from rich.console import Group, RenderableType
from rich.text import Text

from mmxgraph.cli.render.explanation import render_explanation
from mmxgraph.cli.render.server import render_status
from mmxgraph.cli.render.widgets import make_unwrapped_text
from mmxgraph.core.types.explanation import ExplanationRecord
from mmxgraph.core.types.results import ServerStatus


def render_demo(
    explanation: ExplanationRecord, status: ServerStatus, program: str, workspace_path: Path | None
) -> RenderableType:
    """Show the explanation, followed by example commands that start with `program`."""
    commands = ["predict Portugal exports_to", "explain Peru borders Chile", "report", "explanations list"]
    commands += ["browse --show-password", "db stop"] if status.managed else ["browse"]
    option = f" --workspace {shlex.quote(str(workspace_path))}" if workspace_path else ""
    return Group(
        render_explanation(explanation),
        Text("\nTry next", "bold underline"),
        *(make_unwrapped_text(f"  {shlex.quote(program)} {command}{option}") for command in commands),
        Text("\nTo see it in Neo4j Browser, run there", "bold underline"),
        make_unwrapped_text(f"  MATCH p = ()-[{{explanation: '{explanation.id}'}}]->() RETURN p\n"),
        render_status(status),
    )
