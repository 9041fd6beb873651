"""Feeding a training job: shuffled batches for each rank, and features as NumPy arrays."""

from dally.training._arrays import Ragged, dense, ragged
from dally.training._loader import KeyedLists, Loader, TensorOptions
from dally.training._shard import Shard

__all__ = ["KeyedLists", "Loader", "Ragged", "Shard", "TensorOptions", "dense", "ragged"]
