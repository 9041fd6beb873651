"""Reading bytes, in order or by offset, so that none goes unexplained."""


class FormatError(Exception):
    """The bytes disagree with the specification."""


def require(holds: object, rule: str) -> None:
    if not holds:
        raise FormatError(rule)


def same(stored: object, expected: object, what: str) -> None:
    if stored != expected:
        raise FormatError(f"{what} is {stored!r}, not {expected!r}")


def bits(bitmap: bytes, count: int) -> list[bool]:
    number = int.from_bytes(bitmap, "little")
    same(number >> count, 0, "a bitmap's padding")
    return [bool(number >> place & 1) for place in range(count)]


class Cursor:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.place = 0

    def take(self, length: int) -> bytes:
        require(self.place + length <= len(self.data), "the bytes end too soon")
        self.place += length
        return self.data[self.place - length : self.place]

    def u8(self) -> int:
        return self.take(1)[0]

    def u32(self) -> int:
        return int.from_bytes(self.take(4), "little")

    def varint(self) -> int:
        number = 0
        for shift in range(0, 64, 7):
            byte = self.u8()
            number |= (byte & 127) << shift
            if byte < 128 and number < 2**64:
                return number
        raise FormatError("a varint passes 64 bits")

    def signed(self) -> int:
        number = self.varint()
        return (number >> 1) ^ -(number & 1)

    def sized(self) -> bytes:
        return self.take(self.varint())

    def rest(self) -> bytes:
        return self.take(len(self.data) - self.place)

    def finish(self) -> None:
        same(self.rest(), b"", "what is left over")


class Region:
    """Bytes that must each be claimed exactly once."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.claims: list[tuple[int, int]] = []

    def claim(self, offset: int, length: int) -> bytes:
        require(0 <= offset <= len(self.data) - length, "a range is out of bounds")
        if length:
            self.claims.append((offset, length))
        return self.data[offset : offset + length]

    def finish(self) -> None:
        end = 0
        for offset, length in sorted(self.claims):
            same(offset, end, "the next range's offset")
            end += length
        same(end, len(self.data), "the end of the last range")
