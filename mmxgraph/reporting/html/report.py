"""The report and its output formats."""

import base64
import hashlib
import html
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

from jinja2 import Environment, PackageLoader, StrictUndefined

from mmxgraph.core.errors import InvalidArgumentError
from mmxgraph.core.graph.backend import GraphBackend
from mmxgraph.core.graph.triples import MODALITIES
from mmxgraph.core.types.explanation import ExplanationRecord
from mmxgraph.core.utils.files import atomic_write
from mmxgraph.core.utils.formatting import format_caption
from mmxgraph.core.utils.progress import track_progress
from mmxgraph.reporting import messages
from mmxgraph.reporting.exports import build_frame, write_explanations_csv
from mmxgraph.reporting.html import charts
from mmxgraph.reporting.html.assets import read_asset, read_cytoscape_script
from mmxgraph.reporting.html.graph_context import GraphContext, read_graph_context
from mmxgraph.reporting.html.relation_summary import summarize_relations
from mmxgraph.reporting.html.thumbnails import ThumbnailCache

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Report:
    """Explanations for display and export. It needs no open workspace, and reads only the image files."""

    explanations: Sequence[ExplanationRecord] = field(repr=False)
    graph_context: GraphContext = field(default_factory=GraphContext, repr=False)

    @classmethod
    def from_graph(cls, explanations: Sequence[ExplanationRecord], graph: GraphBackend) -> Self:
        """Create a report that also shows the thumbnails, hubs and leaks in `graph`."""
        return cls(explanations, read_graph_context(graph, explanations))

    def html(self) -> str:
        """Render a self-contained page, whose content security policy permits only the embedded scripts."""
        scripts = [read_cytoscape_script(), *map(read_asset, ("layout.js", "graph.js", "report.js"))]
        digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
        with track_progress("Writing the report"):
            template = _get_environment().get_template("page.html")
            return template.render(
                explanations=self.explanations,
                graph_context=self.graph_context,
                relation_summaries=summarize_relations(self.explanations, self.graph_context),
                thumbnails=ThumbnailCache(self.explanations, self.graph_context.first_images),
                stylesheet=read_asset("report.css"),
                scripts=scripts,
                script_hashes=" ".join(f"'sha256-{digest}'" for digest in digests),
            )

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the report as HTML or CSV, depending on the suffix of `path`, and return the absolute path."""
        output_path = Path(path).absolute()
        suffix = output_path.suffix.lower()
        if suffix not in (".csv", ".html", ".htm") or output_path.is_dir():
            raise InvalidArgumentError(
                f"A report cannot be saved as {path}: the path must be a file that ends in .html or .csv."
            )
        if suffix == ".csv":
            write_explanations_csv(self.explanations, output_path)
        else:
            with atomic_write(output_path) as temporary_path:
                temporary_path.write_text(self.html(), encoding="utf-8")
        return output_path

    def to_frame(self) -> "DataFrame":  # noqa: UP037 (inspect.signature would evaluate the name)
        """Return one row for each prediction and one for each piece of evidence."""
        return build_frame(self.explanations)

    def _repr_html_(self) -> str:
        """Embed the page in a sandboxed iframe, which shares neither styles nor privileges with the notebook."""
        style = "width: 100%; height: 900px; border: 0; resize: vertical"
        page = html.escape(self.html())
        return f'<iframe title="mmxgraph" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(messages=messages, charts=charts, format_caption=format_caption, MODALITIES=MODALITIES)
    environment.filters["format_as"] = format
    return environment
