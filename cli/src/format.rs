//! File formats and compression, known by extension or by first bytes.

use std::path::Path;

use clap::ValueEnum;

use crate::place;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Dally,
    Parquet,
    Arrow,
    Arrows,
    Csv,
    Tsv,
    Jsonl,
    Json,
}

impl Format {
    /// The format that `path` names, looking past `.gz` and `.zst`.
    pub fn of_path(path: &Path) -> Option<Self> {
        let path = place::without_query(path);
        let compressed = Compression::of_path(path).is_some();
        let path = if compressed { Path::new(path.file_stem()?) } else { path };
        match extension(path)?.as_str() {
            "pq" => Some(Self::Parquet),
            "feather" | "ipc" => Some(Self::Arrow),
            "tab" => Some(Self::Tsv),
            "ndjson" => Some(Self::Jsonl),
            other => Self::from_str(other, false).ok(),
        }
    }

    /// The format of a file that starts with `head`. CSV is what is left.
    pub fn of_content(head: &[u8]) -> Self {
        // Byte-order marks and the zero bytes of UTF-16 are in the way.
        let mut marks = head.iter().filter(|byte| byte.is_ascii_graphic());
        match head {
            [b'D', b'A', b'L', b'L', b'Y', version, ..] if *version < b'\t' => Self::Dally,
            [b'P', b'A', b'R', b'1' | b'E', ..] => Self::Parquet,
            [b'A', b'R', b'R', b'O', b'W', b'1', ..] => Self::Arrow,
            [0xFF, 0xFF, 0xFF, 0xFF, ..] => Self::Arrows,
            _ => match (marks.next(), marks.next()) {
                (Some(b'{'), Some(b'"' | b'}')) => Self::Jsonl,
                (Some(b'['), Some(b'{' | b']')) => Self::Json,
                _ => Self::Csv,
            },
        }
    }

    pub fn is_csv(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv)
    }

    pub fn is_json(self) -> bool {
        matches!(self, Self::Jsonl | Self::Json)
    }

    pub fn is_text(self) -> bool {
        self.is_csv() || self.is_json()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    pub fn of_path(path: &Path) -> Option<Self> {
        match extension(path)?.as_str() {
            "gz" | "gzip" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// The extension of `path`, if it names another way to pack a file.
    pub fn unsupported(path: &Path) -> Option<String> {
        extension(path).filter(|name| ["xz", "bz2", "lz4", "zip", "7z", "tar"].contains(&&**name))
    }

    pub fn of_content(head: &[u8]) -> Option<Self> {
        match head {
            [0x1F, 0x8B, ..] => Some(Self::Gzip),
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }
}

fn extension(path: &Path) -> Option<String> {
    Some(place::without_query(path).extension()?.to_str()?.to_ascii_lowercase())
}
