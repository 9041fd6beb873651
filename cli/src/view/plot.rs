//! A map of a file by column and stripe, in SVG, with the bytes that scans read.

use std::cmp::Reverse;
use std::ops::Range;

use arrow_schema::Schema;
use dally::internal::inspect::LOOKUP_PARTS;

use crate::terminal::{printable, shorten};
use crate::units::{counted, ratio, size};

/// Smaller columns share the last lane, and further stripes share rows.
const MOST_LANES: usize = 10;
const MOST_ROWS: usize = 24;

const WIDTH: usize = 900;
const LEFT: usize = 84;
const RIGHT: usize = 76;
const GAP: usize = 3;
const LEAST_LANE_WIDTH: usize = 20;
const PANEL_HEIGHT: usize = 132;
/// The width of a mark, and the number of its shades.
const MARK: usize = 2;
const SHADES: u64 = 10;

/// The palest shade, which must still stand out from what is not read.
const LEAST_OPACITY: f64 = 0.28;
const UNREAD: &str = "#f0f0f0";
const READ: [&str; 2] = ["#d95f02", "#1b6ac9"];
const FAINT: &str = r##"font-size="12" fill="#59636e""##;

/// One scan.
pub struct Panel {
    pub title: &'static str,
    pub reads: Vec<Range<u64>>,
    pub total: u64,
}

/// The ranges of one stripe, each with its column.
type Stripe = Vec<(Range<u64>, usize)>;

/// A column of the picture.
struct Lane {
    name: String,
    bytes: u64,
    x: usize,
    width: usize,
    /// For each row of the picture, the ranges of the file that its cell stands for.
    cells: Vec<Vec<Range<u64>>>,
}

