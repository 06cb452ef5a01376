import json
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import dask
import distributed  # noqa: F401 (its settings must exist before a test changes one)
import numpy as np
import polars as pl
import psutil
import pytest

import nevisim as ns
from nevisim import InputError
from nevisim.analysis.execution import cluster as dask_code, runner as parts, sending
from nevisim.analysis.execution.runner import Runner
from nevisim.analysis.interface import Options
from nevisim.cohorts.files.tables import read_table

PARTS = list(range(12))


def draw(settings, part):
    return pl.DataFrame({"x": np.random.default_rng([settings["seed"], part]).random(3)})


def expected(seed=1):
    return [np.random.default_rng([seed, part]).random(3).tolist() for part in PARTS]


def values(frames):
    return [frame["x"].to_list() for frame in frames]


def portable():
    """`draw` for workers, which cannot import this file. Part 5 can kill its worker, once."""

    def run(settings, part):
        if part == 5 and (mark := settings.get("kill")) and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), 9)
        time.sleep(settings.get("pause", 0))
        if settings["seed"] is None:
            raise InputError("No seed.")
        return pl.DataFrame({"x": np.random.default_rng([settings["seed"], part]).random(3)})

    return run


def run(store, settings=None, **more):
    with Runner(Options(store=store)) as runner:
        return values(runner.map(draw, settings or {"seed": 1}, PARTS, **more)), runner.reused


def test_an_interrupted_run_resumes(tmp_path):
    def interrupt(stage, done):
        if done >= 0.5:
            raise KeyboardInterrupt

    with (
        pytest.raises(KeyboardInterrupt),
        Runner(Options(store=tmp_path, progress=interrupt)) as runner,
    ):
        runner.map(draw, {"seed": 1}, PARTS)
    assert run(tmp_path) == (expected(), 6)
    assert run(tmp_path) == (expected(), 12)
    assert {path.suffix for path in tmp_path.glob("*/*")} == {".parquet"}


def test_parts_of_other_settings_inputs_or_code_are_not_reused(tmp_path, monkeypatch):
    source = tmp_path / "input.csv"
    source.write_text("1")
    assert run(tmp_path, inputs=[source]) == (expected(), 0)
    assert run(tmp_path, {"seed": 2}, inputs=[source]) == (expected(2), 0)
    assert run(tmp_path, inputs=[source], policies={"naive": "naive"})[1] == 0
    assert run(tmp_path, inputs=[source])[1] == 12
    source.write_text("2")
    assert run(tmp_path, inputs=[source])[1] == 0
    with ns.file_options(decimal="comma"):
        assert run(tmp_path, inputs=[source])[1] == 0
    monkeypatch.setattr(parts, "code_version", lambda: "next")
    assert run(tmp_path, inputs=[source])[1] == 0


def test_a_changed_weights_file_is_another_input(tmp_path):
    weights = tmp_path / "net.safetensors"
    weights.write_text("1")
    assert [run(tmp_path, policies={"net": str(weights)})[1] for _ in range(2)] == [0, 12]
    weights.write_text("2")
    assert run(tmp_path, policies={"net": str(weights)})[1] == 0


def test_a_policy_in_memory_is_never_resumed(tmp_path):
    assert [run(tmp_path, policies={"mine": lambda seen: 0})[1] for _ in range(2)] == [0, 0]


def test_an_own_policy_is_swept_and_resumed_until_anything_it_reads_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("resumed_helper.py").write_text("EXCISE = 2\n")
    Path("resumed_rule.py").write_text(
        "from pathlib import Path\nfrom resumed_helper import EXCISE\n"
        "def rule(seen, cut=0.5):\n"
        "    return EXCISE * (seen.score > cut * float(Path('scale.txt').read_text()))\n"
    )
    Path("scale.txt").write_text("1")
    small = {"cohort.patients": 40, "cohort.years": 2, "cohort.mean_lesions": 20}
    scenario, policies = ns.read_scenario(small), {"a": "naive", "b": "resumed_rule:rule:cut=0.3"}

    def swept():
        vary = {"strategies.b.policy.cut": [0.01, 0.1]}
        result = ns.sweep(scenario, policies, vary=vary, store=tmp_path / "parts")
        return result.summary, " ".join(result.notes())

    (first, _), (again, notes) = swept(), swept()
    assert again.equals(first) and "reused from an earlier run: 2" in notes
    assert first.filter(strategy="b")["cost"].n_unique() == 2
    Path("resumed_helper.py").write_text("EXCISE = 2  # edited\n")
    assert "reused" not in swept()[1]
    Path("scale.txt").write_text("0.5")
    other, notes = swept()
    assert "reused" not in notes and not other.equals(first)


