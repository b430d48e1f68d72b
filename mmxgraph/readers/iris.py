"""Conversion of IRIs to ids and display names."""

import re
from urllib.parse import unquote


def strip_iri_brackets(id_: str) -> str:
    return id_[1:-1] if id_.startswith("<") and id_.endswith(">") and len(id_) > 2 else id_


def get_local_name(iri: str) -> str:
    """Return the last segment of `iri` as words, or `iri` itself if it is not an IRI or ends in a code such as Q42."""
    segment = unquote(re.split("[/#]", iri.rstrip("/#"))[-1])
    return segment.replace("_", " ") if "://" in iri and not re.fullmatch(r"[A-Za-z]?\d*", segment) else iri