pub fn svg(
    query: &[String; 2],
    schema: &Schema,
    stripes: &[Stripe],
    file_bytes: u64,
    panels: [Panel; 2],
) -> String {
    let group = stripes.len().div_ceil(MOST_ROWS).max(1);
    let (lanes, rows) = (lanes(schema, stripes, group), stripes.len().div_ceil(group));
    let row_height = (PANEL_HEIGHT / rows.max(1)).clamp(12, 30);
    let totals = panels.each_ref().map(|panel| panel.total);

    let code = r#"font-size="15" font-family="monospace""#;
    let lines = query.iter().zip([26, 46]);
    let mut parts: Vec<_> = lines.map(|(line, y)| text(16, y, code, &shorten(line, 94))).collect();
    let mut y = 140;
    for Lane { name, bytes, x, width, .. } in &lanes {
        let (label, x) = (format!("{}, {}", shorten(name, 17), size(*bytes)), x + width / 2);
        parts.push(if *width > 7 * label.len() {
            text(x, y, r#"font-size="12" text-anchor="middle""#, &label)
        } else {
            let slant = format!(r#"font-size="11" transform="rotate(-40 {x} {y})""#);
            text(x, y, &slant, &shorten(name, 18))
        });
    }
    for (number, Panel { title, reads, total }) in panels.into_iter().enumerate() {
        let (reads, color, top) = (disjoint(reads), READ[number], y + 10);
        for row in 0..rows {
            let (first, last) = (row * group, stripes.len().min((row + 1) * group) - 1);
            let name =
                if group == 1 { format!("stripe {first}") } else { format!("{first}–{last}") };
            let y = top + row * row_height;
            parts.push(text(
                LEFT - 8,
                y + row_height / 2 + 3,
                &format!(r#"{FAINT} text-anchor="end""#),
                &name,
            ));
            for lane in &lanes {
                draw_cell(&mut parts, lane, &lane.cells[row], &reads, (y, row_height - GAP), color);
            }
        }
        let caption = if number == 0 {
            format!("{title} reads {} of a file of {}", size(total), size(file_bytes))
        } else {
            let change = ratio(totals[0] as f64, total as f64, ["less", "more"]);
            format!("{title} reads {}: {change}", size(total))
        };
        y = top + rows * row_height + 18;
        parts.push(text(
            LEFT,
            y,
            &format!(r#"font-size="16" font-weight="bold" fill="{color}""#),
            &caption,
        ));
        y += 14;
    }
    let legend = "Grey is never read. Paler marks are read less, the palest by a tenth at most. Narrow columns are drawn wider.";
    parts.push(text(LEFT, y + 12, FAINT, legend));
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
         viewBox=\"0 0 {WIDTH} {height}\" font-family=\"sans-serif\" fill=\"#1f2328\" \
         shape-rendering=\"crispEdges\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}\n</svg>\n",
        parts.join("\n"),
        height = y + 28,
    )
}

fn lanes(schema: &Schema, stripes: &[Stripe], group: usize) -> Vec<Lane> {
    let columns = schema.fields().iter().map(|field| field.name().as_str());
    let names = Vec::from_iter(columns.chain(LOOKUP_PARTS));
    let mut bytes = vec![0; names.len()];
    stripes.iter().flatten().for_each(|(range, column)| bytes[*column] += range.end - range.start);
    let exists = |part: &usize| *part < schema.fields().len() || bytes[*part] > 0;
    let mut shown = Vec::from_iter((0..names.len()).filter(exists));
    let parts = shown.len();
    shown.sort_by_key(|&column| Reverse(bytes[column]));
    shown.truncate(if parts > MOST_LANES { MOST_LANES - 1 } else { MOST_LANES });
    shown.sort_unstable();

    let rest = (parts - shown.len()) as u64;
    let names = shown.iter().map(|&part| names[part].to_owned());
    let names = names.chain((rest > 0).then(|| counted(rest, "other")));
    let cells = vec![Vec::new(); stripes.len().div_ceil(group)];
    let mut lanes: Vec<_> =
        names.map(|name| Lane { name, bytes: 0, x: 0, width: 0, cells: cells.clone() }).collect();
    for (number, stripe) in stripes.iter().enumerate() {
        for (range, column) in stripe {
            let lane = &mut lanes[shown.binary_search(column).unwrap_or(shown.len())];
            lane.bytes += range.end - range.start;
            lane.cells[number / group].push(range.clone());
        }
    }

    let spare = (WIDTH - LEFT - RIGHT - lanes.len() * (LEAST_LANE_WIDTH + GAP)) as f64;
    let (total, mut x) = (bytes.iter().sum::<u64>().max(1) as f64, LEFT);
    for lane in &mut lanes {
        let extra = (spare * lane.bytes as f64 / total) as usize;
        (lane.x, lane.width) = (x, LEAST_LANE_WIDTH + extra / MARK * MARK);
        x += lane.width + GAP;
    }
    lanes
}

fn draw_cell(
    parts: &mut Vec<String>,
    lane: &Lane,
    ranges: &[Range<u64>],
    reads: &[Range<u64>],
    (y, height): (usize, usize),
    color: &str,
) {
    let mut rect = |x: usize, width: usize, paint: String| {
        parts.push(format!(r#"<rect x="{x}" y="{y}" width="{width}" height="{height}" {paint}/>"#));
    };
    rect(lane.x, lane.width, format!(r#"fill="{UNREAD}""#));
    let mut x = lane.x;
    for run in shades(ranges, reads, lane.width / MARK).chunk_by(|a, b| a == b) {
        if run[0] > 0 {
            let depth = (run[0] - 1) as f64 / (SHADES - 1) as f64;
            let opacity = LEAST_OPACITY + (1.0 - LEAST_OPACITY) * depth;
            rect(x, run.len() * MARK, format!(r#"fill="{color}" opacity="{opacity:.2}""#));
        }
        x += run.len() * MARK;
    }
}

/// Lays `ranges` end to end, cuts them into `marks`, and says how many tenths of each are read.
fn shades(ranges: &[Range<u64>], reads: &[Range<u64>], marks: usize) -> Vec<u64> {
    // Counted in parts of a byte, each mark is as long as all the ranges are in bytes.
    let (mark, scale) = (length(ranges).max(1), marks as u64);
    let (mut covered, mut before) = (vec![0; marks], 0);
    for range in ranges {
        let first = reads.partition_point(|read| read.end <= range.start);
        for read in reads[first..].iter().take_while(|read| read.start < range.end) {
            let place = |at: u64| (before + at.clamp(range.start, range.end) - range.start) * scale;
            let (start, end) = (place(read.start), place(read.end));
            for at in start / mark..end.div_ceil(mark) {
                covered[at as usize] += end.min((at + 1) * mark) - start.max(at * mark);
            }
        }
        before += range.end - range.start;
    }
    covered.into_iter().map(|covered| (covered * SHADES).div_ceil(mark)).collect()
}

fn length(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(|range| range.end - range.start).sum()
}

fn disjoint(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let overlaps = next.start <= last.end;
        if overlaps {
            last.end = last.end.max(next.end);
        }
        overlaps
    });
    ranges
}

fn text(x: usize, y: usize, style: &str, content: &str) -> String {
    let content = printable(content).replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}");
    let content = content.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!(r#"<text x="{x}" y="{y}" {style}>{content}</text>"#)
}
