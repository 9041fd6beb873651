"""The manifests of a versioned data set, and their lists of files."""

import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace as Record
from urllib.parse import unquote_to_bytes

from checksums import crc
from container import read_file
from cursor import Cursor, require, same
from partitions import NANOSECONDS
from plans import fixed
from schema import TEXTS, Type, read_schema
from shapes import type_shape
from stats import rank

LAST_VERSION = 999_999_999_999
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def text(cursor: Cursor) -> str:
    return cursor.sized().decode()


def texts(cursor: Cursor) -> list[str]:
    return [text(cursor) for _ in range(cursor.varint())]


def flag(cursor: Cursor) -> bool:
    value = cursor.u8()
    require(value <= 1, "a flag is neither 0 nor 1")
    return bool(value)


def path(cursor: Cursor) -> str:
    own = text(cursor)
    names = set(own.split("/"))
    require(not names & {"", ".", ".."} and not set(own) & set("\\:\0"), "a bad path")
    return own


def unseal(data: bytes, magic: bytes) -> Cursor:
    cursor = Cursor(data[:-4])
    same(cursor.take(8), magic, "the magic")
    same(Cursor(data[-4:]).u32(), crc(data[:-4]), "the checksum")
    same(cursor.u32(), 1, "the format")
    return cursor


def read_bounds(data: bytes) -> dict[int, tuple[int, list[bytes]]]:
    cursor, columns = Cursor(data), {}
    while cursor.place < len(data):
        column, tag = cursor.varint(), cursor.varint()
        require(1 <= tag <= 6, "an impossible entry of bounds")
        require(column not in columns, "a column has bounds twice")
        nulls, has_ends = divmod(tag - 1, 2)
        columns[column] = nulls, [cursor.sized() for _ in range(2 * has_ends)]
    return columns


def read_files(cursor: Cursor) -> list[Record]:
    files = [
        Record(
            path=path(cursor),
            bytes=cursor.varint(),
            checksum=cursor.u32(),
            rows=cursor.varint(),
            stripes=cursor.varint(),
            bounds=read_bounds(cursor.sized()),
        )
        for _ in range(cursor.varint())
    ]
    cursor.finish()
    return files


def read_list(folder: Path, cursor: Cursor) -> list[Record]:
    data = (folder / "_data" / path(cursor)).read_bytes()
    files = read_files(unseal(data, b"DALLYLST"))
    same(cursor.take(4), data[-4:], "the list's checksum")
    same(cursor.varint(), len(files), "the list's number of files")
    same(cursor.varint(), sum(file.rows for file in files), "the list's rows")
    return files


def read_manifest(folder: Path, data: bytes) -> Record:
    cursor = unseal(data, b"DALLYLOG")
    manifest = Record(
        version=cursor.varint(),
        time=cursor.signed(),
        operation=text(cursor),
        writer=text(cursor),
        schema=read_schema(cursor.sized())[0],
        partition_by=texts(cursor),
        row_copy=flag(cursor),
        indexed=texts(cursor),
        sorted_by=texts(cursor),
        tokens=[
            (text(cursor), text(cursor), cursor.varint())
            for _ in range(cursor.varint())
        ],
        writer_features=texts(cursor),
        sections=[(text(cursor), cursor.sized()) for _ in range(cursor.varint())],
        listed=read_list(folder, cursor) if flag(cursor) else [],
        own=read_files(cursor),
    )
    require(re.fullmatch(r"\d+-\d+-[0-9a-f]{16}", manifest.writer), "a writer's name")
    return manifest


def read_versions(folder: Path) -> list[Record]:
    """The latest first."""
    manifests = []
    for file in sorted((folder / "_versions").iterdir()):
        manifests.append(read_manifest(folder, file.read_bytes()))
        number = manifests[-1].version
        same(file.name, f"{LAST_VERSION - number:012}.v{number}", "a manifest's name")
    return manifests


def partition_value(type_: Type, encoded: str) -> bytes | bool | None:
    """What a folder's name says, as a stream holds it."""
    if encoded == "__HIVE_DEFAULT_PARTITION__":
        return None
    own = unquote_to_bytes(encoded).decode()
    if type_.name in TEXTS:
        return own.encode()
    match type_.name:
        case "bool":
            return {"true": True, "false": False}[own]
        case "date32[day]":
            number = (date.fromisoformat(own) - EPOCH.date()).days
        case "timestamp":
            time = datetime.fromisoformat(own)
            elapsed = time.replace(tzinfo=time.tzinfo or UTC) - EPOCH
            nanoseconds = elapsed // timedelta(microseconds=1) * 1000
            number = nanoseconds // NANOSECONDS[type_.parameters[0]]
        case "decimal":
            number = int(Decimal(own).scaleb(type_.parameters[2]))
        case _:
            number = int(own)
    return fixed(number, type_shape(type_).width)


def read_columns(folder: Path, manifest: Record, entry: Record) -> dict[str, list]:
    """A file's values, once they are known to agree with its entry."""
    data = (folder / "_data" / entry.path).read_bytes()
    same(len(data), entry.bytes, "a file's length")
    same(Cursor(data[-12:]).u32(), entry.checksum, "a footer's checksum")
    table = read_file(data)
    same(sum(stripe.rows for stripe in table.stripes), entry.rows, "a file's rows")
    same(len(table.stripes), entry.stripes, "a file's stripes")
    columns = {field.name: [None] * entry.rows for field in manifest.schema.fields}
    for at, field in enumerate(table.schema.fields):
        columns[field.name] = [
            v for stripe in table.stripes for v in stripe.columns[at]
        ]
    for column, (nulls, ends) in entry.bounds.items():
        field = manifest.schema.fields[column]
        is_dictionary = field.type.name == "dictionary"
        type_ = field.type.parameters[1] if is_dictionary else field.type
        values = [
            rank(type_, bytes([v]) if isinstance(v, bool) else v[:48])
            for v in columns[field.name]
            if v is not None
        ]
        require(nulls == 1 or len(values) == (0 if nulls else entry.rows), "the nulls")
        if ends:
            low, high = (rank(type_, end) for end in ends)
            require(
                all(low <= value <= high for value in values),
                "a value is out of bounds",
            )
    folders = [name.split("=") for name in entry.path.split("/")[:-1]]
    keys = [unquote_to_bytes(key).decode() for key, _ in folders]
    same(keys, manifest.partition_by, "the keys of a file's folders")
    types = {field.name: field.type for field in manifest.schema.fields}
    for key, (_, value) in zip(keys, folders, strict=True):
        own = partition_value(types[key], value)
        same(set(columns[key]), {own}, "a partition's value")
    return columns
