"""Threads and devices. The limits of Apple's MPS are imitated on the CPU."""

import os
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from threading import Event
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch.utils import _foreach_utils
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import nevisim as ns
from nevisim.cohorts.diagnoses import Diagnosis
from nevisim.cohorts.model import World
from nevisim.policies.dqn.network import QNetwork
from nevisim.policies.networks import inference, network
from nevisim.policies.networks.network import PortableNetwork, one_thread
from nevisim.policies.observation import first_sight
from nevisim.policies.policy import Training
from nevisim.policies.rl import policy as rl
from nevisim.policies.rl.learner import SHIPPED
from nevisim.policies.rl.learning import Schedule, learn
from nevisim.policies.specs import make_policy
from nevisim.simulator.training import rl_training

SEEN = first_sight(np.linspace(0.01, 0.99, 40), np.arange(0, 41, 4))
BRIEF = Schedule(rounds=1, samples_per_round=1, sample_size=0.1, steps_per_target=2)
CHECKOUT, FILE = Path(__file__).parents[3], "weights.safetensors"
RELEASED = CHECKOUT / "tests/released/0.1.0/rl.safetensors"


def policy_of(kind):
    table, truth = ns.read_rewards(), np.where(SEEN.score > 0.5, Diagnosis.MEL, Diagnosis.NV)
    if kind == "rl":
        return make_policy(SHIPPED, kind, table, "cpu")
    learner = make_policy("dqn:updates=3,preset=paper", kind, table, "cpu")
    return learner.fit(Training(SEEN, truth, np.ones(40), table, 0, "cpu"))


class LikeMps(TorchDispatchMode):
    """Refuses float64 and work on empty tensors, and notes each operation."""

    def __init__(self):
        super().__init__()
        self.operations = set()

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **(options or {}))
        self.operations.add(str(operation))
        for tensor in filter(torch.is_tensor, tree_leaves(result)):
            assert tensor.dtype != torch.float64, operation
            assert tensor.numel() or operation == torch.ops.aten.empty.memory_format, operation
        return result


def test_training_and_deciding_keep_within_what_mps_offers(monkeypatch, tmp_path):
    for module in _foreach_utils, torch.nn.utils.clip_grad:
        monkeypatch.setattr(module, "_device_has_foreach_support", lambda _: False)
    monkeypatch.setenv("NEVISIM_CACHE", str(tmp_path))
    monkeypatch.setattr(rl_training, "Schedule", lambda: BRIEF)
    world = ns.simulate(None, "naive", patients=5, years=2, settings={"cohort.mean_lesions": 5})
    with LikeMps() as device:
        policy_of("dqn").act(SEEN)
        trained = rl_training.rl_for(world.study.world, ns.read_rewards(), 1, "cpu", lambda *_: 0)
        trained.act(SEEN)
    assert "aten._fused_adam_.default" in device.operations


def test_the_stand_in_for_a_gpu_refuses_a_stray_tensor(other_device):
    with other_device, pytest.raises(RuntimeError, match="on the CPU"):
        torch.addmm(torch.zeros(2), *torch.zeros(2, 2, 2, device="meta"))


@pytest.mark.parametrize("spec", ["dqn:updates=3", "dqn:updates=3,preset=paper"])
def test_dqn_leaves_no_tensor_behind_on_the_cpu(spec, other_device, tmp_path):
    table, truth = ns.read_rewards(), np.where(SEEN.score > 0.5, Diagnosis.MEL, Diagnosis.NV)
    seen = replace(SEEN, features=np.random.default_rng(0).random((40, 5), np.float32))
    with other_device:
        learner = make_policy(spec, "dqn", table, "cuda")
        learner.fit(Training(seen, truth, np.ones(40), table, 0, "cuda")).save(tmp_path / FILE)
        assert "_fused_adam_" in other_device.operations
        other_device.operations.clear()
        opened = make_policy(tmp_path / FILE, "dqn", table, "cuda")
        assert len(replace(opened, details={"correction_share": 1}).act(seen)) == 40
    assert "addmm" in other_device.operations


def test_rl_leaves_no_tensor_behind_on_the_cpu(other_device, tmp_path):
    table, settings = ns.read_rewards(), {"cohort.mean_lesions": 5, "cohort.years": 2}
    world, own = World.of(ns.read_scenario(None, settings)), {"preferences.recalls_per_excision": 5}
    with other_device:
        policy = make_policy(SHIPPED, "rl", table, "cuda")
        steps = rl_training._sample(world, policy, BRIEF, 0, 0)
        learn(policy.network, [steps], replace(BRIEF, targets_per_round=1), 0)
        assert "_fused_adam_" in other_device.operations
        policy.save(tmp_path / FILE)
        for weights, more in product([SHIPPED, RELEASED], [{}, own]):
            other_device.operations.clear()
            ns.simulate(None, weights, patients=5, settings=settings | more, device="cuda").audit(0)
            assert {"addmm", "linear", "mm"} & other_device.operations
    assert make_policy(tmp_path / FILE, "rl", table, "cpu").network.device.type == "cpu"


