"""Lists the public Python names and the flags of whichever rtbe is imported.

At a release, `python tests/released/surface.py > tests/released/surface.txt` pins them.
"""

import inspect
import re
from importlib import import_module

PACKAGES = ("rtbe", "rtbe.dataset", "rtbe.evaluation")
MADE_BY_RTBE = ("AdaptedModel", "MaskedModel", "Sweep")  # users never call their constructors
SPECIAL = ("__call__", "__getitem__", "__iter__", "__len__", "__contains__")


def surface():
    """Each name, with its parameters or its choices."""
    import rtbe.cli.commands
    import rtbe.compiled

    found = dict(_describe("rtbe.compiled.RowPredictor", rtbe.compiled.RowPredictor))
    found |= {"rtbe.__version__": []} if rtbe.__version__ else {}
    for package in map(import_module, PACKAGES):
        for name in package.__all__:
            found |= _describe(f"{package.__name__}.{name}", getattr(package, name))
    for name, command in {"": rtbe.cli.commands.rtbe, **rtbe.cli.commands.rtbe.commands}.items():
        found[f"$ rtbe {name}".strip()] = [word for flag in command.params for word in _flag_words(flag)]
    return found


def _describe(path, value):
    yield path, [] if value.__name__ in MADE_BY_RTBE else _parameters(value)
    for owner in value.__mro__ if inspect.isclass(value) else ():
        if not owner.__module__.startswith("rtbe"):
            continue
        for name in (*vars(owner), *vars(owner).get("__annotations__", ()), *_assigned(owner)):
            if not re.fullmatch(r"_.*|set_.*_request", name) or name in SPECIAL:
                yield f"{path}.{name}", _parameters(getattr(value, name, None))


def _assigned(owner):
    try:
        lines = re.findall(r"^ +(self\..*?) = ", inspect.getsource(owner), re.MULTILINE)
    except (OSError, TypeError):  # it is compiled
        return []
    return re.findall(r"self\.(\w+)", " ".join(lines))


def _parameters(value):
    """As in a signature: name or name=default, and a star before those that need their keyword."""
    try:
        signature = inspect.signature(value)
    except (TypeError, ValueError):
        return []
    words = []
    for name, parameter in signature.parameters.items():
        if parameter.kind >= parameter.VAR_POSITIONAL and "*" not in words:
            words.append("*")
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            words.append("*" + name)
        elif name != "self":
            default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
            words.append(name + default.replace(" ", "_"))
    return words


def _flag_words(flag):
    if flag.param_type_name == "argument":
        return [flag.name.upper()]
    values = "" if flag.is_flag else "=" + "," * (flag.nargs - 1) + "..." * flag.multiple
    choices = getattr(flag.type, "choices", [""])
    return [f"{name}{values}{choice}" for name in (*flag.opts, *flag.secondary_opts) for choice in choices]


if __name__ == "__main__":
    for name, words in sorted(surface().items()):
        print(f"{name}:", *words)
