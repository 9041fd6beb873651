//! Which files a folder or a glob takes in, on a disk or in a store.

use dally_format::error::{Result, invalid};

/// A name that a pattern takes wherever it takes all Dally files.
pub(super) const ANY_FILE: &str = "any.dally";

pub(super) fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

pub(super) fn has_extension(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("dally"))
}

/// Hidden files, markers such as `_SUCCESS` and work folders such as `_temporary` are not.
fn is_visible(name: &str, is_folder: bool) -> bool {
    !name.starts_with('.') && (!name.starts_with('_') || is_folder && name.contains('='))
}

/// Whether a scan of a folder reads the file at this path within it, which has `/` between names.
pub fn folder_takes(path: &str) -> bool {
    let pattern = Pattern::default();
    pattern.takes_path(&pattern.start(), path)
}

#[derive(Clone)]
enum Segment {
    /// `**`
    Folders,
    Name(glob::Pattern),
}

/// A glob, relative to the folder in which it starts. With no segments, it is that folder.
#[derive(Clone, Default)]
pub(super) struct Pattern {
    segments: Vec<Segment>,
    /// The glob ends in a separator, so its last name cannot be a file's.
    ends_in_folder: bool,
}

/// The segments that could match the next name of a path. Past the last, it is in a matched folder.
pub(super) type Progress = Vec<usize>;

impl Pattern {
    /// The folder before the first wildcard, with its separator, and the rest.
    pub fn split(glob: &str) -> Result<(&str, Self)> {
        let wildcard = glob.find(['*', '?', '[']).unwrap_or(glob.len());
        let start = glob[..wildcard].rfind(std::path::is_separator).map_or(0, |at| at + 1);
        let segment = |text: &str| match text {
            "**" => Ok(Segment::Folders),
            _ => glob::Pattern::new(text).map(Segment::Name),
        };
        let texts = glob[start..].split(std::path::is_separator);
        let is_name = |text: &&str| !matches!(*text, "" | ".");
        let ends_in_folder = !texts.clone().next_back().is_some_and(|last| is_name(&last));
        let segments = texts.filter(is_name).map(segment).collect::<Result<_, _>>();
        let wrong = |error: glob::PatternError| invalid(format!("{glob}: bad glob: {}", error.msg));
        Ok((&glob[..start], Self { segments: segments.map_err(wrong)?, ends_in_folder }))
    }

    pub fn start(&self) -> Progress {
        self.with_skips(vec![0])
    }

    /// Adds the positions that are reached where `**` stands for no folder.
    fn with_skips(&self, positions: Progress) -> Progress {
        let skips = |position: usize| {
            let is_folders = |segment: &&Segment| matches!(segment, Segment::Folders);
            position..=position + self.segments[position..].iter().take_while(is_folders).count()
        };
        let mut positions: Progress = positions.into_iter().flat_map(skips).collect();
        positions.sort_unstable();
        positions.dedup();
        positions
    }

    /// A name that is not visible must be asked for by its first character.
    fn matches(glob: &glob::Pattern, name: &str, is_folder: bool) -> bool {
        glob.matches(name) && (is_visible(name, is_folder) || glob.as_str().starts_with(['.', '_']))
    }

    /// Empty if nothing in this folder can match.
    pub fn enter(&self, progress: &Progress, folder: &str) -> Progress {
        let next = |&position: &usize| match self.segments.get(position) {
            Some(Segment::Name(glob)) => Self::matches(glob, folder, true).then_some(position + 1),
            Some(Segment::Folders) | None => is_visible(folder, true).then_some(position),
        };
        self.with_skips(progress.iter().filter_map(next).collect())
    }

    pub fn takes(&self, progress: &Progress, file: &str) -> bool {
        progress.iter().any(|&position| match &self.segments[position..] {
            [] => is_visible(file, false) && has_extension(file),
            [Segment::Name(glob)] => !self.ends_in_folder && Self::matches(glob, file, false),
            _ => false,
        })
    }

    /// Whether files may match at any depth from here.
    #[cfg(feature = "object-store")]
    pub fn has_any_depth(&self, progress: &Progress) -> bool {
        progress
            .iter()
            .any(|&position| !matches!(self.segments.get(position), Some(Segment::Name(_))))
    }

    /// Whether the names to come, but for the last, are like `*` or `key=*`, and so rule out little.
    #[cfg(feature = "object-store")]
    pub fn is_broad(&self, progress: &Progress) -> bool {
        let is_broad = |segment: &Segment| match segment {
            Segment::Name(glob) => glob.as_str() == "*" || glob.as_str().ends_with("=*"),
            Segment::Folders => true,
        };
        progress
            .iter()
            .any(|&position| self.segments[position..].iter().rev().skip(1).all(is_broad))
    }

    /// Whether it takes the file at this path from here.
    pub fn takes_path(&self, progress: &Progress, path: &str) -> bool {
        let mut names = path.split('/');
        let file = names.next_back().unwrap_or_default();
        self.takes(
            &names.fold(progress.clone(), |progress, name| self.enter(&progress, name)),
            file,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_take_what_a_shell_would_and_folders_whole() {
        let cases = [
            ("t/*.dally", "a.dally", true),
            ("t/*.dally", "d/a.dally", false),
            ("t/*", "d/e/a.dally", true),
            ("t/*", "d/notes.txt", false),
            ("t/*", "000000_0", true),
            ("t/*", "_SUCCESS", false),
            ("t/_*", "_a.dally", true),
            ("t/**/a.dally", "a.dally", true),
            ("t/**/a.dally", "d/e/a.dally", true),
            ("t/**/a.dally", "_temporary/a.dally", false),
            ("t/**", "_key=1/a.dally", true),
            ("t/**", "d/.a.dally", false),
            ("t/d=[12]/p?.dally", "d=2/p1.dally", true),
            ("t/d=[12]/p?.dally", "d=3/p1.dally", false),
        ];
        for (glob, path, is_taken) in cases {
            let (folder, pattern) = Pattern::split(glob).unwrap();
            let found = pattern.takes_path(&pattern.start(), path);
            assert_eq!((folder, found), ("t/", is_taken), "{glob} on {path}");
        }
    }
}
