"""Transitions a second in training, against Stable-Baselines3's DQN.

Both have the paper's network (512 features, 7 probabilities, dropout), batch of 100, update every
35 steps, Huber loss, replay memory and target period. nevisim trains on one thread, so
Stable-Baselines3 is timed on one too, as well as on all that torch gives it.
"""

import time

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import nn

from nevisim.cohorts.diagnoses import Diagnosis
from nevisim.policies.dqn.learner import DqnLearner
from nevisim.policies.dqn.settings import DqnSettings
from nevisim.policies.networks import one_thread
from nevisim.policies.observation import first_sight
from nevisim.policies.policy import Training
from nevisim.policies.rewards.files import read_rewards

LESIONS, PER_PATIENT, FEATURES, UPDATES, REPEATS = 7000, 14, 512, 500, 5
CLASSES = tuple(Diagnosis(code) for code in range(1, 8))
PAPER = {"batch": 100, "update_every": 35, "memory": 10_000, "target_every": 5800}
RANDOM, REWARDS = np.random.default_rng(0), read_rewards("paper-monitoring")
STATES = RANDOM.random((LESIONS, FEATURES + len(CLASSES)), np.float32)
TRUTH = np.where(RANDOM.random(LESIONS) < 0.02, Diagnosis.MEL, Diagnosis.NV)
PAYOFFS = REWARDS.by_diagnosis[TRUTH].tolist()


class Lesions(gym.Env):
    observation_space = gym.spaces.Box(0, 1, STATES.shape[1:])
    action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        self.row = PER_PATIENT * int(RANDOM.integers(LESIONS // PER_PATIENT))
        return STATES[self.row], {}

    def step(self, action):
        reward, self.row = PAYOFFS[self.row][action], self.row + 1
        return STATES[self.row % LESIONS], reward, self.row % PER_PATIENT == 0, False, {}


class PaperLayers(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 256 + len(CLASSES))
        layers = nn.Dropout(0.05), nn.Linear(FEATURES, 256), nn.ReLU(), nn.Dropout(0.05)
        self.layers = nn.Sequential(*layers)

    def forward(self, state):
        return torch.cat([self.layers(state[:, :FEATURES]), state[:, FEATURES:]], dim=1)


def nevisim():
    features, probabilities = np.hsplit(STATES, [FEATURES])
    bounds = np.arange(0, LESIONS + 1, PER_PATIENT)
    seen = first_sight(probabilities[:, 0], bounds, CLASSES, probabilities, features)
    schedule = DqnSettings(UPDATES, explore_from=0.2, explore_to=0.1, feature_decay=0, **PAPER)
    DqnLearner("paper", schedule).fit(Training(seen, TRUTH, np.ones(LESIONS), REWARDS, 0, "cpu"))


def stable_baselines(environments):
    DQN(
        "MlpPolicy",
        DummyVecEnv([Lesions] * environments),
        buffer_size=PAPER["memory"],
        learning_starts=0,
        batch_size=PAPER["batch"],
        train_freq=PAPER["update_every"] // environments,
        target_update_interval=PAPER["target_every"],
        exploration_fraction=1,
        exploration_initial_eps=0.2,
        exploration_final_eps=0.1,
        max_grad_norm=1,
        policy_kwargs={
            "features_extractor_class": PaperLayers,
            "net_arch": [],
            "optimizer_kwargs": {"fused": True},  # as nevisim's is
        },
        device="cpu",
    ).learn(UPDATES * PAPER["update_every"])


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def main():
    jobs = {
        "nevisim": nevisim,
        "Stable-Baselines3": lambda: stable_baselines(1),
        "Stable-Baselines3, 35 environments": lambda: stable_baselines(35),
        "The same, on one thread": one_thread()(lambda: stable_baselines(35)),
    }
    times = [{name: seconds(job) for name, job in jobs.items()} for _ in range(REPEATS)]
    steps = UPDATES * PAPER["update_every"]
    rates = {name: steps / min(run[name] for run in times) for name in jobs}
    print(f"{steps:,} transitions, best of {REPEATS}, torch threads: {torch.get_num_threads()}")
    for name, rate in rates.items():
        print(f"{name:36}{rate:>8,.0f} a second  nevisim is {rates['nevisim'] / rate:.1f}x")


if __name__ == "__main__":
    main()
