"""The Cypher files that ship with the package."""

import ast
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Any, Literal

from mmxgraph.core.errors import InvalidArgumentError, NotFoundError
from mmxgraph.storage.property_prefix import prefix_query

QueryDirectory = Literal["read", "write", "attach", "schema", "saved"]

PARAMETER_PATTERN = re.compile(r"(?P<literal>'[^']*'|[\d.]+) /\* \$(?P<name>\w+) \*/")


@cache
def load_queries(directory: QueryDirectory) -> dict[str, str]:
    """Return the text of each query in a subdirectory of cypher/, sorted by name."""
    files = sorted(resources.files("mmxgraph.cypher").joinpath(directory).iterdir(), key=lambda file: file.name)
    return {
        file.name.removesuffix(".cypher"): file.read_text(encoding="utf-8")
        for file in files
        if file.name.endswith(".cypher")
    }


@dataclass(frozen=True)
class SavedQuery:
    """A query for users, which runs unmodified in Neo4j Browser.

    Its first line states its purpose. A literal before a comment such as `/* $limit */` is that parameter's default.
    """

    name: str
    cypher: str

    @property
    def purpose(self) -> str:
        return self.cypher.splitlines()[0].removeprefix("// ")

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: ast.literal_eval(literal) for literal, name in PARAMETER_PATTERN.findall(self.cypher)}

    def bind(self, parameters: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
        """Return the Cypher with `$parameters`, and their values, each converted to the type of its default."""
        values = self.defaults
        for name, value in parameters.items():
            if name not in values:
                raise InvalidArgumentError(
                    f"The query '{self.name}' has no parameter '{name}'. It takes: {', '.join(values)}."
                )
            try:
                values[name] = type(values[name])(value)
            except (TypeError, ValueError) as error:
                raise InvalidArgumentError(
                    f"The parameter '{name}' takes a number such as {values[name]}, not {value!r}."
                ) from error
        return PARAMETER_PATTERN.sub(r"$\g<name>", self.cypher), values

    def render(self, parameters: Mapping[str, Any]) -> str:
        """Return the Cypher with `parameters` as literals in place of the defaults, for pasting into Neo4j Browser."""
        _, values = self.bind(parameters)

        def substitute(match: re.Match[str]) -> str:
            name = match["name"]
            return f"{json.dumps(values[name], ensure_ascii=False)} /* ${name} */" if name in parameters else match[0]

        return PARAMETER_PATTERN.sub(substitute, self.cypher)


def get_saved_queries() -> dict[str, SavedQuery]:
    return {name: SavedQuery(name, cypher) for name, cypher in load_queries("saved").items()}


def get_saved_query(name: str, property_prefix: str = "") -> SavedQuery:
    queries = load_queries("saved")
    if name not in queries:
        raise NotFoundError(f"There is no saved query '{name}'. Give Cypher, or one of: {', '.join(queries)}.")
    return SavedQuery(name, prefix_query(queries[name], property_prefix))


def is_query_name(name_or_cypher: str) -> bool:
    """Return whether the text is a single word, which can only be the name of a saved query."""
    return bool(re.fullmatch(r"[\w.-]*", name_or_cypher))
