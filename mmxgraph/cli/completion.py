"""Shell completion. It never starts a server, and offers only words without shell metacharacters."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

import typer

from mmxgraph.cli.startup import create_workspace
from mmxgraph.core.errors import MmxError

if TYPE_CHECKING:
    from mmxgraph.workspace.api import Workspace

SHELL_SAFE_PATTERN = re.compile(r"[\w/.][\w/.:+-]*")
MAX_COMPLETIONS = 200


def complete_entity(context: typer.Context, incomplete: str) -> list[str]:
    return _complete_word(context, incomplete, lambda workspace: _list_stored_words(workspace, "entity"))


def complete_relation(context: typer.Context, incomplete: str) -> list[str]:
    return _complete_word(context, incomplete, lambda workspace: _list_stored_words(workspace, "relation"))


def complete_explanation(context: typer.Context, incomplete: str) -> list[str]:
    return _complete_word(context, incomplete, lambda workspace: _list_stored_words(workspace, "explanation"))


def complete_model(context: typer.Context, incomplete: str) -> list[str]:
    return _complete_word(context, incomplete, _list_model_words)


def complete_saved_query(incomplete: str) -> list[str]:
    from mmxgraph.storage.queries import get_saved_queries

    return list(get_saved_queries())  # Typer filters by `incomplete`


def _complete_word(context: typer.Context, prefix: str, list_words: Callable[[Workspace], Iterable[str]]) -> list[str]:
    path = context.params.get("workspace_path") or context.find_root().params.get("workspace_path")
    with suppress(MmxError, OSError), create_workspace(path) as workspace:
        matches = {word for word in list_words(workspace) if word.startswith(prefix)}
        return sorted(filter(SHELL_SAFE_PATTERN.fullmatch, matches))[:MAX_COMPLETIONS]
    return []


def _list_stored_words(workspace: Workspace, subject: Literal["entity", "relation", "explanation"]) -> list[str]:
    """Return the ids and the unambiguous names, with underscores for spaces, which name lookup also accepts."""
    if not workspace.db_status().running:
        return []
    ids, names = workspace.list_completions(subject)
    name_counts = Counter(name.replace(" ", "_") for name in names)
    return [*ids, *(name for name, count in name_counts.items() if count == 1)]


def _list_model_words(workspace: Workspace) -> list[str]:
    from mmxgraph.storage.model_repository import ModelRepository

    records = ModelRepository(workspace.paths.models).list_records()
    return [word for record in records for word in (record.name, record.id)]
