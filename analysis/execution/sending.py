"""Packing a job so that a worker on another machine runs it as this process would."""

import importlib
import io
import pickle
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

_OPENING = threading.Lock()
_IMPORTED: dict[str, "_OwnModule"] = {}  # on a worker: what earlier jobs imported


class Job(NamedTuple):
    function: PartFunction
    shared: Any
    parts: Sequence[Any]
    files: Sequence[Path]  # those that the parts depend on
    policies: Mapping[str, Any]  # as the user named them


class _OwnModule(NamedTuple):
    """The module of a user's policy."""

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
            for module in self._modules:
                _import(module)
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
    if not (modules := _own_modules(policies)):
        return []
    loaded = {name: getattr(module, "__dict__", {}) for name, module in list(sys.modules.items())}
    files = {name: Path(own["__file__"]) for name, own in loaded.items() if own.get("__file__")}
    folders = {files[module.name].parent for module in modules}
    return sorted({file for file in files.values() if file.parent in folders})


def _own_modules(policies: Mapping[str, Any]) -> list[_OwnModule]:
    """Those of `module:name` specs and of objects. A script's own policies travel whole."""
    found = set()
    for spec in own_policies(policies):
        if isinstance(spec, str):
            name = spec.partition(":")[0].removesuffix(".py")
        else:
            own = spec.policy if isinstance(spec, WithOptions) else spec
            name = getattr(own, "__module__", None) or ""
        built_in = name.partition(".")[0] in ("nevisim", "__main__", *sys.stdlib_module_names)
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and not built_in:
            path = Path(file).absolute()
            folder = path.parents[name.count(".") + (path.stem == "__init__")]
            found.add(_OwnModule(name, str(folder), file_hash(path)))
    return sorted(found)


def _import(module: _OwnModule) -> None:
    """A worker outlives a run, so the module that it holds may be from before an edit."""
    earlier = _IMPORTED.get(module.name, module)
    _IMPORTED[module.name] = module
    if earlier != module:
        sys.modules.pop(module.name, None)
        sys.path[:] = [folder for folder in sys.path if folder != earlier.folder]
    sys.path += [folder for folder in (module.folder, str(Path.cwd())) if folder not in sys.path]
    importlib.invalidate_caches()
    file = importlib.import_module(module.name).__file__
    if file_hash(Path(file or "")) != module.digest:
        del sys.modules[module.name]
        raise InputError(
            f"A worker's {file} is not the '{module.name}' that this run uses. Give every machine "
            "the same file."
        )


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
