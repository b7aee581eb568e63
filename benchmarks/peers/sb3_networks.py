"""What RecurrentPPO puts before its LSTM."""

import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn


class Dense(BaseFeaturesExtractor):
    def __init__(self, space, width):
        super().__init__(space, width)
        self.layers = nn.Sequential(nn.Linear(*space.shape, width), nn.LayerNorm(width), nn.ReLU())

    def forward(self, observations):
        return self.layers(observations)


class Convolutions(BaseFeaturesExtractor):
    """The default agent's, for 44×44 pixels."""

    def __init__(self, space, width):
        super().__init__(space, width)
        shapes = [(3, 16, 4, 4), (16, 32, 3, 2), (32, 32, 3, 2)]
        stack = [layer for shape in shapes for layer in (nn.Conv2d(*shape), nn.ReLU())]
        self.layers = nn.Sequential(*stack, nn.Flatten(), nn.Linear(2 * 2 * 32, width), nn.ReLU())

    def forward(self, observations):
        return self.layers(observations.contiguous(memory_format=torch.channels_last))
