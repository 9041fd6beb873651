//! Standard output and messages, as text that is safe to show.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

static PIPE_IS_CLOSED: AtomicBool = AtomicBool::new(false);

/// Standard output. Only here is a broken pipe harmless: on a network it is a failure.
pub struct Stdout;

impl Stdout {
    pub fn is_closed() -> bool {
        PIPE_IS_CLOSED.load(Relaxed)
    }

    fn watch<T>(outcome: io::Result<T>) -> io::Result<T> {
        outcome.inspect_err(|error| {
            PIPE_IS_CLOSED.fetch_or(error.kind() == io::ErrorKind::BrokenPipe, Relaxed);
        })
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Self::watch(io::stdout().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Self::watch(io::stdout().flush())
    }
}

/// Prints `text` and a line end on standard output.
pub fn say(text: impl Display) -> io::Result<()> {
    Stdout.write_all(format!("{text}\n").as_bytes()).map_err(name_stdout)
}

/// As [`say`], but a closed pipe stops nothing. For a command whose exit status is its answer.
pub fn say_if_heard(text: impl Display) -> io::Result<()> {
    match io::stdout().write_all(format!("{text}\n").as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.map_err(name_stdout),
    }
}

fn name_stdout(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write standard output: {error}"))
}

/// The columns that standard output has room for, if it is a terminal or `COLUMNS` says.
pub fn width() -> Option<usize> {
    let given = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let measured = || Some(console::Term::stdout().size_checked()?.1.into());
    given.or_else(measured).filter(|&columns| columns > 0)
}

/// As much of `text` as fits in `width` columns, with an ellipsis if that is not all.
pub fn shorten(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let mut used = 1;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// Whether a terminal would act on `c` instead of showing it.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// `text` with its control characters written as escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if is_control(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

/// The start of `text`, in quotes, for a message.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", shorten(&printable(text), 60))
}

/// Prints a line on standard error.
pub fn tell(message: impl Display) {
    // There is nowhere left to report a failure of standard error.
    let _ = writeln!(io::stderr(), "{}", printable(&message.to_string()));
}

/// Prints the first few of `notes`.
pub fn tell_notes(notes: &[String]) {
    const MOST: usize = 20;
    for note in notes.iter().take(MOST) {
        tell(format_args!("note: {note}"));
    }
    if notes.len() > MOST {
        tell(format_args!("note: and {} more notes", notes.len() - MOST));
    }
}
