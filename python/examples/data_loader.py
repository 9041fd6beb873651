"""Trains a model on a feature table through a PyTorch `DataLoader`.

    python data_loader.py features.dally
    torchrun --nproc-per-node 2 data_loader.py features.dally

The files need the columns `score`, `dense_features` and `sparse_features`. With `--checkpoint`, a
run that was stopped goes on from the step that it had saved, on any number of ranks and workers.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

import dally
from dally.training import Loader, TensorOptions

DENSE_KEYS = list(range(20))
SPARSE_KEYS = [0, 3]
BUCKETS = 1 << 16
SAVE_EVERY = 100


class Features(IterableDataset):  # type: ignore[misc]
    """What is left of a loader's epoch. The `DataLoader` turns the arrays into tensors."""

    def __init__(self, loader: Loader) -> None:
        self.loader = loader

    def __iter__(self) -> Iterator[dict[str, Any]]:
        info = get_worker_info()
        worker, count = (0, 1) if info is None else (info.id, info.num_workers)
        options = {"sparse_features": TensorOptions(max_length=50)}
        return self.loader.tensors(options, worker=worker, num_workers=count)


class Model(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(len(DENSE_KEYS), 1)
        self.bags = torch.nn.EmbeddingBag(BUCKETS, 1)

    def forward(self, batch: dict[str, Any]) -> Any:
        sparse = batch["sparse_features"]
        starts = sparse.lengths.cumsum(0) - sparse.lengths
        bags = self.bags(sparse.values % BUCKETS, starts).view(len(SPARSE_KEYS), -1)
        return self.linear(batch["dense_features"].log1p()).squeeze(1) + bags.sum(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--global-batch-size", type=int, default=1024)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--checkpoint", type=Path)
    args = parser.parse_args()
    rank, world_size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))

    columns = ["score", f"dense_features{DENSE_KEYS}", f"sparse_features{SPARSE_KEYS}"]
    scan = dally.scan(args.paths, columns, threads=1)
    batch_size = args.global_batch_size // world_size
    loader = Loader(scan, batch_size, seed=1, rank=rank, world_size=world_size, strict=True)

    torch.manual_seed(1)
    model = trained = Model()
    if args.checkpoint and args.checkpoint.exists():
        position, weights = torch.load(args.checkpoint)
        loader.load_state_dict(position)
        model.load_state_dict(weights)
    if world_size > 1:
        torch.distributed.init_process_group("gloo")
        trained = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    for epoch in range(loader.epoch, args.epochs):
        loader.set_epoch(epoch)
        batches = DataLoader(Features(loader), batch_size=None, num_workers=args.workers)
        for used, batch in enumerate(batches, 1):
            loss = torch.nn.functional.mse_loss(trained(batch), batch["score"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if args.checkpoint and rank == 0 and used % SAVE_EVERY == 0:
                # A run that is stopped as it saves keeps the checkpoint before.
                torch.save((loader.state_dict(used), model.state_dict()), f"{args.checkpoint}.new")
                os.replace(f"{args.checkpoint}.new", args.checkpoint)
            if used == len(loader):
                print(f"rank {rank}, epoch {epoch}: loss {loss.item():.6f} after {used} batches")


if __name__ == "__main__":
    main()
