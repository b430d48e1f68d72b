"""The commands attach and detach, for a graph in an existing Neo4j database."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mmxgraph.cli.console import confirm_or_abort, open_workspace, print_result
from mmxgraph.cli.options import (
    DeviceOption,
    EmbeddingsOption,
    HoldOutOption,
    ImageEncoderOption,
    ImageSizeOption,
    JsonOption,
    TextEncoderOption,
    WorkspaceOption,
    YesOption,
)


def _build_property_option(flag: str, content: str) -> Any:
    return Option(
        flag, metavar="[LABEL=]PROPERTY", description=f"Node property with the {content}.  [default: inferred]"
    )


def attach_database(
    *,
    key_properties: Annotated[list[str] | None, _build_property_option("--key", "entity id")] = None,
    name_properties: Annotated[list[str] | None, _build_property_option("--name-property", "name")] = None,
    text_properties: Annotated[list[str] | None, _build_property_option("--text-property", "description")] = None,
    image_properties: Annotated[list[str] | None, _build_property_option("--picture-property", "image paths")] = None,
    labels: Annotated[
        list[str] | None, Option("--label", description="Read only nodes with this label; '*' for all.")
    ] = None,
    relationship_types: Annotated[
        list[str] | None, Option("--type", description="Read only relationships of this type; '*' for all.")
    ] = None,
    image_directory: Annotated[
        Path | None, Option("--pictures", description="Directory of the images. Without it, no image is read.")
    ] = None,
    fact_properties: Annotated[
        list[str] | None,
        Option("--fact-property", description="Relationship property to show in explanations; '' for none."),
    ] = None,
    hold_out: HoldOutOption = None,
    seed: Annotated[int | None, Option("--seed", description="Random seed of the split.  [default: 0]")] = None,
    read_only: Annotated[
        bool, Option("--read-only", description="Write nothing to the database; work on a copy in the managed server.")
    ] = False,
    link: Annotated[
        bool | None,
        Option("--link/--no-link", description="Connect each proxy node to its source node by a relationship."),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", description="Show the property mapping and what would be added, and write nothing.")
    ] = False,
    embeddings: EmbeddingsOption = True,
    text_encoder: TextEncoderOption = None,
    image_encoder: ImageEncoderOption = None,
    image_size: ImageSizeOption = None,
    device: DeviceOption = None,
    workspace_path: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Use or synchronize the graph in an existing Neo4j database.

    Existing nodes, relationships and properties are never modified. Repeat an option for several labels or types.
    The options are stored, and apply to the next run.
    """
    from mmxgraph.cli.render.info import render_dry_run, render_info

    with open_workspace(workspace_path, device=device) as workspace:
        info = workspace.attach(
            key=_parse_label_properties(key_properties),
            name=_parse_label_properties(name_properties),
            text=_parse_label_properties(text_properties),
            picture=_parse_label_properties(image_properties),
            labels=labels or None,
            relationships=relationship_types or None,
            pictures=image_directory,
            fact_properties=fact_properties or None,
            hold_out=hold_out or None,
            seed=seed,
            read_only=read_only or None,
            link=link,
            dry_run=dry_run,
            embeddings=embeddings,
            text_encoder=text_encoder,
            image_encoder=image_encoder,
            image_size=image_size,
        )
    print_result(info.to_json(), lambda: render_dry_run(info) if dry_run else render_info(info), as_json=as_json)


def detach_database(
    *, assume_yes: YesOption = False, workspace_path: WorkspaceOption = None, as_json: JsonOption = False
) -> None:
    """Remove everything that mmxgraph added to the database.

    This includes explanations and reviews. The models remain in the workspace.
    """
    from mmxgraph.reporting.messages import format_count

    with open_workspace(workspace_path) as workspace:
        info = workspace.info()
        if info.origin in ("attached", "copied"):
            counts = f"{format_count(info.explanations, 'explanation')} and {format_count(info.reviews, 'review')}"
            confirm_or_abort(f"Remove everything that mmxgraph added, including {counts}?", assume_yes=assume_yes)
        info = workspace.detach()
    print_result(info.to_json(), lambda: "Detached. No data of mmxgraph remains in the database.", as_json=as_json)


def _parse_label_properties(values: list[str] | None) -> dict[str, str]:
    """Map the label of each `[LABEL=]PROPERTY` value to its property. The empty label applies to all labels."""
    return {label: name for label, _, name in (value.rpartition("=") for value in values or [])}
