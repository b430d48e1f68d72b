"""Terminal output of doctor and backup."""

from rich.console import Group, RenderableType

from mmxgraph.cli.render.widgets import render_table, sanitize_text
from mmxgraph.core.types.results import Backup, Check, Health

HEALTH_STYLES: dict[Health, str] = {"ok": "green", "note": "yellow", "problem": "bold red"}
EXTERNAL_DATABASE_NOTICE = (
    "The graph and the explanations are in your own Neo4j, and not in this file. Back that up with its own tools."
)


def render_checks(checks: list[Check]) -> RenderableType:
    rows = ([check.name, sanitize_text(check.health, HEALTH_STYLES[check.health]), check.detail] for check in checks)
    return render_table(["", "", ""], rows)


def render_backup(backup: Backup) -> RenderableType:
    summary = sanitize_text(f"Saved {backup.path}, {backup.bytes / 1e6:,.1f} MB.")
    return summary if backup.with_database else Group(summary, sanitize_text(EXTERNAL_DATABASE_NOTICE, "yellow"))
