"""Reading of facts, names, descriptions, types and images from N-Triples and Turtle, without network access."""

import hashlib
import logging
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import rdflib
from rdflib.exceptions import ParserError
from rdflib.plugins.parsers.notation3 import BadSyntax
from rdflib.plugins.parsers.ntriples import NTGraphSink, W3CNTriplesParser, r_wspace, r_wspaces

from mmxgraph.core.errors import DataFormatError
from mmxgraph.core.graph.builder import MAX_CELL_CHARACTERS, GraphBuilder, IndexMap
from mmxgraph.core.graph.triples import SPLITS, Split
from mmxgraph.readers.formats import NON_RDF_SIGNATURES
from mmxgraph.readers.iris import get_local_name
from mmxgraph.readers.layout import Layout
from mmxgraph.readers.text_files import read_text

BASE_IRI = "file:///data/"  # the file's real location would put local paths into ids
TEXT_DATATYPES = (None, rdflib.XSD.string, rdflib.RDF.langString)
LINE_BREAK = re.compile("\r\n?|\n")
RDF_12_SYNTAX = re.compile(r"\{\||<<|^\s*(?:@version|VERSION)\s|@[-\w]+--(?:ltr|rtl)")

# rdflib logs a traceback for each literal that does not match its datatype, but no typed value is used here.
logging.getLogger("rdflib.term").setLevel(logging.ERROR)


class _CallbackSink(rdflib.Graph):
    """Passes each statement to a callback in file order, and stores none."""

    def __init__(self, callback: Callable[[Any, Any, Any], None]) -> None:
        super().__init__()
        self._callback = callback

    def add(self, triple: tuple[Any, Any, Any]) -> _CallbackSink:
        self._callback(*triple)
        return self


class _NTriplesParser(W3CNTriplesParser):
    def eat(self, pattern: re.Pattern[str]) -> re.Match[str]:
        """Make white space between terms optional, as the standard does; rdflib requires it."""
        return super().eat(r_wspace if pattern is r_wspaces else pattern)


