"""Streaming the products of an XML feed, with their line numbers. No DTD is loaded and no entity is defined."""

import html
from collections.abc import Iterator, Set
from functools import partial
from typing import NamedTuple
from xml.parsers import expat

from indexing.feeds.columns import MAX_COLUMNS
from indexing.feeds.content import CHUNK_BYTES, MAX_ROW_BYTES, Content, row_too_large
from indexing.feeds.entries import Cell, FeedCutOffError, parts
from recsys_plugin.errors import FeedError, TooLargeError

MAX_DEPTH = 100

type Child = tuple[str, dict[str, str], str]
"""A name ("NAMESPACE NAME", or just the name), attributes and text."""

_MAY_HOLD_HTML = frozenset({"description", "summary", "content", "title"})


class Element(NamedTuple):
    line: int
    name: str  # without its namespace, in lower case
    attributes: dict[str, str]
    text: str  # only of an element without children
    children: list[Child]  # direct ones only: `shipping` holds a `price` of its own


def add_cell(cells: dict[str, Cell], name: str, text: str) -> None:
    """Add a value, beside those that repeated elements have given."""
    cells[name] = (*parts(cells[name]), text) if name in cells else text


def root_name(content: Content) -> str:
    """The outermost element's name."""
    parser = _Parser(frozenset())
    try:
        for _ in parser.feed(content):
            if parser.root:
                break
    except FeedError:
        if not parser.root:  # a later fault is reported after the products before it
            raise
    return parser.root


def elements(content: Content, names: Set[str]) -> Iterator[Element]:
    """Each element with one of these names."""
    for finished in _Parser(names).feed(content):
        yield from finished


def _local(name: str) -> str:
    return name.rpartition(" ")[2].lower()


class _Parser:
    """Expat's callbacks, in two sets: outside and inside a wanted element."""

    def __init__(self, names: Set[str]) -> None:
        self.root = ""
        self._names = names
        self._finished: list[Element] = []
        self._element = Element(0, "", {}, "", [])
        self._outer_depth = self._depth = self._skipped_lines = 0
        self._texts: list[str] = []
        self._attributes: dict[str, str] | None = None  # the current child's; None once it has children of its own
        self._expat = expat.ParserCreate(namespace_separator=" ")
        self._expat.buffer_text = True
        self._expat.UseForeignDTD(True)  # so that HTML's entities, such as &nbsp;, are handed over and not fatal
        self._expat.SkippedEntityHandler = lambda name, _: self._texts.append(html.unescape(f"&{name};"))
        self._expat.StartDoctypeDeclHandler = self._check_doctype
        self._listen_outside()

    def feed(self, content: Content) -> Iterator[list[Element]]:
        """The elements that each chunk completes."""
        unfinished_bytes = 0
        for chunk in self._chunks(content):
            try:
                self._expat.Parse(chunk, not chunk)
            except (expat.ExpatError, ValueError, LookupError) as error:
                yield self._finished
                raise self._explain(error, at_end=not chunk) from error
            unfinished_bytes = 0 if self._finished else unfinished_bytes + len(chunk)
            if unfinished_bytes > MAX_ROW_BYTES:
                raise row_too_large(self._element.line if self._depth else self._line())
            finished, self._finished = self._finished, []
            yield finished

    def _chunks(self, content: Content) -> Iterator[bytes | str]:
        """Bytes, which expat decodes as they declare, or text when the user named the encoding."""
        try:
            if content.encoding:
                text = content.text()
                start = text.read(CHUNK_BYTES)
                rest: Iterator[bytes | str] = iter(partial(text.read, CHUNK_BYTES), "")
            else:
                binary = content.binary()
                start = binary.read1(CHUNK_BYTES).decode("latin-1")
                rest = iter(partial(binary.read1, CHUNK_BYTES), b"")
            # Templates print blank lines before the declaration, where XML allows none.
            blank = start[: max(0, start.find("<"))]
            self._skipped_lines = blank.count("\n")
            yield start[len(blank) :] if content.encoding else start[len(blank) :].encode("latin-1")
            yield from rest
        except UnicodeError as error:
            raise content.undecodable(error, self._line()) from error
        yield b""

    def _explain(self, error: Exception, *, at_end: bool) -> FeedError:
        if not isinstance(error, expat.ExpatError):
            return FeedError(f"The encoding that the XML declares cannot be read ({error}). Name it with --encoding.")
        if at_end and (self._outer_depth or not self.root):
            return FeedCutOffError(f"its XML stops on line {self._line()}, with elements still open")
        return FeedError(
            f"Line {self._line()}, column {error.offset + 1} is not valid XML: {expat.ErrorString(error.code)}. "
            "Write & as &amp; and < as &lt;. If the file is not in the encoding that it declares, use --encoding."
        )

    def _line(self) -> int:
        return self._expat.CurrentLineNumber + self._skipped_lines

    def _check_doctype(self, _name: str, _system: str | None, _public: str | None, has_definitions: int) -> None:
        if has_definitions:
            raise FeedError("The feed's DOCTYPE defines entities, which can expand without end. Remove the DOCTYPE.")

    def _too_deep(self) -> TooLargeError:
        return TooLargeError(f"Line {self._line()} nests elements over {MAX_DEPTH} deep. Check that this is a feed.")

    def _listen_outside(self) -> None:
        self._expat.StartElementHandler = self._start_outside
        self._expat.EndElementHandler = self._end_outside
        self._expat.CharacterDataHandler = None

    def _start_outside(self, name: str, attributes: dict[str, str]) -> None:
        name = _local(name)
        self.root = self.root or name
        if name in self._names:
            self._element = Element(self._line(), name, attributes, "", [])
            self._depth = 1
            self._texts.clear()
            self._expat.StartElementHandler = self._start_inside
            self._expat.EndElementHandler = self._end_inside
            self._expat.CharacterDataHandler = self._texts.append
        else:
            self._outer_depth += 1
            if self._outer_depth > MAX_DEPTH:
                raise self._too_deep()

    def _end_outside(self, _name: str) -> None:
        self._outer_depth -= 1

    def _start_inside(self, _name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth == 2:
            self._attributes = attributes
            self._texts.clear()
        elif self._depth > MAX_DEPTH:
            raise self._too_deep()
        else:
            self._attributes = None
            self._texts.append(" ")

    def _end_inside(self, name: str) -> None:
        self._depth -= 1
        if self._depth == 1:
            if self._attributes is not None:
                self._element.children.append((name, self._attributes, "".join(self._texts)))
            elif _local(name) in _MAY_HOLD_HTML:
                self._element.children.append((name, {}, " ".join("".join(self._texts).split())))
        elif self._depth == 0:
            element = self._element
            if len(element.children) > MAX_COLUMNS:
                raise TooLargeError(f"The product on line {element.line} has over {MAX_COLUMNS} elements.")
            self._finished.append(element if element.children else element._replace(text="".join(self._texts)))
            self._listen_outside()
