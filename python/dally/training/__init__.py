"""Feeding a training job: features as NumPy arrays, and shuffled batches for each rank."""

from dally.training._arrays import Ragged, dense, ragged
from dally.training._shard import Shard

__all__ = ["Ragged", "Shard", "dense", "ragged"]