def test_stored_parts_are_dropped_if_own_code_no_longer_gives_them(tmp_path, monkeypatch):
    own = {"policies": {"mine": "mine:policy"}}
    assert [run(tmp_path, **own)[1] for _ in range(2)] == [0, 12]
    real = np.random.default_rng
    monkeypatch.setattr(np.random, "default_rng", lambda seed: real([2, seed[1]]))
    changed = [real([2, part]).random(3).tolist() for part in PARTS]
    assert [run(tmp_path, **own) for _ in range(2)] == [(changed, 0), (changed, 12)]


@pytest.mark.parametrize("kept", [0, 40])
def test_a_damaged_part_is_run_again(tmp_path, kept):
    run(tmp_path)
    part = next(tmp_path.glob("*/*.parquet"))
    part.write_bytes(part.read_bytes()[:kept])
    assert run(tmp_path) == (expected(), 11)


def test_local_workers_agree_listen_on_loopback_and_survive_a_kill(tmp_path):
    def listening():
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return {c.laddr for p in family for c in p.net_connections() if c.status == "LISTEN"}

    before = listening()
    # Dask may wait this long for the dead worker; its default is 30 s.
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "8s"}),
        Runner(Options(workers=2)) as runner,
    ):
        assert values(runner.map(portable(), {"seed": 1}, PARTS)) == expected()
        assert {address.ip for address in listening() - before} == {"127.0.0.1"}
        killing = {"seed": 1, "kill": tmp_path / "killed"}
        assert values(runner.map(portable(), killing, PARTS)) == expected()
        assert killing["kill"].exists()
        with pytest.raises(InputError, match="No seed"):
            runner.map(portable(), {"seed": None}, PARTS)


def test_a_real_scheduler_agrees_and_refuses_other_code(dask_scheduler, monkeypatch):
    address, (process, *_) = dask_scheduler
    with Runner(Options(scheduler=address)) as runner:
        runner.client.wait_for_workers(2, timeout=120)
        assert values(runner.map(portable(), {"seed": 1}, PARTS)) == expected()
        monkeypatch.setattr(sending, "code_version", lambda: "next")
        with pytest.raises(InputError, match="another version"):
            runner.map(portable(), {"seed": 1}, PARTS)
        monkeypatch.undo()
        runner.progress = lambda stage, done: done and process.kill()
        with pytest.raises(InputError, match="scheduler was lost"):
            runner.map(portable(), {"seed": 1, "pause": 0.2}, PARTS)


def test_draws_and_sweeps_agree_on_a_real_cluster_that_loses_a_worker(dask_scheduler):
    address, (_, worker, _) = dask_scheduler
    study = {"policies": ["no-surveillance", "naive"], "settings": {"cohort.mean_lesions": 5}}

    def draws(**where):
        return ns.economics(**study, patients=50, draws=60, **where).draws

    def sweep(**where):
        return ns.sweep(**study, patients=200, vary="melanoma.rate=0.01:0.1:24", **where).summary

    def kill(stage, done):
        if stage == "Settings" and done:
            worker.kill()

    with Runner(Options(scheduler=address)) as runner:
        runner.client.wait_for_workers(2, timeout=120)
    assert draws(scheduler=address).equals(draws())
    assert sweep(scheduler=address, progress=kill).equals(sweep())
    assert worker.wait(10) != 0


def test_workers_run_own_policies_with_the_file_options_until_all_die(
    dask_scheduler, tmp_path, monkeypatch
):
    address, (_, *workers) = dask_scheduler
    monkeypatch.chdir(tmp_path)  # where neither the scheduler nor a worker runs
    monkeypatch.setattr(sys, "path", [*sys.path])
    study = {"settings": {"cohort.mean_lesions": 5}, "patients": 20, "draws": 2}
    for action in ("excise", "dismiss"):  # the workers must notice the edit
        Path("own_rule.py").write_text(f"def rule(seen):\n    return ['{action}'] * len(seen)\n")
        sys.modules.pop("own_rule", None)
        there = ns.economics(policies="own_rule:rule", **study, scheduler=address)
        assert there.draws.equals(ns.economics(policies="own_rule:rule", **study).draws)

    def read(path, part):
        return read_table(path).frame

    (table := tmp_path / "names.csv").write_text("name\nZoë\n", "cp1252")
    with ns.file_options(encoding="cp1252"), Runner(Options(scheduler=address)) as runner:
        assert runner.map(read, table, [0])[0].item() == "Zoë"

        def kill(stage, done):
            stages.add(stage)
            for worker in workers if done else ():
                worker.kill()

        stages, runner.progress = set(), kill
        for name, seconds in {"WORKER": 1, "FETCH": 0.5, "POLL": 0.1}.items():
            monkeypatch.setattr(dask_code, f"{name}_SECONDS", seconds)
        with pytest.raises(InputError, match="Every worker has died"):
            runner.map(portable(), {"seed": 1, "pause": 0.2}, PARTS)
        assert "No worker is left: waiting for one" in stages


