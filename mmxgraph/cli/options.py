"""Options and arguments that several command groups share.

Every flag is spelled out, here and in the commands, so that renaming a Python parameter cannot change it.
"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mmxgraph.cli.completion import complete_entity, complete_explanation, complete_model, complete_relation
from mmxgraph.core.types.settings import ReviewStatus
from mmxgraph.encoders.defaults import IMAGE_ENCODER, IMAGE_SIZE, TEXT_ENCODER

WorkspaceOption = Annotated[
    Path | None,
    Option("--workspace", "-w", description="Workspace directory.  [default: $MMXGRAPH_WORKSPACE or ./.mmxgraph]"),
]
JsonOption = Annotated[bool, Option("--json", description="Print the result as one JSON value.")]
YesOption = Annotated[bool, Option("--yes", "-y", description="Delete without a confirmation prompt.")]
ShowPasswordOption = Annotated[
    bool, Option("--show-password", description="Also print the password of the managed server.")
]
CacheOption = Annotated[
    bool | None,
    Option(
        "--cache/--no-cache",
        description="Read the graph into memory, or stream it from Neo4j.  [default: by graph size]",
    ),
]
DeviceOption = Annotated[
    str | None,
    Option(
        "--device", description="Compute device: auto, cpu, cuda or cuda:INDEX.  [default: $MMXGRAPH_DEVICE or auto]"
    ),
]
ModelNameOption = Annotated[
    str | None,
    Option("--name", description="Model name or id.  [default: the newest model]", autocompletion=complete_model),
]
AmongOption = Annotated[
    str | None,
    Option(
        "--among", metavar="TYPE", description="Restrict candidates to this entity type; 'any' removes all constraints."
    ),
]
TopOption = Annotated[int, Option("--top", ge=1, description="Number of results.")]
RelationArgument = Annotated[str, Argument(description="Relation id or name.", autocompletion=complete_relation)]
OptionalRelationArgument = Annotated[
    str | None, Argument(description="Relation id or name.", autocompletion=complete_relation)
]

# Loading and attaching
HoldOutOption = Annotated[
    list[str] | None,
    Option("--hold-out", metavar="RELATION", description="Hold out only facts of this relation. Repeatable."),
]
EmbeddingsOption = Annotated[
    bool,
    Option(
        "--embeddings/--no-embeddings", description="Encode texts and images. A rerun can add the embeddings later."
    ),
]
TextEncoderOption = Annotated[
    str | None,
    Option("--text-encoder", description=f"Hugging Face model name or directory.  [default: {TEXT_ENCODER}]"),
]
ImageEncoderOption = Annotated[
    str | None,
    Option("--image-encoder", description=f"Hugging Face model name or directory.  [default: {IMAGE_ENCODER}]"),
]
ImageSizeOption = Annotated[
    int | None,
    Option("--image-size", description=f"Side length of the encoder's input, in pixels.  [default: {IMAGE_SIZE}]"),
]

# Selecting stored explanations
ExplanationIdArgument = Annotated[
    str | None,
    Argument(metavar="[ID]", description="Explanation id.  [default: the newest]", autocompletion=complete_explanation),
]
ExplanationIdsArgument = Annotated[
    list[str] | None, Argument(description="Only the explanations with these ids.", autocompletion=complete_explanation)
]
ModelFilterOption = Annotated[
    str | None, Option("--name", description="Only explanations of this model.", autocompletion=complete_model)
]
EntityFilterOption = Annotated[
    str | None,
    Option("--entity", description="Only predictions with this head or tail.", autocompletion=complete_entity),
]
RelationFilterOption = Annotated[
    str | None,
    Option("--relation", description="Only predictions with this relation.", autocompletion=complete_relation),
]
ReviewFilterOption = Annotated[
    ReviewStatus | None, Option("--review", description="Only predictions with this review status.")
]
LastOption = Annotated[int | None, Option("--last", ge=1, metavar="N", description="Only the newest N explanations.")]


def split_names(*values: str) -> list[str]:
    """Split comma-separated option values into lowercase names, which the library validates."""
    return [name.strip().lower() for value in values for name in value.split(",") if name.strip()]