def test_auto_takes_a_gpu_only_for_a_batch_that_gains(monkeypatch):
    moves, paper = [], QNetwork(512, 7, 7, np.random.default_rng(0))  # of 133,176 weights
    network.moved_to(paper, "auto")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(
        QNetwork, "to", lambda self, device: moves.append(device.type) or self, raising=False
    )
    assert paper.for_batch(30_000) is paper
    assert paper.for_batch(250_000) is not paper
    assert moves[-1] == "cuda"
    assert network.moved_to(paper, "cpu").for_batch(250_000) is paper


def test_cuda_chunks_are_read_in_order_and_only_after_their_stream_has_finished(monkeypatch):
    """A stand-in for CUDA's queue, whose copies to the CPU hold NaN until it is waited for."""
    queued, sent, stream = [], [], Mock()

    def later(output, device, non_blocking):
        queued.append((torch.full_like(output, torch.nan), output))
        return queued[-1][0]

    stream.synchronize = lambda: [copy.copy_(output) for copy, output in queued]
    monkeypatch.setattr(inference, "_THREAD", Mock(stream=stream))
    monkeypatch.setattr(torch.cuda, "current_stream", Mock())
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    monkeypatch.setattr(inference, "VALUES_PER_TRANSFER", 16)
    monkeypatch.setattr(
        inference, "_queue_for", lambda x, _: sent.append(x.size) or torch.tensor(x)
    )
    states = np.arange(36.0).reshape(12, 3)
    found = inference.infer(
        lambda rows: Mock(to=partial(later, 2 * rows)), states.__getitem__, 12, torch.device("cuda")
    )
    np.testing.assert_array_equal(found, 2 * states)
    assert sent == [15, 15, 6]  # none over the limit, which would double its page-locked memory


def test_the_gpu_check_needs_only_torch_and_numpy():
    blocked = "lazy_loader", "numba", "polars", "safetensors", "scipy", "nevisim"
    code = f"import runpy, sys; sys.modules.update(dict.fromkeys({blocked}))\n"
    code += f"runpy.run_path({str(CHECKOUT / 'benchmarks/gpu_check.py')!r}, run_name='__main__')"
    command = [sys.executable, "-c", code, "--device", "cpu", "--largest", "64", "--compiled"]
    uncompiled = os.environ | {"TORCH_COMPILE_DISABLE": "1"}  # compiling would take minutes
    printed = subprocess.check_output(command, text=True, env=uncompiled)
    assert printed.count("bfloat16") == 3
    assert printed.count("0 of 4,096 decisions differ") == 3


@pytest.mark.parametrize("kind", ["dqn", "rl"])
def test_threads_take_turns_on_mps(kind, monkeypatch):
    policy, inside, most = policy_of(kind), [], []
    lock = network.sole_use(torch.device("mps"))
    for module in inference, rl:
        monkeypatch.setattr(module, "sole_use", lambda _: lock)

    def linger(*_):
        inside.append(1)
        time.sleep(0.01)
        most.append(len(inside))
        inside.pop()

    policy.network.register_forward_hook(linger)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(policy.act, [SEEN] * 8))
    assert most == [1] * 8


def in_a_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_one_thread_leaves_every_other_thread_as_it_was():
    before, entered, left = torch.get_num_threads(), Event(), Event()

    def enter_second_and_leave_last():
        with one_thread():
            entered.set()
            left.wait(10)
            return torch.get_num_threads()

    torch.set_num_threads(3)
    try:
        with ThreadPoolExecutor(1) as pool:
            with one_thread(), one_thread():
                second = pool.submit(enter_second_and_leave_last)
                entered.wait(10)
                own, bystander = torch.get_num_threads(), in_a_new_thread(torch.get_num_threads)
            left.set()
        assert (own, second.result(), bystander) == (1, 1, 3)
        assert (torch.get_num_threads(), in_a_new_thread(torch.get_num_threads)) == (3, 3)
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("kind", ["dqn", "rl"])
def test_a_network_pickled_on_cuda_loads_where_there_is_none(kind, monkeypatch):
    policy = policy_of(kind)
    actions = policy.act(SEEN)
    with monkeypatch.context() as patch:
        patch.setattr(PortableNetwork, "device", torch.device("cuda"))
        sent = pickle.dumps(policy)
    assert b"cuda" in sent
    assert b"torch.storage" not in sent  # a pickled tensor would insist on its own device
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    received = pickle.loads(sent)
    assert received.network.device.type == "cpu"
    assert (received.act(SEEN) == actions).all()