def test_a_worker_notices_an_edit_to_a_package_that_a_policy_imports(
    dask_scheduler, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("own_helpers").mkdir()
    rule = "from own_helpers.choice import ACTION\nrule = lambda seen: [ACTION] * len(seen)"
    Path("helped_rule.py").write_text(rule)
    study = {"settings": {"cohort.mean_lesions": 5}, "patients": 20, "draws": 2}
    for action in ("excise", "dismiss"):
        Path("own_helpers/choice.py").write_text(f"ACTION = '{action}'")
        for name in "helped_rule", "own_helpers.choice":
            sys.modules.pop(name, None)
        there = ns.economics(policies="helped_rule:rule", **study, scheduler=dask_scheduler[0])
        assert there.draws.equals(ns.economics(policies="helped_rule:rule", **study).draws)


def sent(shared, files=(), policies=None):
    """A job whose one part is `shared` itself, as it reaches the scheduler and the workers."""
    job = sending.Job(lambda shared, part: shared, shared, [0], files, policies or {})
    return pickle.dumps(sending.Parcel(job))


def test_only_a_worker_opens_a_job_and_says_what_it_lacks(tmp_path, monkeypatch):
    (module := tmp_path / "lost_rule.py").write_text("def rule(seen): ...")
    monkeypatch.syspath_prepend(tmp_path)
    from lost_rule import rule

    message = sent(rule, policies={"mine": rule})
    del sys.modules["lost_rule"]
    module.unlink()
    parcel = pickle.loads(message)
    with pytest.raises(InputError, match="cannot import 'lost_rule'"):
        parcel.run(0)
    module.write_text("def rule(seen): return 1")
    with pytest.raises(InputError, match="is not the 'lost_rule' that this run uses"):
        parcel.run(0)
    with pytest.raises(InputError, match="cannot be sent to a worker"):
        sent(threading.Lock())


def test_a_worker_refuses_another_version_of_an_input(tmp_path):
    (path := tmp_path / "table.csv").write_text("1")
    message = sent(5, files=[path])
    assert pickle.loads(message).run(0) == 5
    path.write_text("2")
    with pytest.raises(InputError, match="not the file that this run read"):
        pickle.loads(message).run(0)


def test_weights_from_a_gpu_open_on_a_worker_without_one(monkeypatch):
    import torch

    class OnGpu(torch.nn.Parameter):
        device = torch.device("cuda")

        def __reduce_ex__(self, protocol):
            pytest.fail("torch's own pickle would need a GPU to open")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    layer = torch.nn.Linear(2, 1, bias=False)
    layer.weight = OnGpu(torch.tensor([[2.0, 3.0]]))
    opened = pickle.loads(sent(layer)).run(0)
    assert opened.weight.device.type == "cpu" and opened(torch.ones(2)).item() == 5


@pytest.fixture
def dask_scheduler(tmp_path_factory):
    """The address and processes of a `dask scheduler` with two workers, all on loopback."""
    card = tmp_path_factory.mktemp("dask") / "scheduler.json"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    common += ["--scheduler-file", str(card)]
    worker = ["worker", "--nthreads", "1", "--no-nanny"]
    env = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "8s"}
    started = [
        subprocess.Popen([sys.executable, "-m", "dask", *command, *common], env=env)
        for command in (["scheduler", "--port", "0"], worker, worker)
    ]
    try:
        deadline = time.monotonic() + 120
        while not (card.exists() and card.read_text().endswith("}")):
            assert time.monotonic() < deadline, "the scheduler did not start"
            time.sleep(0.1)
        yield json.loads(card.read_text())["address"], started
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_an_unreachable_scheduler_is_an_error_on_entry(monkeypatch):
    monkeypatch.setattr(dask_code, "CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))  # held, but not listening
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with (
            pytest.raises(InputError, match="No Dask scheduler"),
            Runner(Options(scheduler=address)),
        ):
            pytest.fail("the work began")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"workers": 0}, "from 1 to"),
        ({"workers": 10_000}, "from 1 to"),
        ({"workers": 2, "scheduler": ""}, "not both"),
        ({"scheduler": ""}, "HOST:PORT"),
    ],
)
def test_bad_options(given, message):
    with pytest.raises(InputError, match=message), Runner(Options(**given)):
        pytest.fail("the work began")


def test_a_network_is_known_by_its_weights():
    import torch

    one, same, other = (torch.nn.Parameter(torch.full((2,), value)) for value in (1.0, 1.0, 2.0))
    assert parts.fingerprint(one) == parts.fingerprint(same) != parts.fingerprint(other)
