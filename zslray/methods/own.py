"""A user's own method: its name, its source, and a digest of that."""

import ast
import hashlib
import inspect
import linecache
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from pydantic import BaseModel

from zslray.errors import InputError
from zslray.methods.registry import METHODS, find_method
from zslray.methods.trainer import Trainer

Method = str | type[Trainer[Any]]

DEFINED: dict[str, type[Trainer[Any]]] = {}
"""The classes of scripts, notebooks and functions that were given as methods."""
LIBRARIES = {"zslray", "torch", "pydantic", *sys.stdlib_module_names} - {"__main__"}
IMPORT = re.compile(r"(?m)^ *(?:from|import) .*")
PLAIN = (bool, int, float, str, bytes, type(None))


def method_name(method: Method) -> str:
    """The name under which `find_method` finds a method, here and after `define` elsewhere."""
    if isinstance(method, str):
        return method_name(find_method(method)) if method.startswith("__main__:") else method
    if not (isinstance(method, type) and issubclass(method, Trainer)):
        raise InputError(f"A method is a name or a subclass of zslray.Trainer, not {method!r}.")
    name = f"{method.__module__}:{method.__qualname__}"
    with suppress(InputError):
        if method.__module__ != "__main__" and find_method(name) is method:
            return next((short for short, full in METHODS.items() if full == name), name)
    define({(name := f"__main__:{method.__name__}"): method})
    return name


def define(methods: Mapping[str, type[Trainer[Any]]]) -> None:
    """Make classes that nothing can import known in this process."""
    DEFINED.update(methods)
    for name, method in methods.items():
        setattr(sys.modules["__main__"], name.partition(":")[2], method)


def source_digest(method: type[Trainer[Any]]) -> str | None:
    """Changes with a user's code, but not with its comments or layout. None for a built-in method.

    Of a module it covers the whole file, and those beside it that it imports. A script
    or a notebook also holds the calls that train, so there it covers only what the classes use.
    """
    if not (own := _own_classes(method)):
        return None
    files = {path for base in own for path in _files(base)}
    texts = sorted(_normalised(path.read_bytes()) for path in files)
    seen: dict[int, Any] = {}
    texts += [part for base in own if not any(_files(base)) for part in _parts(base, seen)]
    # Stored runs hold this digest, so its form is fixed: indirect imports are a second part.
    further = sorted(_normalised(path.read_bytes()) for path in _imported(files) - files)
    parts = [texts, further] if further else [texts]
    return "+".join(hashlib.sha256(repr(part).encode()).hexdigest()[:12] for part in parts)


def source_files(method: type[Trainer[Any]]) -> dict[str, Path]:
    """Where the code that the digest covers is, by the files' paths from the import path's root.

    A notebook's cell is no file, and only `linecache` has its text.
    """
    found: dict[str, Path] = {}
    for base in _own_classes(method):
        package = getattr(sys.modules.get(base.__module__), "__package__", None) or ""
        files, seen = _imported(_files(base)), dict[int, Any]()
        if not files:
            list(_parts(base, seen))
            functions = (each for each in seen.values() if isinstance(each, FunctionType))
            package, files = "", {Path(each.__code__.co_filename) for each in functions}
        found |= {Path(*package.split("."), path.name).as_posix(): path for path in sorted(files)}
    return found


def source_text(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else "".join(linecache.getlines(str(path))).encode()


def _own_classes(method: type[Trainer[Any]]) -> list[type]:
    roots = (method, method.config_type, method.model_type)
    return [base for root in roots for base in root.__mro__ if _is_users(base)]


def _imported(files: Iterable[Path]) -> set[Path]:
    """These files, and those beside them that their import statements lead to."""
    waiting, met = list(files), set[Path]()
    while waiting:
        if (path := waiting.pop()) not in met and path.is_file():
            met.add(path)
            lines = " ".join(IMPORT.findall(_normalised(path.read_bytes())))
            waiting += [path.with_name(f"{name}.py") for name in re.findall(r"\w+", lines)]
    return met


def _is_users(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "builtins")).partition(".")[0] not in LIBRARIES


def _files(base: type) -> Iterator[Path]:
    file = getattr(module := sys.modules.get(base.__module__), "__file__", None)
    if base.__module__ == "__main__" or "<locals>" in base.__qualname__ or not file:
        return
    used = (inspect.getmodule(value) for value in vars(module).values() if _is_code(value))
    paths = {
        Path(found) for other in (module, *used) if (found := getattr(other, "__file__", None))
    }
    yield from (
        p for p in paths if p.parent == Path(file).parent and p.suffix == ".py" and p.exists()
    )


def _is_code(value: object) -> bool:
    return isinstance(value, type | FunctionType | ModuleType)


@lru_cache(64)
def _normalised(source: bytes) -> str:
    # A file may be half edited while its earlier version is still loaded.
    with suppress(SyntaxError):
        return ast.unparse(ast.parse(source))
    return repr(source)


def _parts(thing: Any, seen: dict[int, Any]) -> Iterator[str]:
    """What decides a loaded object's behaviour, as text. Arrays and other state are left out."""
    thing = getattr(thing, "fget", None) or getattr(thing, "__func__", thing)
    if isinstance(thing, PLAIN):
        yield repr(thing)
    elif id(thing) in seen:
        return
    elif isinstance(thing, CodeType):
        yield repr((thing.co_code, thing.co_names))
        yield from _parts(thing.co_consts, seen)
    elif isinstance(thing, set | frozenset):
        yield repr(sorted(part for item in thing for part in _parts(item, seen)))
    elif isinstance(thing, tuple | list | dict):
        for item in list(thing.items() if isinstance(thing, dict) else thing):
            yield from _parts(item, seen)
    elif isinstance(thing, FunctionType) and _is_users(thing := inspect.unwrap(thing)):
        seen[id(thing)] = thing
        names = (name for name in _names(thing.__code__) if name in thing.__globals__)
        used = [thing.__globals__[name] for name in names]
        used += [cell.cell_contents for cell in thing.__closure__ or ()]
        # A list or a dictionary outside the class may be a log that training adds to.
        fixed = [value for value in used if not isinstance(value, list | dict | set)]
        yield from _parts((thing.__code__, thing.__defaults__, thing.__kwdefaults__, fixed), seen)
    elif isinstance(thing, type) and _is_users(thing):
        seen[id(thing)] = thing
        members = vars(thing).items()
        yield from _parts([(k, v) for k, v in members if _is_written(k, v, thing)], seen)


def _is_written(name: str, value: object, owner: type) -> bool:
    """Whether the user wrote this member, as against Python or pydantic."""
    if isinstance(value, FunctionType):
        return True
    return not (
        name.startswith(("__", "_abc")) or (issubclass(owner, BaseModel) and name == "model_config")
    )


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names(inner) if isinstance(inner, CodeType) else ()
