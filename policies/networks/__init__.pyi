from .devices import DEVICES as DEVICES
from .network import (
    PortableNetwork as PortableNetwork,
    QNetwork as QNetwork,
    infer as infer,
    linear as linear,
    moved_to as moved_to,
    one_thread as one_thread,
    pick_device as pick_device,
    q_target as q_target,
    single as single,
    sole_use as sole_use,
    tensors_of as tensors_of,
)
from .weights import load_weights as load_weights, save_weights as save_weights
