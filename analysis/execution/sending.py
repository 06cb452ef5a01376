"""Packing a job so that a worker on another machine runs it as this process would."""

import importlib
import io
import pickle
import site
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from ...cohorts.errors import InputError
from ...cohorts.files import file_hash, hash_as_read, options_in_force
from ...cohorts.recorded import file_options
from ...policies.custom import WithOptions
from ...policies.specs import own_policies
from .fingerprint import code_version

PartFunction = Callable[[Any, Any], pl.DataFrame]

SCRIPT = "__main__", "__mp_main__"  # the names of the running program
_OPENING = threading.Lock()
_IMPORTED: dict[str, "_OwnModule"] = {}  # on a worker: what earlier jobs imported


class Job(NamedTuple):
    function: PartFunction
    shared: Any
    parts: Sequence[Any]
    files: Sequence[Path]  # those that the parts depend on
    policies: Mapping[str, Any]  # as the user named them


class _OwnModule(NamedTuple):
    """The module of a user's policy, or one that was imported from beside it."""

    name: str
    folder: str  # from which it is imported
    digest: str | None


class Parcel:
    """A job as bytes that only a worker opens.

    Dask's scheduler unpickles whatever is submitted, and has neither the user's code nor a GPU.
    This is not a dataclass or a tuple, which Dask would search for tasks and keys.
    """

    def __init__(self, job: Job) -> None:
        self._content = _pickled((job.function, job.shared, job.parts))
        self._version, self._options = code_version(), options_in_force()
        self._hashes = {str(path): hash_as_read(path) for path in job.files}
        self._modules = _own_modules(job.policies)
        self._code = [_described(n) for n in _with_helpers(self._modules) if n not in SCRIPT]
        self._opened: tuple[PartFunction, Any, Sequence[Any]] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_opened": None}  # workers pass it on to each other

    def run(self, at: int) -> pl.DataFrame:
        """On a worker: the frame of the part with this number."""
        with _OPENING:
            function, shared, parts = self._opened = self._opened or self._open()
        with file_options(**self._options):
            return function(shared, parts[at])

    def _open(self) -> Any:
        if code_version() != self._version:
            raise InputError(
                "A worker has another version of nevisim, Python or a numerical library. "
                "Install the same environment on every machine, and restart the workers."
            )
        for name, digest in self._hashes.items():
            if digest and file_hash(Path(name)) not in (None, digest):
                raise InputError(
                    f"On a worker, {name} is not the file that this run read. Give every machine "
                    "the same file, and leave it unchanged until the run ends."
                )
        try:
            _import(self._modules, self._code)
            return pickle.loads(self._content)
        except ModuleNotFoundError as error:
            raise InputError(
                f"A worker cannot import '{error.name}', which a policy of your own needs. Install "
                "it on every worker's machine, or copy it to the folder that the worker runs in."
            ) from error


def own_sources(policies: Mapping[str, Any]) -> list[Path] | None:
    """Return the files of the user's own policies, or None if one was given as an object.

    They are each one's module, and every other that has been imported from the same folder.
    """
    if not all(isinstance(spec, str) for spec in own_policies(policies)):
        return None
    return sorted(set(map(_file_of, _with_helpers(_own_modules(policies)))))


def _own_modules(policies: Mapping[str, Any]) -> list[str]:
    """Those of `module:name` specs and of objects. A script's own policies travel whole."""
    names = set()
    for spec in own_policies(policies):
        if isinstance(spec, str):
            names.add(spec.partition(":")[0].removesuffix(".py"))
        else:
            own = spec.policy if isinstance(spec, WithOptions) else spec
            names.add(getattr(own, "__module__", None) or "")
    return sorted(filter(_may_be_own, names - {*SCRIPT}))


def _with_helpers(modules: list[str]) -> list[str]:
    """These modules, the rest of their packages, and the user's others from the same folders."""
    if not modules:
        return []
    packages = {name.partition(".")[0] for name in modules}
    folders = set(map(_folder_of, modules)) - {*site.getsitepackages(), site.getusersitepackages()}
    return [
        name
        for name in sorted(filter(_may_be_own, list(sys.modules)))
        if name.partition(".")[0] in packages or _folder_of(name) in folders
    ]


def _may_be_own(name: str) -> bool:
    package = name.partition(".")[0]
    built_in = package == "nevisim" or package in sys.stdlib_module_names
    return not built_in and bool(getattr(sys.modules.get(name), "__dict__", {}).get("__file__"))


def _file_of(name: str) -> Path:
    return Path(vars(sys.modules[name])["__file__"]).absolute()


def _folder_of(name: str) -> str:
    """The folder from which a module's package is imported."""
    file = _file_of(name)
    return str(Path(*file.parts[: -1 - name.count(".") - (file.stem == "__init__")]))


def _described(name: str) -> _OwnModule:
    return _OwnModule(name, _folder_of(name), file_hash(_file_of(name)))


def _import(modules: list[str], code: list[_OwnModule]) -> None:
    """A worker outlives a run, so any of the `code` that it holds may be from before an edit."""
    if not modules:
        return
    if edited := [_IMPORTED[new.name] for new in code if _IMPORTED.get(new.name, new) != new]:
        moved = {old.folder for old in edited} - {module.folder for module in code}
        sys.path[:] = [folder for folder in sys.path if folder not in moved]
        _forget_own_code()
    _IMPORTED.update({module.name: module for module in code})
    wanted = [*(module.folder for module in code if module.name in modules), str(Path.cwd())]
    sys.path += [folder for folder in dict.fromkeys(wanted) if folder not in sys.path]
    importlib.invalidate_caches()
    for name in modules:
        importlib.import_module(name)
    for name, _, digest in code:
        if _may_be_own(name) and file_hash(file := _file_of(name)) != digest:
            _forget_own_code()
            raise InputError(
                f"A worker's {file} is not the '{name}' that this run uses. Give every machine "
                "the same file."
            )


def _forget_own_code() -> None:
    """All of it, since a module that has not changed may hold parts of one that has."""
    for name in _IMPORTED:
        sys.modules.pop(name, None)
    _IMPORTED.clear()


def _pickled(value: Any) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            """torch would restore a GPU's tensor to a GPU, and fail where there is none."""
            torch = sys.modules.get("torch")
            if torch and isinstance(value, torch.Tensor) and value.device.type != "cpu":
                on_cpu = value.detach().cpu()
                if isinstance(value, torch.nn.Parameter):
                    on_cpu = torch.nn.Parameter(on_cpu, value.requires_grad)
                return _placed, (on_cpu, value.device.type)
            return super().reducer_override(value)

    content = io.BytesIO()
    try:
        Pickler(content).dump(value)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"A policy of your own holds something that cannot be sent to a worker: {error}. "
            "Run without --workers or --scheduler."
        ) from error
    return content.getvalue()


def _placed(tensor: Any, device: str) -> Any:
    """On the same kind of device if this machine has one, and else on the CPU."""
    import torch

    if not torch.get_device_module(device).is_available():
        return tensor
    moved = tensor.detach().to(device)
    is_parameter = isinstance(tensor, torch.nn.Parameter)
    return torch.nn.Parameter(moved, tensor.requires_grad) if is_parameter else moved
