//! Prints Markdown tables, a row at a time.

/// Starts a table. `header` has its columns between bars.
pub fn table(title: &str, header: &str) {
    let rule = "| --- ".repeat(header.split('|').count());
    println!("\n### {title}\n\n| {header} |\n{rule}|");
}

/// Adds a row to the last table.
pub fn row(cells: &[String]) {
    println!("| {} |", cells.join(" | "));
}

/// Three significant digits, or all before the point.
pub fn number(value: f64) -> String {
    let decimals = match value {
        0.0 | 99.95.. => 0,
        9.995.. => 1,
        1.0.. => 2,
        _ => 3,
    };
    format!("{value:.decimals$}")
}

/// Seconds, shown in milliseconds.
pub fn milliseconds(seconds: f64) -> String {
    number(seconds * 1e3)
}

/// Bytes, shown in millions.
pub fn megabytes(bytes: u64) -> String {
    number(bytes as f64 / 1e6)
}

/// The first figure as a multiple of the second.
pub fn ratio(figure: f64, base: f64) -> String {
    format!("{:.2}x", figure / base)
}
