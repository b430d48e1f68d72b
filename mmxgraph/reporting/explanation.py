"""The public explanation class, which adds the exports to the stored record."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from mmxgraph.core.types.explanation import ExplanationRecord
from mmxgraph.reporting.exports import build_frame, build_pyg_explanation, write_explanations_csv

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Explanation(ExplanationRecord):
    """The evidence for one prediction. In Jupyter, it is displayed as a report."""

    @classmethod
    def from_record(cls, record: ExplanationRecord) -> Self:
        return cls(**vars(record))

    def to_frame(self) -> "DataFrame":  # noqa: UP037 (inspect.signature would evaluate the name)
        """Return one row for the prediction and one for each piece of evidence."""
        return build_frame([self])

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write the rows of `to_frame`, escaping text that a spreadsheet would evaluate as a formula."""
        write_explanations_csv([self], Path(path))

    def to_pyg(self) -> Any:
        """Return the facts and paths as a `torch_geometric.explain.Explanation`."""
        return build_pyg_explanation(self)

    def _repr_html_(self) -> str:
        from mmxgraph.reporting.html.report import Report  # imports Jinja, NumPy and Pillow

        return Report([self])._repr_html_()
