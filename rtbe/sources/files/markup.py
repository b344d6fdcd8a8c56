"""XML, and OpenCV's YAML and JSON, as one kind of tree.

The libraries only report what they meet, and build nothing. So no tag makes an object, and entities and
aliases, which could name another file or multiply this one, are errors.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any
from xml.parsers import expat

import numpy as np

from ..._runtime.types import Floats, Indices
from .content import Content

MAX_DEPTH, MAX_NODES = 32, 4_000_000  # a model has a node for each support vector, and five for each output
ITEM = "_"  # OpenCV's name for a member of a sequence
START = re.compile(r"[<{]|(#.*\n\s*)*%YAML")
TIGHT_COLON = re.compile(r"([{,]\s*[A-Za-z_]\w*):(?=\S)")  # OpenCV writes { type:RBF }, which is not YAML


class Node:
    """An element, a mapping or a sequence. Its own text, or its scalars, are in `text`."""

    __slots__ = ("attributes", "children", "content", "line", "name", "text")

    def __init__(self, content: Content, name: str, line: int, text: str = "") -> None:
        self.content, self.name, self.line, self.text = content, name, line, text
        self.children: list[Node] = []
        self.attributes: dict[str, str] = {}

    def error(self, problem: str) -> ValueError:
        name = "an item" if self.name == ITEM else self.name[:40]
        return self.content.error(f"{name} {problem}", self.line)

    def __contains__(self, name: str) -> bool:
        return any(child.name == name for child in self.children)

    def __getitem__(self, name: str) -> Node:
        found = [child for child in self.children if child.name == name]
        if len(found) != 1:
            raise self.error(f"has {name} twice" if found else f"has no {name}: it is truncated or damaged")
        return found[0]

    def attribute(self, name: str) -> Node:
        return Node(self.content, name, self.line, self.attributes.get(name, ""))

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()

    def word(self) -> str:
        return self.text.strip().strip('"')

    def numbers(self, count: int) -> Floats:
        words = self.text.split()
        if "base64" in self.text[:80] or self.attributes.get("type_id") == "binary":
            raise self.error("is in base64, which rtbe does not read. Save the model again without it")
        if len(words) != count or self.children:
            raise self.error(
                f"should hold {count} numbers, but holds {len(words)}: it is truncated or damaged"
            )
        try:
            values = np.array(list(map(float, words)), float)
        except ValueError as error:
            raise self.error(f"should hold only finite numbers ({str(error)[:90]})") from None
        if not np.isfinite(values).all():
            raise self.error("should hold only finite numbers")
        return values

    def number(self) -> float:
        return float(self.numbers(1)[0])

    def integers(self, count: int, least: int, most: int) -> Indices:
        values = self.numbers(count)
        if ((values != values.round()) | (values < least) | (values > most)).any():
            raise self.error(f"should hold only whole numbers within the limits of {least} and {most}")
        return values.astype(np.intp)

    def count(self, least: int = 0, most: int = 2**31 - 1) -> int:
        return int(self.integers(1, least, most)[0])

    def matrix(self) -> Floats:
        """An opencv-matrix."""
        shape = self["rows"].count(), self["cols"].count()
        return self["data"].numbers(shape[0] * shape[1]).reshape(shape)


class Builder:
    def __init__(self, content: Content) -> None:
        self.top = Node(content, "the file", 1)
        self.open: list[tuple[Node, list[str]]] = [(self.top, [])]
        self.n_nodes = 0

    def start(self, name: str, line: int) -> Node:
        if len(self.open) > MAX_DEPTH:
            raise self.top.content.error(f"it is nested more than {MAX_DEPTH} deep, as no model is", line)
        self.n_nodes += 1
        if self.n_nodes > MAX_NODES:
            raise self.top.content.error(f"it has more than the limit of {MAX_NODES:,} parts", line)
        self.open[-1][0].children.append(node := Node(self.top.content, name, line))
        self.open.append((node, []))
        return node

    def add(self, text: str) -> None:
        self.open[-1][1].append(text)

    def end(self, separator: str) -> None:
        node, parts = self.open.pop()
        node.text = separator.join(parts)


def is_markup(content: Content) -> bool:
    return bool(START.match(content.opening))


def read_markup(content: Content) -> Node:
    builder = Builder(content)
    (_parse_xml if content.opening.startswith("<") else _parse_yaml)(content, builder)
    return builder.top.children[0] if len(builder.top.children) == 1 else builder.top


def _parse_xml(content: Content, builder: Builder) -> None:
    def start(name: str, attributes: dict[str, str]) -> None:
        builder.start(name, parser.CurrentLineNumber + skipped).attributes = attributes

    def refuse(*_: Any) -> None:
        raise content.error("it has a DOCTYPE, as no model has", parser.CurrentLineNumber + skipped)

    whole = content.text
    text = whole.lstrip()
    skipped = whole.count("\n", 0, len(whole) - len(text))
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = refuse  # entities can be declared nowhere else
    parser.StartElementHandler, parser.CharacterDataHandler = start, builder.add
    parser.EndElementHandler = lambda _: builder.end("")
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        problem = f"the XML is truncated or damaged ({expat.ErrorString(error.code)})"
        raise content.error(problem, error.lineno + skipped) from None


def _parse_yaml(content: Content, builder: Builder) -> None:
    import yaml

    # OpenCV's "%YAML:1.0" is not a directive that YAML knows. What it appends to a file has another.
    text = TIGHT_COLON.sub(r"\1: ", re.sub(r"(?m)^[ \t]*%YAML.*", "", content.text))
    in_mapping: list[bool] = [False]
    key: str | None = None
    try:
        for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            is_scalar, line = isinstance(event, yaml.ScalarEvent), event.start_mark.line + 1
            if isinstance(event, yaml.AliasEvent):
                raise content.error("it has a YAML alias, as no model has", line)
            if is_scalar and not in_mapping[-1]:
                builder.add(event.value)
            elif is_scalar and key is None:
                key = event.value
            elif is_scalar:
                builder.start(str(key), line).text = event.value
                builder.open.pop()
                key = None
            elif isinstance(event, yaml.CollectionStartEvent):
                builder.start(ITEM if key is None else key, line)
                in_mapping.append(isinstance(event, yaml.MappingStartEvent))
                key = None
            elif isinstance(event, yaml.CollectionEndEvent):
                builder.end(" ")
                in_mapping.pop()
            if is_scalar and event.tag and event.tag.endswith(":binary"):
                raise content.error("it is in base64, which rtbe does not read. Save it again without", line)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        raise content.error(
            f"the YAML is truncated or damaged ({problem or 'it is not text'})", mark and mark.line + 1
        ) from None
