"""A pretrained backbone, cut into a frozen part and a part that learns, with a linear head."""

import inspect
import json
from copy import deepcopy
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from torch import Tensor, nn

from ..errors import InputError
from ..files import check_undamaged, checksum, open_input
from ..products import affine

# The first had no checksum, and the first two had a single top.
FORMAT_1, FORMAT_2, FORMAT = (f"nevisim-classifier-{version}" for version in (1, 2, 3))
IMAGENET_MEAN, IMAGENET_SD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class NetworkLayout:
    """The class names, the images' side in pixels, and each colour's mean and SD for scaling.

    An `augmented` network learns from varied images, and scores each image from several views.
    """

    classes: list[str]
    size: int
    tuned_blocks: int
    mean: list[float]
    sd: list[float]
    augmented: bool = False
    tops: int = 1


class _QuickLinear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        return affine(inputs, self.weight, self.bias)


class Top(nn.Module):
    """The part that learns: any tuned blocks, and a linear head on their features."""

    def __init__(self, tuned: nn.ModuleList, norm: nn.Module) -> None:
        super().__init__()
        self.tuned, self.norm = tuned.requires_grad_(True), norm.requires_grad_(True)
        self.head: nn.Linear

    def features(self, hidden: Tensor) -> Tensor:
        """From what `ImageNetwork.frozen` gives to the features: a row for each image."""
        for block in self.tuned:
            output = block(hidden)
            hidden = output[0] if isinstance(output, tuple) else output  # transformers 4 and 5
        return _pool(self.norm(hidden)) if self.tuned else hidden


class ImageNetwork(nn.Module):
    """`top.head(top.features(frozen(pixels)))` gives logits. Each top holds out another fold."""

    def __init__(self, backbone: Any, layout: NetworkLayout) -> None:
        super().__init__()
        for layer in backbone.modules():
            if type(layer) is nn.Linear:
                layer.__class__ = _QuickLinear
        self.backbone, self.layout = backbone.requires_grad_(False), layout
        self.trained_on: list[str] = []  # the files' hashes
        blocks = layout.tuned_blocks
        top = self._cut(blocks) if blocks else Top(nn.ModuleList(), nn.Identity())
        blank = torch.zeros(1, layout.size, layout.size, 3, dtype=torch.uint8)
        self.eval()
        try:
            width = top.eval().features(self.frozen(blank)).shape[1]
        except (ValueError, TypeError, RuntimeError) as error:
            cause = f"The backbone cannot take images of {layout.size} pixels: {error}"
            raise InputError(cause) from error
        top.head = nn.Linear(width, len(layout.classes))
        for parameter in top.head.parameters():
            nn.init.zeros_(parameter)
        self.tops: Any = nn.ModuleList(deepcopy(top) for _ in range(layout.tops))
        # Several tops' features are not comparable, so those of the pretrained blocks are given.
        self.untuned = top if layout.tops > 1 else None

    def _cut(self, count: int) -> Top:
        lists = (part for part in self.backbone.modules() if isinstance(part, nn.ModuleList))
        blocks = next(lists, nn.ModuleList())
        config = self.backbone.config
        if config.model_type not in ("dinov2", "vit"):
            raise InputError(
                f"Only DINOv2 and ViT backbones can be fine-tuned, not {config.model_type}. "
                "Train the head alone with --tune-blocks 0."
            )
        if count > len(blocks):
            raise InputError(f"The backbone has {len(blocks)} blocks, so {count} cannot be tuned.")
        top = Top(blocks[-count:], self.backbone.layernorm)
        del blocks[-count:]
        self.backbone.layernorm = nn.Identity()
        return top

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @torch.no_grad()
    def frozen(self, pixels: Tensor) -> Tensor:
        """From RGB values up to 255 to the tokens that tuned blocks take, or else to features."""
        mean, sd = torch.tensor([self.layout.mean, self.layout.sd]).to(self.device)
        scaled = (pixels.to(self.device) / 255 - mean) / sd
        resizes = "interpolate_pos_encoding" in inspect.signature(self.backbone.forward).parameters
        options = {"interpolate_pos_encoding": True} if resizes else {}
        output = self.backbone(pixel_values=scaled.permute(0, 3, 1, 2), **options)
        hidden: Tensor = output.last_hidden_state
        return hidden if self.layout.tuned_blocks else _pool(hidden)

    def to_bytes(self) -> bytes:
        """Every weight and setting, so that scoring needs no download."""
        metadata = {
            "format": FORMAT,
            "layout": json.dumps(asdict(self.layout)),
            "trained_on": json.dumps(self.trained_on),
            "backbone": self.backbone.config.to_json_string(use_diff=False),
        }
        weights = {name: t.cpu().contiguous().numpy() for name, t in self.state_dict().items()}
        return save(weights, metadata | {"sha256": checksum(weights, metadata)})


def _pool(hidden: Tensor) -> Tensor:
    if hidden.ndim == 4:  # a convolutional network's maps
        return hidden.mean((2, 3))
    return torch.cat([hidden[:, 0], hidden[:, 1:].mean(1)], dim=1)


def pretrained(
    name: str,
    classes: list[str],
    size: int,
    tuned_blocks: int,
    *,
    augmented: bool = False,
    tops: int = 1,
) -> ImageNetwork:
    """A backbone from the model hub or a folder. Neither pickles nor its own code are run."""
    transformers.logging.disable_progress_bar()
    try:
        backbone = transformers.AutoModel.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
        )
        settings, _ = transformers.ImageProcessingMixin.get_image_processor_dict(name)
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        raise InputError(f"Cannot load the backbone '{name}': {error}") from error
    mean, sd = settings.get("image_mean", IMAGENET_MEAN), settings.get("image_std", IMAGENET_SD)
    layout = NetworkLayout(classes, size, tuned_blocks, list(mean), list(sd), augmented, tops)
    return ImageNetwork(backbone, layout)


def load_network(path: Path) -> ImageNetwork:
    """Return a saved classifier, or raise InputError if the file is damaged or is not one."""
    try:
        with open_input(path), safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") not in (FORMAT_1, FORMAT_2, FORMAT):
                raise ValueError(f"its format is not {FORMAT}")
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        saved = metadata.pop("sha256", None if metadata["format"] == FORMAT_1 else "")
        check_undamaged(path, weights, metadata, saved)
        if metadata["format"] != FORMAT:
            weights = {
                name if name.startswith("backbone.") else f"tops.0.{name}": values
                for name, values in weights.items()
            }
        config = transformers.AutoConfig.for_model(**json.loads(metadata["backbone"]))
        backbone = transformers.AutoModel.from_config(config, trust_remote_code=False)
        network = ImageNetwork(backbone, NetworkLayout(**json.loads(metadata["layout"])))
        if weights.keys() != network.state_dict().keys():
            version = json.loads(metadata["backbone"])["transformers_version"]
            raise ValueError(
                f"transformers {transformers.__version__} names its layers differently from the "
                f"version that saved it. Run: pip install transformers=={version}"
            )
        network.load_state_dict({name: torch.tensor(w) for name, w in weights.items()})
        network.trained_on = json.loads(metadata["trained_on"])
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"Cannot load the classifier {path}: {error}") from error
    return network
