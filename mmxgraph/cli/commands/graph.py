"""The commands demo, load, info, search and query."""

import json
import shutil
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option, confirm

from mmxgraph.cli.completion import complete_saved_query
from mmxgraph.cli.console import confirm_or_abort, open_workspace, print_diagnostic, print_result
from mmxgraph.cli.options import (
    AmongOption,
    DeviceOption,
    EmbeddingsOption,
    HoldOutOption,
    ImageEncoderOption,
    ImageSizeOption,
    JsonOption,
    TextEncoderOption,
    TopOption,
    WorkspaceOption,
    YesOption,
)
from mmxgraph.core.errors import InvalidArgumentError


def run_demo(
    *, device: DeviceOption = None, workspace_path: WorkspaceOption = None, as_json: JsonOption = False
) -> None:
    """Load, train and explain on a small graph of countries."""
    from mmxgraph.cli.render.demo import render_demo

    with open_workspace(workspace_path, device=device) as workspace:
        explanation = workspace.demo()
        status = workspace.db_status()
    json_value = explanation.to_json() | {"browser_url": status.browser_url}
    print_result(json_value, lambda: render_demo(explanation, status, _find_program(), workspace_path), as_json=as_json)


def load_graph(
    path: Annotated[Path, Argument(description="Dataset directory, or a file of facts.")],
    *,
    loader: Annotated[
        str | None,
        Option("--loader", description="Built-in recipe name, or a recipe file.  [default: detected by file names]"),
    ] = None,
    columns: Annotated[
        str | None,
        Option(
            "--columns",
            description="Column roles by position (head,tail,relation) or by name (head=drug,tail=disease).",
        ),
    ] = None,
    language: Annotated[
        str, Option("--language", description="Language of names and texts in multilingual data.")
    ] = "en",
    hold_out: HoldOutOption = None,
    seed: Annotated[int, Option("--seed", description="Random seed of the split, if the data has no splits.")] = 0,
    embeddings: EmbeddingsOption = True,
    text_encoder: TextEncoderOption = None,
    image_encoder: ImageEncoderOption = None,
    image_size: ImageSizeOption = None,
    device: DeviceOption = None,
    add: Annotated[
        bool, Option("--add", description="Merge the data into the stored graph, deleting nothing.")
    ] = False,
    replace: Annotated[
        bool, Option("--replace", description="Replace the stored graph, and delete its explanations.")
    ] = False,
    discard_edits: Annotated[
        bool, Option("--discard-edits", description="Allow --replace to discard edits that were made in Neo4j.")
    ] = False,
    assume_yes: YesOption = False,
    workspace_path: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Load a graph into Neo4j, with text and image embeddings."""
    from mmxgraph.cli.render.info import render_info

    with open_workspace(workspace_path, device=device) as workspace:
        if replace and not (assume_yes or add) and (stored := workspace.info()).origin == "loaded":
            confirm_or_abort(
                f"Replace the stored graph of {stored.facts:,} facts, and delete its {stored.explanations:,} "
                "explanations? Reviews are not deleted.",
                assume_yes=assume_yes,
            )
        info = workspace.load(
            path,
            loader=loader,
            columns=None if columns is None else _parse_columns(columns),
            language=language,
            hold_out=hold_out or (),
            add=add,
            seed=seed,
            embeddings=embeddings,
            text_encoder=text_encoder,
            image_encoder=image_encoder,
            image_size=image_size,
            replace=replace,
            discard_edits=discard_edits or _confirm_discard_edits,
        )
    print_result(info.to_json(), lambda: render_info(info), as_json=as_json)


def show_info(*, workspace_path: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """Show the graph statistics and the models of the workspace."""
    from mmxgraph.cli.render.info import render_info

    with open_workspace(workspace_path) as workspace:
        info = workspace.info()
    print_result(info.to_json(), lambda: render_info(info), as_json=as_json)


def search_entities(
    text: Annotated[str, Argument(description="Substring of a name or id, or words for a semantic search.")],
    *,
    search_mode: Annotated[
        Literal["name", "meaning"] | None,
        Option(
            "--by",
            description="Match names, or compare text embeddings.  [default: name, then meaning if none matches]",
        ),
    ] = None,
    among: AmongOption = None,
    top: TopOption = 10,
    device: DeviceOption = None,
    workspace_path: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find entities by name or by text similarity."""
    from mmxgraph.cli.render.catalog import render_matches

    with open_workspace(workspace_path, device=device) as workspace:
        matches = workspace.search(text, by=search_mode, among=among, top=top)
    print_result([asdict(match) for match in matches], lambda: render_matches(matches), as_json=as_json)


def run_query(
    name_or_cypher: Annotated[
        str | None,
        Argument(
            description="Saved query name, or Cypher. Omit it to list the saved queries.",
            autocompletion=complete_saved_query,
        ),
    ] = None,
    *,
    assignments: Annotated[
        list[str] | None, Option("--param", metavar="K=V", description="Query parameter. Repeatable.")
    ] = None,
    show_cypher: Annotated[
        bool, Option("--show", description="Print the Cypher of a saved query, to paste into Neo4j Browser.")
    ] = False,
    workspace_path: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a saved query or any Cypher, read-only.

    A saved query receives each parameter as a string. Other Cypher receives it as JSON if it is valid JSON, so write
    --param 'id="42"' for an id that looks like a number.
    """
    from mmxgraph.cli.render.query import render_rows, render_saved_queries
    from mmxgraph.cli.render.widgets import make_unwrapped_text
    from mmxgraph.storage.queries import get_saved_queries, get_saved_query

    saved_queries = get_saved_queries()
    if name_or_cypher is None:
        queries = saved_queries.values()
        json_value = [{"name": query.name, "purpose": query.purpose, "parameters": query.defaults} for query in queries]
        print_result(json_value, lambda: render_saved_queries(queries), as_json=as_json)
        return
    decode_json = name_or_cypher not in saved_queries
    parameters = dict(_parse_parameter(assignment, decode_json=decode_json) for assignment in assignments or [])
    if show_cypher:
        with open_workspace(workspace_path) as workspace:
            cypher = get_saved_query(name_or_cypher, workspace.property_prefix).render(parameters)
        print_result({"cypher": cypher}, lambda: make_unwrapped_text(cypher.rstrip()), as_json=as_json)
        return
    with open_workspace(workspace_path) as workspace:
        rows = workspace.query(name_or_cypher, **parameters)
    numeric_names = [name for name, value in parameters.items() if isinstance(value, int | float)]
    if numeric_names and not rows:
        name = numeric_names[0]
        print_diagnostic(f"""${name} was passed as a number. If it is an id, write --param '{name}="…"'.""")
    print_result(rows, lambda: render_rows(rows), as_json=as_json)


def _confirm_discard_edits(description: str) -> bool:
    """Prompt at a terminal. --yes does not apply, since a script that passes it cannot know of the edits."""
    from mmxgraph.cli.render.widgets import sanitize_text

    return sys.stdin.isatty() and confirm(f"{sanitize_text(description)} Discard them?", abort=True, err=True)


def _parse_columns(value: str) -> list[str] | dict[str, str]:
    items = [item.strip() for item in value.split(",")]
    if "=" not in value:
        return items
    if not all("=" in item for item in items):
        raise InvalidArgumentError(
            f"--columns '{value}' mixes two forms: pass all roles by position, such as head,tail,relation, "
            "or each as ROLE=NAME."
        )
    return {role.strip().lower(): name.strip() for role, _, name in (item.partition("=") for item in items)}


def _parse_parameter(assignment: str, *, decode_json: bool) -> tuple[str, Any]:
    name, separator, value = assignment.partition("=")
    if not separator:
        raise InvalidArgumentError(f"--param takes NAME=VALUE, not '{assignment}'.")
    try:
        return name, json.loads(value, parse_constant=str) if decode_json else value
    except ValueError:
        return name, value


def _find_program() -> str:
    """Return "mmxgraph", or the path of the script if its virtual environment is not activated."""
    script_path = shutil.which("mmxgraph", path=Path(sys.executable).parent)
    return script_path if script_path and not shutil.which("mmxgraph") else "mmxgraph"
