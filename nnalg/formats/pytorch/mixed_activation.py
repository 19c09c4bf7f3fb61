"""The module for a layer with several activations. Pickles of exported models name this file."""

from collections.abc import Sequence

import torch


class MixedActivation(torch.nn.Module):
    """`masks[k]` marks the neurons that have `activations[k]`."""

    def __init__(self, activations: Sequence[torch.nn.Module], masks: torch.Tensor) -> None:
        super().__init__()
        self.activations = torch.nn.ModuleList(activations)
        self.register_buffer("masks", masks)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        result = self.activations[0](values)
        for place, activation in enumerate(self.activations):
            if place:
                result = torch.where(self.masks[place], activation(values), result)
        return result
