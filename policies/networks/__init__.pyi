from .devices import DEVICES as DEVICES
from .graphs import Replayed as Replayed
from .inference import infer as infer
from .network import (
    PortableNetwork as PortableNetwork,
    as_float32 as as_float32,
    linear as linear,
    moved_to as moved_to,
    one_thread as one_thread,
    pick_device as pick_device,
    q_target as q_target,
    sole_use as sole_use,
)
from .weights import load_weights as load_weights, save_weights as save_weights
