//! Progress, which shows on a terminal only and is erased when it is dropped.

use std::path::Path;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// A bar that runs to `length`.
pub fn bar(message: &'static str, length: u64) -> ProgressBar {
    styled(ProgressBar::new(length), "{msg} {wide_bar} {percent}%, {eta} left")
        .with_message(message)
}

/// Like [`bar`], for an unknown number of rows.
pub fn row_counter() -> ProgressBar {
    styled(ProgressBar::new_spinner(), "{spinner} {human_pos} rows in {elapsed}")
}

/// Like [`bar`], for an unknown number of bytes.
pub fn byte_counter() -> ProgressBar {
    styled(ProgressBar::new_spinner(), "{spinner} {decimal_bytes} in {elapsed}")
}

/// Rows on standard output may reach the terminal, where a bar would garble them.
pub fn hide_if_rows_show(bar: &ProgressBar, output: &Path) {
    if output == "-" {
        bar.finish_and_clear();
        bar.set_draw_target(ProgressDrawTarget::hidden());
    }
}

fn styled(bar: ProgressBar, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}
