"""Change one field of an ONNX file, and keep it a valid protocol buffer."""

import math

import onnx
from google.protobuf.message import DecodeError

import rtbe.sources.files.onnx  # noqa: F401  (it registers the steps)
from rtbe.sources.files.onnx_walk import STEPS

INTEGERS = (-1, 0, 1, 2, 3, 6, 7, 8, 11, 1000, 30_000, 1_000_000, 2**31 - 1)
FLOATS = (0, 1, -1, 0.5, 1e-40, 1e9, 3e38, math.inf, math.nan)
WORDS = (*STEPS, "", "LINEAR", "POLY", "SOFTMAX", "LOGISTIC", "one_class", "targets", "axis", "value", "min")


def fields(message):
    for field, value in message.ListFields():
        yield message, field
        if field.message_type:
            for inner in value if field.is_repeated else [value]:
                yield from fields(inner)


def mutated(data, rng):
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError:
        return data
    if not (found := list(fields(model.graph))):
        return data
    message, field = rng.choice(found)
    names = [name for node in model.graph.node for name in node.output if isinstance(name, str)]
    words = names if names and field.name in ("input", "output", "name") and rng.random() < 0.8 else WORDS
    new = {
        field.TYPE_FLOAT: rng.choice(FLOATS),
        field.TYPE_INT64: rng.choice(INTEGERS),
        field.TYPE_INT32: rng.choice(INTEGERS),
        field.TYPE_STRING: rng.choice(words),
        field.TYPE_BYTES: rng.choice(WORDS).encode(),
    }.get(field.type)
    if field.is_repeated:
        items = getattr(message, field.name)
        position, action = rng.randrange(len(items)), rng.random()
        if action < 0.2:
            del items[position]
        elif action < 0.4 or new is None:
            items.insert(position, rng.choice(items) if new is None else new)
        else:
            items[position] = new
    elif new is None:
        message.ClearField(field.name)
    else:
        setattr(message, field.name, new)
    return model.SerializeToString()
