"""Gives a user's file its own neighbours, though Python keeps one module of each name in a process.

Two checkouts of an application both have, say, `prompts.py`. Left alone, the second would run the first's.
"""

import ast
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from voirdire.hashing import digest_all
from voirdire.models.protocol import Misconfigured

ADVICE = "Examine each version in a command of its own, with the same --out and its own --label."


@dataclass
class _Folder:
    versions: dict[str, list[tuple[int, int]]]
    """Each neighbour that was imported, with the time and size of its files then."""
    users: int = 0


_folders: dict[Path, _Folder] = {}


@contextmanager
def beside(path: Path) -> Iterator[None]:
    """While the block lasts, the file's imports find its neighbours as they are now. Raises Misconfigured."""
    folder, names = path.parent, _imported_by(path)
    for other, known in _folders.items():
        shared = {n for n in names if _files(other, n)} | {n for n in known.versions if _files(folder, n)}
        if other != folder and shared:
            if known.users:
                raise Misconfigured(f"{other} and {folder} both have a module {min(shared)}. {ADVICE}")
            _forget(other, known)
    own = _folders.setdefault(folder, _Folder({}))
    if not own.users and any(_version(folder, name) != then for name, then in own.versions.items()):
        _forget(folder, own)
    for name in sorted(names):
        if name in sys.modules and not _is_from(folder, name):
            raise Misconfigured(
                f"{path} imports its neighbour {name}, but another {name} is loaded. {ADVICE}"
            )
    own.versions = {name: _version(folder, name) for name in names} | own.versions
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    importlib.invalidate_caches()
    own.users += 1
    try:
        yield
    finally:
        own.users -= 1


def code_digest(path: Path) -> str:
    """Of the file and the neighbours that it imports. Line ends are the checkout's choice."""
    files = [path, *(file for name in sorted(_imported_by(path)) for file in _files(path.parent, name))]
    return digest_all(file.read_bytes().replace(b"\r\n", b"\n") for file in files if file.is_file())


def _imported_by(path: Path) -> set[str]:
    """The neighbours that a file imports, anywhere in it or through another neighbour."""
    found, unread = set[str](), [path]
    while unread:
        with suppress(SyntaxError, ValueError, OSError):  # importing the file will say what is wrong
            for node in ast.walk(ast.parse(unread.pop().read_bytes())):
                modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
                if isinstance(node, ast.ImportFrom) and node.module and not node.level:
                    modules = [node.module]
                for name in {module.partition(".")[0] for module in modules} - found:
                    if files := _files(path.parent, name):
                        found.add(name)
                        unread += files
    return found


def _files(folder: Path, name: str) -> list[Path]:
    if (folder / f"{name}.py").is_file():
        return [folder / f"{name}.py"]
    # Any module on the path wins over a folder with no __init__.py.
    if not (folder / name / "__init__.py").is_file() and getattr(sys.modules.get(name), "__file__", None):
        return []
    return sorted((folder / name).rglob("*.py"))


def _version(folder: Path, name: str) -> list[tuple[int, int]]:
    return [(status.st_mtime_ns, status.st_size) for status in map(Path.stat, _files(folder, name))]


def _is_from(folder: Path, name: str) -> bool:
    module = sys.modules[name]
    places = getattr(module, "__path__", None) or [getattr(module, "__file__", None) or ""]
    return any(
        Path(place).resolve() in {(folder / n).resolve() for n in (name, f"{name}.py")} for place in places
    )


def _forget(folder: Path, known: _Folder) -> None:
    ours = {name for name in known.versions if name in sys.modules and _is_from(folder, name)}
    for name in [name for name in sys.modules if name.partition(".")[0] in ours]:
        del sys.modules[name]
    known.versions = {}
    sys.path[:] = [entry for entry in sys.path if entry != str(folder)]
