"""Trains a model on a feature table through a PyTorch `DataLoader`.

    python data_loader.py features.dally
    torchrun --nproc-per-node 2 data_loader.py features.dally

The files need the columns `score`, `dense_features` and `sparse_features`. With `--checkpoint`, a
run that was stopped goes on from the step that it had saved.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

import dally
from dally.training import Shard, dense, ragged

DENSE_KEYS = list(range(0, 200, 10))
SPARSE_KEYS = [3, 17]
BUCKETS = 1 << 16
SAVE_EVERY = 100


class Features(IterableDataset):  # type: ignore[misc]
    """One epoch of a shard, from its batch number `start`."""

    def __init__(self, shard: Shard, epoch: int, start: int) -> None:
        self.shard, self.epoch, self.start = shard, epoch, start

    def __iter__(self) -> Iterator[dict[str, Any]]:
        info = get_worker_info()
        worker, count = (0, 1) if info is None else (info.id, info.num_workers)
        for batch in self.shard.batches(self.epoch, self.start, worker=worker, num_workers=count):
            # The loader turns these arrays into tensors.
            yield {
                "dense": dense(batch["dense_features"], fill=0),
                "sparse": ragged(batch["sparse_features"]),
                "label": batch["score"].to_numpy().copy(),
            }


class Model(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(len(DENSE_KEYS), 1)
        self.bags = torch.nn.EmbeddingBag(BUCKETS, 1, include_last_offset=True)

    def forward(self, batch: dict[str, Any]) -> Any:
        bags = (
            self.bags(values % BUCKETS, offsets) for values, offsets in batch["sparse"].values()
        )
        return (self.linear(batch["dense"].log1p()) + sum(bags)).squeeze(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=1024)
    parser.add_argument("--checkpoint", type=Path)
    args = parser.parse_args()
    rank, world_size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))

    columns = ["score", f"dense_features{DENSE_KEYS}", f"sparse_features{SPARSE_KEYS}"]
    scan = dally.scan(args.paths, columns, keys_as="struct", threads=1)
    shard = Shard(scan, args.batch_size, rank=rank, world_size=world_size, seed=1)

    torch.manual_seed(1)
    model = trained = Model()
    step = 0
    if args.checkpoint and args.checkpoint.exists():
        step, weights = torch.load(args.checkpoint)
        model.load_state_dict(weights)
    if world_size > 1:
        torch.distributed.init_process_group("gloo")
        trained = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    while step < args.epochs * len(shard):
        epoch, start = divmod(step, len(shard))
        for batch in DataLoader(Features(shard, epoch, start), batch_size=None, num_workers=2):
            loss = torch.nn.functional.mse_loss(trained(batch), batch["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            step += 1
            if args.checkpoint and rank == 0 and step % SAVE_EVERY == 0:
                torch.save((step, model.state_dict()), args.checkpoint)
        print(f"rank {rank}, epoch {epoch}: loss {loss.item():.6f} at step {step}")


if __name__ == "__main__":
    main()
