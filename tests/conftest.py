import json
import os
import re
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # tests run side by side, one to a core

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if not DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return DATA


@pytest.fixture
def cli(capsys):
    """Run a command; give its exit status, standard output and standard error."""
    from nevisim.app.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def other_device(monkeypatch):
    """A stand-in for a GPU, so that a tensor left on the CPU fails a test on any machine.

    Enter it, and ask for the device `cuda`. Only the thread that enters it may use torch.
    """
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves

    from nevisim.policies.networks import network

    class OtherDevice(TorchDispatchMode):
        """Holds `meta` tensors, which have shapes but no values, to CUDA's rules on devices.

        Whatever is read back is 1. `operations` names what was done on the device.
        """

        def __init__(self):
            super().__init__()
            self.operations = set()

        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            options, name = options or {}, operation.overloadpacket.__name__
            with self:  # in inference mode, an operation such as `to` arrives whole
                if (result := operation.decompose(*arguments, **options)) is not NotImplemented:
                    return result
            tensors = [leaf for leaf in tree_leaves((arguments, options)) if torch.is_tensor(leaf)]
            if any(tensor.is_meta for tensor in tensors):
                self.operations.add(name)
                first = tensors[0]
                if operation is torch.ops.aten._local_scalar_dense.default:
                    return 1
                if name == "_to_copy" and options.get("device") == torch.device("cpu"):
                    return torch.ones(first.shape, dtype=options.get("dtype") or first.dtype)
                # CUDA takes single numbers from the CPU, and otherwise only what it copies.
                stray = [tensor.shape for tensor in tensors if not tensor.is_meta and tensor.ndim]
                if stray and name != "copy_":
                    raise RuntimeError(f"{operation} was given a tensor on the CPU, of {stray[0]}")
                if name.startswith("_fused_adam"):  # works in place, and has no meta form
                    return None
            return operation(*arguments, **options)

    def pick(name, **_):
        return torch.device("meta" if name in ("cuda", "meta") else "cpu")

    for home in "nevisim.policies.networks", network.__name__:
        monkeypatch.setattr(f"{home}.pick_device", pick)
    monkeypatch.setattr(sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", id)
    monkeypatch.setattr(torch, "meta", torch.cpu, raising=False)  # so that it is available
    return OtherDevice()


@pytest.fixture(scope="module")  # playwright's event loop would get in the way of other tests
def browser():
    """Chromium, driven by playwright."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not installed (on Debian: apt-get install chromium)")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A fresh browser tab."""
    with browser.new_context() as context:
        yield context.new_page()


class FirefoxTab:
    """Three methods of playwright's page, over WebDriver BiDi. It cannot drive Debian's Firefox."""

    def __init__(self, socket):
        self.socket = socket
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **parameters):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        reply = json.loads(self.socket.recv(timeout=120))
        assert reply["type"] == "success", reply
        return reply["result"]

    def goto(self, url):
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def set_viewport_size(self, size):
        self.send("browsingContext.setViewport", context=self.context, viewport=size)

    def evaluate(self, expression):
        reply = self.send(
            "script.evaluate",
            expression=f"(async () => JSON.stringify(await ({expression}) ?? null))()",
            target={"context": self.context},
            awaitPromise=True,
        )
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """A tab in Firefox."""
    program = shutil.which("firefox-esr")
    if not program:
        pytest.skip("Firefox is not installed (on Debian: apt-get install firefox-esr)")
    from websockets.sync.client import connect

    profile = tmp_path_factory.mktemp("firefox")
    # Or else it calls its maker's servers as it starts.
    offline = {"network.dns.disabled": "true", "network.proxy.type": 0, "network.trr.mode": 5}
    (profile / "user.js").write_text("".join(f'user_pref("{k}", {v});' for k, v in offline.items()))
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(r"BiDi listening on (\S+)", line) for line in process.stderr)
            address = next(filter(None, found))[1]
            with connect(f"{address}/session", proxy=None, max_size=None) as socket:
                yield FirefoxTab(socket)
        finally:
            process.terminate()


@pytest.fixture(params=["page", "firefox"], ids=["chromium", "firefox"])
def any_page(request):
    """A tab in each browser, with `goto`, `set_viewport_size` and `evaluate`."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def accessibility_faults():
    """Run axe-core on a page; give the serious and critical faults that it finds."""
    from axe_playwright_python.sync_playwright import Axe

    def run(page):
        return [
            f"{fault['id']}: {[node['target'] for node in fault['nodes']]}"
            for fault in Axe().run(page).response["violations"]
            if fault["impact"] in ("serious", "critical")
        ]

    return run


@pytest.fixture(scope="session")
def long_names():
    """Names of strategies that are hard to draw."""
    return [
        "<b>Usual</b> care & <script>alert(1)</script>",
        "Dépistage annuel à Zürich (Größe) $5 or $10_x",
        "Six-monthly total-body photography with sequential digital dermoscopy and AI triage in a "
        "specialist clinic",
        "年1回の検診 Łódź Ελλάδα",
    ]


@pytest.fixture
def check_figures(monkeypatch):
    """Assert that each label of a result's figures lies inside its figure, and can be read."""
    from matplotlib.text import Text

    from nevisim.analysis.reporting.layout import any_script, fitted
    from nevisim.analysis.reporting.pictures import PHONE_INCHES

    drawn, draw_text = {}, Text.draw

    def recording(text, renderer):
        draw_text(text, renderer)
        if text.get_visible() and text.get_text().strip():
            drawn[text] = text.get_window_extent(renderer)

    def check(result):
        monkeypatch.setattr(Text, "draw", recording)
        for name, draw in result.figures().items():
            for inches in None, PHONE_INCHES:
                with warnings.catch_warnings(action="error", category=UserWarning), any_script():
                    figure = fitted(draw(), inches)
                    drawn.clear()
                    figure.draw_without_rendering()
                assert drawn
                for text, box in drawn.items():
                    inside = all(figure.bbox.padded(1).contains(*p) for p in box.corners())
                    assert inside, f"{name} at {inches} inches: {text.get_text()!r} is cut"
                    assert text.get_fontsize() >= 8, f"{name}: {text.get_text()!r} is small"

    return check
