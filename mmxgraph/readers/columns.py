"""Matching of a table's column names to roles. The endpoints are the head and the tail."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from mmxgraph.core.graph.column_aliases import COLUMN_ALIASES, match_column, normalize_name

ENDPOINT_ROLES = ("head", "tail")
SHORT_HEADERS = [{"h": "head", "r": "relation", "t": "tail"}, {"s": "head", "p": "relation", "o": "tail"}]
ENDPOINT_PREFIXES = [
    ("head", "tail"),
    ("subject", "object"),
    ("subj", "obj"),
    ("source", "target"),
    ("source", "destination"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("entity1", "entity2"),
    ("node1", "node2"),
    ("e1", "e2"),
    ("from", "to"),
    ("start", "end"),
]
# Each list is in order of preference. The fallback suffixes apply only if the primary ones give no pair.
PRIMARY_SUFFIXES = ["", "id", "entity"]
FALLBACK_SUFFIXES = ["node", "nodeid", "entityid", "uri", "iri", "curie", "name", "label"]
ENDPOINT_NAMES = {
    prefix + suffix for prefix in chain(*ENDPOINT_PREFIXES) for suffix in PRIMARY_SUFFIXES + FALLBACK_SUFFIXES
}
# These names also denote provenance and time ranges, so they are endpoints only beside their counterpart.
AMBIGUOUS_ENDPOINT_NAMES = {"source", "sourceid", "src", "from", "to", "start", "end"}
GENERIC_RELATION_NAMES = ("type", "label")
RARE_RELATION_NAMES = [
    *("property", "propertyid", "predicateid", "pred", "interaction", "verb", "reltype", "edgelabel"),
    *("relationshiptype", "relationname", "relationlabel", "predicatename", "predicatelabel"),
]
# Unlike `type` or `label`, these words are never the id of a relation, so they indicate a header.
HEADER_WORDS = {"relation", "predicate", "relationship", "relationid", "relationtype", "relationshiptype", "edgetype"}
IS_DIRECTED = {"directed": True, "undirected": False}

NUMBER = re.compile(r"[-+]?\d[-+\d.,:/ TZ]*")
DATE = re.compile(
    r"[12]\d{3}(?:[-/.]?[\d#]{1,2}){0,2}(?:[T ]\d.*)?|(?:\d\d?[-/.]){1,2}\d{2,4}(?: \d.*)?"
    r"|(?:\d\d?[- ])?(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-., \d]+"
)
NUMBER_OR_DATE = re.compile(f"{NUMBER.pattern}|{DATE.pattern}")
BOOLEAN = re.compile(r"[-+]?[01](?:\.0)?|true|false|yes|no", re.IGNORECASE)
NAME_COLUMNS_HINT = "Name the columns, as in --columns head=NAME,relation=NAME,tail=NAME."

Rows = Sequence[Sequence[str]]
RoleIndices = dict[str, list[int]]  # role -> column indices; in each row, the first non-empty cell is used


@dataclass(frozen=True)
class ColumnSpec:
    """The roles to find in a table.

    Attributes:
        order: The role or name of each column in a file without a header. If it is empty, a header is required.
        header_names: Role to explicit column names, in order of preference.
        is_order_explicit: Whether `order` overrides a header.
        allows_extra_column: Whether a file without a header may have one more column than `order`.
        allows_row_count: Whether a first row with a single number is the row count.
    """

    required: Sequence[str]
    optional: Sequence[str] = ()
    order: Sequence[str] = ()
    header_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    is_order_explicit: bool = False
    allows_extra_column: bool = False
    allows_row_count: bool = False

    @property
    def has_facts(self) -> bool:
        return "head" in self.required


class RoleMatch(NamedTuple):
    roles: RoleIndices  # may lack required roles
    ambiguity: str = ""  # why a role cannot be assigned, with the candidate columns


class _EndpointPair(NamedTuple):
    head: int
    tail: int


class _AmbiguityError(Exception):
    """Several columns fit one role."""


def match_roles(names: Sequence[str], spec: ColumnSpec, sample: Rows) -> RoleMatch:
    """Assign roles as if `names` were the header. `sample` contains rows below it."""
    for short_header in SHORT_HEADERS:
        roles = [short_header.get(normalize_name(name), "") for name in names]
        if sorted(roles) == sorted(spec.required) and not spec.header_names:
            return RoleMatch({role: [index] for index, role in enumerate(roles)})
    matcher = _RoleMatcher(names, sample)
    for role, explicit_names in spec.header_names.items():
        for name in explicit_names:
            matcher.assign_by_alias(role, [name])
    try:
        if spec.has_facts and matcher.roles.keys() >= spec.header_names.keys() & ENDPOINT_ROLES:
            matcher.assign_endpoints()
        for role in (*spec.required, *spec.optional):
            if role in spec.header_names or role in ENDPOINT_ROLES:
                continue
            if role == "relation":
                matcher.assign_relation(is_required=role in spec.required)
            else:
                matcher.assign_by_alias(role, matcher.get_aliases(role))
    except _AmbiguityError as error:
        return RoleMatch(matcher.roles, str(error))
    return RoleMatch(matcher.roles)


def resembles_header(names: Sequence[str], match: RoleMatch, sample: Rows) -> bool:
    """Return whether a row that lacks some required roles is a header nevertheless, and not a fact."""
    cells = {cell for row in sample if row != names for cell in row}
    if not cells or {_strip_digits(name) for name in names} & {_strip_digits(cell) for cell in cells}:
        return False
    return (
        {"head", "tail"} <= match.roles.keys()
        or any(normalize_name(name) in HEADER_WORDS for name in names)
        or all(name.startswith("?") for name in names)
        or all(map(str.isdecimal, cells))
    )


def resembles_fact(names: Sequence[str], match: RoleMatch, sample: Rows) -> bool:
    """Return whether a row such as `node1 edge node2` is one of many similar facts, although it matches all roles."""
    if not {"head", "relation"} <= match.roles.keys():
        return False
    head_index = match.roles["head"][0]
    relation_index = match.roles["relation"][0]
    head_name = names[head_index]
    return head_name[-1].isdecimal() and any(
        row[relation_index] == names[relation_index] and _strip_digits(row[head_index]) == _strip_digits(head_name)
        for row in sample
        if len(row) == len(names) and row != names
    )


def _strip_digits(cell: str) -> str:
    return cell.rstrip("0123456789")


class _RoleMatcher:
    def __init__(self, names: Sequence[str], sample: Rows) -> None:
        self.roles: RoleIndices = {}
        self._names = names
        self._sample = [row for row in sample if row != names]
        self._unassigned_names = list(names)  # "" for an assigned column
        self._indices_by_name: dict[str, list[int]] = {}  # by normalized name
        for index, name in enumerate(names):
            self._indices_by_name.setdefault(normalize_name(name), []).append(index)

    def assign_by_alias(self, role: str, aliases: Sequence[str]) -> None:
        if name := match_column(aliases, self._unassigned_names):
            self._assign(role, self._unassigned_names.index(name))

    def get_aliases(self, role: str) -> list[str]:
        endpoint, _, attribute = role.partition("_")
        # If the head is `subject`, its name is `subject_name`, and not `source_name`.
        if attribute and endpoint in self.roles:
            return [role, self._get_base_name(self.roles[endpoint][0]) + attribute]
        return COLUMN_ALIASES.get(role, [role])

    def assign_endpoints(self) -> None:
        """Assign head and tail together, as the only pair of columns with corresponding names."""
        if {"head", "tail"} <= self.roles.keys() or ENDPOINT_NAMES.isdisjoint(self._indices_by_name):
            return
        pairs = self._find_pairs(PRIMARY_SUFFIXES) or self._find_mixed_pairs() or self._find_pairs(FALLBACK_SUFFIXES)
        if len(pairs) == 1 and self._has_ambiguous_name(pairs[0].head) and self.roles.keys().isdisjoint(ENDPOINT_ROLES):
            pairs = self._find_alternative_pairs(pairs[0]) + pairs
        for range_pair in [pair for pair in reversed(pairs) if self._is_range(pair)]:
            if len(pairs) > 1:
                pairs.remove(range_pair)
        if len(pairs) > 1:
            candidates = " or ".join(self._join_names(pair, " and ") for pair in pairs)
            raise _AmbiguityError(f"head and tail could be the columns {candidates}.")
        if pairs:
            self._check_pair(pairs[0])
            for role, index in zip(ENDPOINT_ROLES, pairs[0], strict=True):
                if role not in self.roles:
                    self._assign(role, index)

    def assign_relation(self, *, is_required: bool) -> None:
        indices = self._find_unassigned(COLUMN_ALIASES["relation"])
        cells = self._get_sample_cells(indices[0]) if indices else []
        # In Gephi's format, `Type` is the direction, and `Label` may be empty in every row.
        if cells and all(cell.casefold() in IS_DIRECTED for cell in cells):
            self._assign("direction", indices[0])
            indices = [index for index in indices[1:] if self._get_sample_cells(index)]
        rare_indices = self._find_unassigned(RARE_RELATION_NAMES) if is_required else []
        normalized_names = [normalize_name(self._names[index]) for index in indices]
        if rare_indices and all(name in GENERIC_RELATION_NAMES for name in normalized_names):
            indices = rare_indices[:1] + [index for index in indices if not self._mostly_matches(BOOLEAN, [index])]
        else:
            indices = self._find_unassigned(normalized_names[:1])
        if len(indices) > 1 and {"head", "tail"} <= self.roles.keys():
            raise _AmbiguityError(f"the relation could be the column {self._join_names(indices, ' or ')}.")
        if indices:
            self._assign("relation", indices[0])

    def _assign(self, role: str, index: int) -> None:
        self.roles.setdefault(role, []).append(index)
        self._unassigned_names[index] = ""

    def _find_unassigned(self, aliases: Sequence[str]) -> list[int]:
        indices = (index for alias in aliases for index in self._indices_by_name.get(alias, ()))
        return [index for index in indices if self._unassigned_names[index]]

    def _find_endpoint_columns(self, role: str, alias: str) -> list[int]:
        """Return the columns named `alias`. If the user named the column of `role`, only that one qualifies."""
        if role in self.roles:
            index = self.roles[role][0]
            return [index] if normalize_name(self._names[index]) == alias else []
        return self._find_unassigned([alias])

    def _find_pairs(self, suffixes: Sequence[str]) -> list[_EndpointPair]:
        """Return, for each pair of prefixes, the columns with the best suffixes. Equal suffixes are preferred."""
        suffix_pairs = [(suffix, suffix) for suffix in suffixes]
        suffix_pairs += [(first, second) for first in suffixes for second in suffixes if first != second]
        pairs = []
        for head_prefix, tail_prefix in ENDPOINT_PREFIXES:
            if not any(head_prefix + suffix in self._indices_by_name for suffix in suffixes):
                continue
            for head_suffix, tail_suffix in suffix_pairs:
                heads = self._find_endpoint_columns("head", head_prefix + head_suffix)
                tails = self._find_endpoint_columns("tail", tail_prefix + tail_suffix)
                if heads and tails:
                    pairs += [_EndpointPair(head, tail) for head in heads[:2] for tail in tails[:2]]
                    break
        return pairs

    def _find_mixed_pairs(self) -> list[_EndpointPair]:
        """Return pairs such as `subject` and `target`, or an explicitly named endpoint and an alias of the other."""

        def find_candidates(role: str, prefixes: Sequence[str]) -> list[int]:
            aliases = list(dict.fromkeys(prefix + suffix for prefix in prefixes for suffix in PRIMARY_SUFFIXES))
            indices = self.roles.get(role, [])[:1] or self._find_unassigned(aliases)
            return [index for index in indices if not self._has_ambiguous_name(index)] or indices

        head_prefixes, tail_prefixes = zip(*ENDPOINT_PREFIXES, strict=True)
        heads = find_candidates("head", head_prefixes)
        tails = find_candidates("tail", tail_prefixes)
        return [_EndpointPair(head, tail) for head in heads[:3] for tail in tails[:3]]

    def _find_alternative_pairs(self, pair: _EndpointPair) -> list[_EndpointPair]:
        """Return the pairs that could be the endpoints instead of `pair`, whose head has an ambiguous name."""
        head_name = self._get_base_name(pair.head)
        # `source_name` and `head_name` describe the head in `source`, but `subject_name` is a different head.
        alternatives = [
            alternative
            for alternative in self._find_pairs(FALLBACK_SUFFIXES)
            if not normalize_name(self._names[alternative.head]).startswith(("head", head_name))
        ]
        if head_name == "source":
            heads = self._find_unassigned(["head", "headid", "subject", "subjectid"])
            alternatives += [_EndpointPair(head, pair.tail) for head in heads]
        return alternatives

    def _check_pair(self, pair: _EndpointPair) -> None:
        """Reject a pair that may be provenance or a time range, if other columns could be the endpoints."""
        relation_indices = self._find_unassigned([*COLUMN_ALIASES["relation"], *RARE_RELATION_NAMES])
        used_indices = {*pair, *relation_indices[:1]}
        other_indices = [
            index for index, name in enumerate(self._unassigned_names) if name and index not in used_indices
        ]
        candidates = [index for index in other_indices if not self._mostly_matches(NUMBER, [index])]
        pair_names = self._join_names(pair, " and ")
        if self._is_range(pair):
            if not candidates and self._mostly_matches(DATE, pair):
                candidates = other_indices
            if len(candidates) < 2:
                return
        else:
            is_corresponding = pair in self._find_pairs(PRIMARY_SUFFIXES) + self._find_pairs(FALLBACK_SUFFIXES)
            if is_corresponding or not any(map(self._has_ambiguous_name, pair)):
                return
            if not candidates and pair.head > pair.tail:
                raise _AmbiguityError(f"the columns {pair_names} are not a pair of head and tail.")
        if candidates:
            raise _AmbiguityError(
                f"head and tail could be the columns {pair_names}, or among {self._join_names(candidates[:20], ', ')}."
            )

    def _has_ambiguous_name(self, index: int) -> bool:
        return normalize_name(self._unassigned_names[index]) in AMBIGUOUS_ENDPOINT_NAMES

    def _is_range(self, pair: _EndpointPair) -> bool:
        """Return whether the columns look like the bounds of a time range or a numeric range."""
        pattern = {"start": NUMBER_OR_DATE, "from": DATE}.get(normalize_name(self._unassigned_names[pair.head]))
        return pattern is not None and self._mostly_matches(pattern, pair)

    def _mostly_matches(self, pattern: re.Pattern[str], indices: Sequence[int]) -> bool:
        cells = [cell for index in indices for cell in self._get_sample_cells(index)]
        return 2 * sum(1 for cell in cells if pattern.fullmatch(cell)) >= len(cells)

    def _get_sample_cells(self, index: int) -> list[str]:
        """Return the non-empty cells of a column in the sample."""
        return [row[index] for row in self._sample if index < len(row) and row[index]]

    def _get_base_name(self, index: int) -> str:
        return normalize_name(self._names[index]).removesuffix("id")

    def _join_names(self, indices: Sequence[int], separator: str) -> str:
        return separator.join(self._names[index] for index in indices)
