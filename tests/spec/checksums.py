"""Checksums, the hash of a stored key, and sealed blocks."""

from collections.abc import Iterable

from awscrt.checksums import crc32c as crc
from cursor import require, same


def mix(x: int) -> int:
    x = (x ^ x >> 16) * 0x85EBCA6B % 2**32
    x = (x ^ x >> 13) * 0xC2B2AE35 % 2**32
    return x ^ x >> 16


def key_hash(key: bytes) -> int:
    return mix(crc(key))


def unseal(blocks: Iterable[bytes], salt: int) -> list[bytes]:
    payloads = []
    for number, block in enumerate(blocks):
        payload, seal = block[:-4], int.from_bytes(block[-4:], "little")
        if block:
            require(payload, "an empty payload has a seal")
            same(seal, crc(payload) ^ mix((salt + number) % 2**32), "a seal")
        payloads.append(payload)
    return payloads
