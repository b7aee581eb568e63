"""Double-Q updates of the thesis's pixel network in PyTorch: 32 runs of 8 steps."""

import copy

import torch
from racing.job import given_job, report_progress
from torch import nn

RUNS, STEPS, ACTIONS = 32, 8, 4
UNTIMED = 10


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        shapes = [(3, 32, 3, 4), (32, 32, 3, 2), (32, 32, 3, 1), (32, 256, 3, 1)]
        self.features = nn.Sequential(*(m for s in shapes for m in (nn.Conv2d(*s), nn.ReLU())))
        self.memory = nn.LSTM(256, 256)
        self.value, self.advantages = nn.Linear(256, 1), nn.Linear(256, ACTIONS)

    def forward(self, frames):
        images = frames.flatten(0, 1).permute(0, 3, 1, 2) / 255
        hidden, _ = self.memory(self.features(images).reshape(STEPS + 1, RUNS, 256))
        advantages = self.advantages(hidden)
        return self.value(hidden) + advantages - advantages.mean(-1, keepdim=True)


def main(job):
    torch.manual_seed(job.seed)
    network = Network()
    target, optimiser = copy.deepcopy(network), torch.optim.Adam(network.parameters(), fused=True)
    replay = torch.randint(256, (20_000, 44, 44, 3), dtype=torch.uint8)
    actions, rewards = torch.randint(ACTIONS, (STEPS, RUNS, 1)), torch.rand(STEPS, RUNS, 1)
    for update in range(1, job.budget + 1):
        frames = replay[
            torch.randint(len(replay) - STEPS, (RUNS,)) + torch.arange(STEPS + 1)[:, None]
        ]
        q = network(frames)
        with torch.no_grad():
            wanted = rewards + 0.99 * target(frames).gather(-1, q.argmax(-1, keepdim=True))[1:]
        optimiser.zero_grad()
        nn.functional.mse_loss(q[:-1].gather(-1, actions), wanted).backward()
        optimiser.step()
        with torch.no_grad():
            for following, leading in zip(target.parameters(), network.parameters(), strict=True):
                following.lerp_(leading, 0.001)
        if update >= UNTIMED:
            report_progress(job, job.seed, update)


if __name__ == "__main__":
    main(given_job())