class RdfReader:
    """Adds the statements of a layout's RDF files to `builder`."""

    def __init__(self, layout: Layout, builder: GraphBuilder) -> None:
        self._layout = layout
        self._builder = builder
        self._predicates = layout.recipe.predicates
        self._preferred_languages = [layout.language.casefold(), "", "mul", "en"]
        self._literals: dict[str, list[tuple[str, str | None, str]]] = defaultdict(list)  # predicate, language, text
        self._types: dict[str, set[str]] = defaultdict(set)
        self._images: dict[str, list[str]] = defaultdict(list)
        self._property_resources: dict[str, str] = {}  # predicate -> the resource that has its label
        self._skipped_literal_count = 0
        # The state of the current file.
        self._facts: list[tuple[str, str, str]] = []
        self._blank_nodes = IndexMap()
        self._file_text = ""
        self._file_digest = ""  # computed at the first blank node

    def read_files(self) -> None:
        builder = self._builder
        for split, files in self._layout.fact_files.items():
            if split != "train":
                builder.has_splits = True
            for file in files:
                self._read_file(self._layout.mark_read(file), split)
        for id_, index in builder.entities.items():
            builder.names[index] = self._get_name(id_)
            builder.descriptions[index] = self._get_description(id_)[:MAX_CELL_CHARACTERS]
            builder.types[index] = set(map(get_local_name, self._types.get(id_, ())))
            builder.images[index] = sorted(self._images.get(id_, ()))
        builder.relation_names |= {id_: self._get_relation_name(id_) for id_ in builder.relations}
        if self._skipped_literal_count:
            builder.warnings.append(
                f"Skipped literals that are not text, such as numbers and dates: {self._skipped_literal_count:,}."
            )

    def _read_file(self, file: Path, split: Split) -> None:
        self._facts.clear()
        self._blank_nodes.clear()
        self._file_text = read_text(file, NON_RDF_SIGNATURES)
        self._file_digest = ""
        parse = _parse_turtle if ".ttl" in map(str.lower, file.suffixes) else _parse_n_triples
        parse(file, self._file_text, _CallbackSink(self._add_statement))
        if self._facts:
            builder = self._builder
            heads, relations, tails = zip(*self._facts, strict=True)
            columns = [
                builder.entities.encode(heads),
                builder.relations.encode(relations),
                builder.entities.encode(tails),
            ]
            builder.add_facts([*columns, SPLITS.index(split)], file=file)

    def _add_statement(self, subject: Any, predicate: Any, object_: Any) -> None:
        predicates = self._predicates
        head = self._get_id(subject)
        relation = self._get_id(predicate)
        if relation in predicates.images:
            self._images[head].append(unquote(self._get_id(object_)))
        elif isinstance(object_, rdflib.Literal):
            if object_.datatype in TEXT_DATATYPES or relation in predicates.names + predicates.descriptions:
                self._literals[head].append((relation, object_.language, str(object_).strip()))
            else:
                self._skipped_literal_count += 1
        elif relation in predicates.types:
            self._types[head].add(self._get_id(object_))
        elif relation in predicates.property_links:
            self._property_resources[self._get_id(object_)] = head
        elif relation not in predicates.ignored:
            self._facts.append((head, relation, self._get_id(object_)))

    def _get_id(self, term: Any) -> str:
        if isinstance(term, rdflib.BNode):  # its scope is one file, also across separate loads
            self._file_digest = self._file_digest or _compute_text_digest(self._file_text)
            return f"_:b{self._blank_nodes[term]}-{self._file_digest}"
        return str(term).removeprefix(BASE_IRI) or BASE_IRI

    def _get_relation_name(self, id_: str) -> str:
        labels = self._select_texts(self._property_resources.get(id_, id_), self._predicates.names)
        return labels[0] if labels else self._get_name(id_)

    def _get_name(self, id_: str) -> str:
        labels = self._select_texts(id_, self._predicates.names)
        return labels[0] if labels else get_local_name(id_)

    def _get_description(self, id_: str) -> str:
        """Return the text of a description predicate, or else a sentence for each other predicate with text."""
        if texts := self._select_texts(id_, self._predicates.descriptions):
            return texts[0]
        predicates = {predicate for predicate, _, _ in self._literals.get(id_, ())} - set(self._predicates.names)
        return " ".join(
            f"{get_local_name(predicate)}: {'; '.join(self._select_texts(id_, [predicate]))}".rstrip(".") + "."
            for predicate in sorted(predicates)
        )

    def _select_texts(self, id_: str, predicates: list[str]) -> list[str]:
        """Return the sorted texts in the most preferred language, and within it, of the first of `predicates`."""
        languages = self._preferred_languages
        texts_by_priority = defaultdict(set)
        for predicate, language, text in self._literals.get(id_, ()):
            if predicate in predicates and text:
                tag = (language or "").casefold()
                matching_ranks = (languages.index(code) for code in (tag, tag.partition("-")[0]) if code in languages)
                language_rank = min(matching_ranks, default=len(languages))
                texts_by_priority[language_rank, predicates.index(predicate), tag].add(text)
        return sorted(texts_by_priority[min(texts_by_priority)]) if texts_by_priority else []


def _compute_text_digest(text: str) -> str:
    """Return a short digest that is independent of line endings, indentation and empty lines."""
    lines = filter(None, map(str.strip, LINE_BREAK.split(text)))
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12]


def _parse_turtle(file: Path, text: str, sink: _CallbackSink) -> None:
    try:
        sink.parse(data=text, format="turtle", publicID=BASE_IRI)
    except BadSyntax as error:
        line = error.lines + 1
        _reject_rdf_12(file, line, "".join(LINE_BREAK.split(text)[line - 1 : line]))
        raise DataFormatError(f"{file}, line {line}: this is not Turtle ({error._why}).") from error
    except (AssertionError, LookupError, ValueError, RecursionError) as error:
        raise DataFormatError(f"{file} is not valid Turtle. Check for truncation and unclosed quotes.") from error


def _parse_n_triples(file: Path, text: str, sink: _CallbackSink) -> None:
    parser = _NTriplesParser(NTGraphSink(sink))
    for line, statement in enumerate(LINE_BREAK.split(text), 1):
        parser.line = statement
        try:
            parser.parseline()
        except (ParserError, ValueError) as error:
            _reject_rdf_12(file, line, statement)
            raise DataFormatError(
                f"{file}, line {line}: this is not N-Triples, as in <subject> <predicate> <object> ."
            ) from error


def _reject_rdf_12(file: Path, line: int, statement: str) -> None:
    if RDF_12_SYNTAX.search(statement):
        raise DataFormatError(
            f"{file}, line {line}: this is RDF 1.2 or RDF-star, which is not supported. Save it as RDF 1.1."
        )
