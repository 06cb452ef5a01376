"""Record what `rl` sees of generated patients, for gpu_check.py. Run it if the inputs change."""

from pathlib import Path

import numpy as np

import nevisim as ns
from nevisim.cohorts.model import World
from nevisim.policies.rl.learner import SHIPPED
from nevisim.policies.rl.learning import Schedule
from nevisim.policies.specs import make_policy
from nevisim.simulator.training.rl_training import _sample

ROWS = 2048

policy = make_policy(SHIPPED, "rl", ns.read_rewards(), "cpu")
steps = _sample(World.of(ns.read_scenario()), policy, Schedule(sample_size=0.3), 1, 0)
columns = {name: column[:ROWS] for name, column in steps._asdict().items()}
np.savez_compressed(Path(__file__).with_name("simulated_states.npz"), **columns)
