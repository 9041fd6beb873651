//! Which row each place of each global batch gets.
//!
//! Think of an epoch as a grid, with a row for each *step* and a column for each *lane*, that is, each
//! place in a global batch. A rank has some adjacent lanes, and a worker every so many steps.
//!
//! The shuffle cuts the grid into *tiles* of a few lanes and a *window* of steps, and fills each with one
//! run of neighbouring rows. So whatever the ranks, each reads whole runs. The table is cut into as many
//! *strata* as there are tiles across, and each window takes one run from each stratum. So every global
//! batch has rows from all parts of the table, even if that is sorted.

use std::ops::Range;

use super::LoaderOptions;
use super::random::{Key, Purpose};

/// A global batch draws on at least this many runs, unless it has fewer rows.
const LEAST_RUNS: u64 = 128;
/// It takes at most this many rows from one.
const MOST_TILE_LANES: u64 = 8;
/// A run has a part for each remainder of the step, in this order. So each of 2, 4 or 8 workers finds
/// all its rows of a run side by side.
const PARTS: [u64; 8] = [0, 4, 2, 6, 1, 5, 3, 7];

/// One epoch, as one rank sees it. Rows are numbered among those that the epoch uses.
#[derive(Clone)]
pub(super) struct Order {
    rows: u64,
    lanes: u64,
    full_steps: u64,
    /// The rows of a last step that is not full, if there is to be one.
    rest: u64,
    rank: u64,
    world_size: u64,
    shuffle: Option<Shuffle>,
}

#[derive(Clone, Copy)]
struct Shuffle {
    seed: u64,
    epoch: u64,
    tile_lanes: u64,
    window_steps: u64,
}

struct Tile<'a> {
    first_row: u64,
    lanes: Range<u64>,
    window: Range<u64>,
    /// Those of the window that are wanted, and how many wanted ones come before.
    steps: &'a [u64],
    steps_before: usize,
}

/// Where a row is among some batches.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub batch: u32,
    pub row: u32,
}

/// That of a row which is not wanted.
const NOWHERE: Place = Place { batch: u32::MAX, row: 0 };

/// Some rows in their own order, each with its place.
pub(super) struct Draw {
    pub rows: Vec<u64>,
    pub places: Vec<Place>,
}

/// A multiplier that permutes `0..count`, and takes neighbours far apart.
fn golden_step(count: u64) -> u64 {
    let divisor = |mut a: u64, mut b: u64| {
        while b > 0 {
            (a, b) = (b, a % b);
        }
        a
    };
    (count * 618 / 1000..).find(|step| divisor(*step, count) == 1).unwrap_or(1)
}

impl Order {
    pub fn new(options: &LoaderOptions, rows: u64, epoch: u64) -> Self {
        let (lanes, run_rows) = (options.global_batch_rows(), options.run_rows as u64);
        let tile_lanes = (lanes / LEAST_RUNS).clamp(1, MOST_TILE_LANES).min(run_rows);
        let window_steps = run_rows / tile_lanes;
        Self {
            rows,
            lanes,
            full_steps: rows / lanes,
            rest: if options.drops_last { 0 } else { rows % lanes },
            rank: options.rank as u64,
            world_size: options.world_size as u64,
            shuffle: options.seed.map(|seed| Shuffle { seed, epoch, tile_lanes, window_steps }),
        }
    }

    pub fn steps(&self) -> u64 {
        self.full_steps + u64::from(self.rest > 0)
    }

    /// Reading is cheapest in whole multiples of this many steps.
    pub fn window_steps(&self) -> u64 {
        self.shuffle.map_or(1, |shuffle| shuffle.window_steps)
    }

    /// The rank's lanes at a step.
    pub fn lanes(&self, step: u64) -> Range<u64> {
        let all = u128::from(if step < self.full_steps { self.lanes } else { self.rest });
        let bound = |rank: u64| (all * u128::from(rank) / u128::from(self.world_size)) as u64;
        bound(self.rank)..bound(self.rank + 1)
    }

    /// The rank's rows at these ascending steps.
    pub fn draw(&self, steps: &[u64]) -> Draw {
        let most = steps.len() * self.lanes(0).count();
        let mut draw = Draw { rows: Vec::with_capacity(most), places: Vec::with_capacity(most) };
        let shuffled =
            self.shuffle.map_or(0, |_| steps.partition_point(|at| *at < self.full_steps));
        if let Some(shuffle) = self.shuffle {
            let (mut tiles, mut places) = (self.tiles(shuffle, &steps[..shuffled]), Vec::new());
            tiles.sort_unstable_by_key(|tile| tile.first_row);
            tiles.iter().for_each(|tile| self.fill(shuffle, tile, &mut places, &mut draw));
        }
        for (step, batch) in steps.iter().zip(0..).skip(shuffled) {
            draw.rows.extend(self.lanes(*step).map(|lane| step * self.lanes + lane));
            draw.places
                .extend((0..self.lanes(*step).count() as u32).map(|row| Place { batch, row }));
        }
        // The table starts anywhere, so that runs, and the rows that are left over, differ by epoch.
        if let Some(Shuffle { seed, epoch, .. }) = self.shuffle {
            let start = Key::of(seed, epoch, Purpose::Rotation).below(self.rows);
            let wrapped = draw.rows.partition_point(|row| row + start < self.rows);
            draw.rows[..wrapped].iter_mut().for_each(|row| *row += start);
            draw.rows[wrapped..].iter_mut().for_each(|row| *row -= self.rows - start);
            draw.rows.rotate_left(wrapped);
            draw.places.rotate_left(wrapped);
        }
        draw
    }

    /// The tiles that have some of the rank's lanes at these steps.
    fn tiles<'a>(&self, shuffle: Shuffle, steps: &'a [u64]) -> Vec<Tile<'a>> {
        let Shuffle { seed, epoch, tile_lanes, window_steps } = shuffle;
        let [strata, runs] = [Purpose::Strata, Purpose::Runs].map(|own| Key::of(seed, epoch, own));
        // A narrower last column, and a shorter last window, are not permuted with the others.
        let permute =
            |key: Key, at: u64, full: u64| if at < full { key.permute(at, full) } else { at };
        let (own, mut tiles, mut steps_before) = (self.lanes(0), Vec::new(), 0);
        for steps in steps.chunk_by(|a, b| a / window_steps == b / window_steps) {
            let number = steps[0] / window_steps;
            let window = number * window_steps..self.full_steps.min((number + 1) * window_steps);
            for column in own.start / tile_lanes..own.end.div_ceil(tile_lanes) {
                let lanes = column * tile_lanes..self.lanes.min((column + 1) * tile_lanes);
                let stratum = permute(strata.at(number), column, self.lanes / tile_lanes);
                let run = permute(runs.at(stratum), number, self.full_steps / window_steps);
                let first_row = stratum * tile_lanes * self.full_steps
                    + run * window_steps * (lanes.end - lanes.start);
                tiles.push(Tile { first_row, lanes, window: window.clone(), steps, steps_before });
            }
            steps_before += steps.len();
        }
        tiles
    }

    /// Appends the wanted rows of a tile. `places` is scratch space.
    fn fill(&self, shuffle: Shuffle, tile: &Tile, places: &mut Vec<Place>, draw: &mut Draw) {
        let (own, width) = (self.lanes(0), tile.lanes.end - tile.lanes.start);
        let lanes = tile.lanes.start.max(own.start)..tile.lanes.end.min(own.end);
        let (height, period) = (tile.window.end - tile.window.start, PARTS.len() as u64);
        let key = Key::of(shuffle.seed, shuffle.epoch, Purpose::Rows).at(tile.first_row);
        // For each part: its first row, its rows, and how they are permuted.
        let (mut parts, mut rows) = ([[0; 4]; PARTS.len()], 0);
        for part in PARTS.into_iter().filter(|part| *part < height) {
            let count = (height - part).div_ceil(period) * width;
            parts[part as usize] = [rows, count, golden_step(count), key.at(part).below(count)];
            rows += count;
        }
        places.clear();
        places.resize(rows as usize, NOWHERE);
        for (step, batch) in tile.steps.iter().zip(tile.steps_before as u32..) {
            let step = step - tile.window.start;
            let [first, count, stride, offset] = parts[(step % period) as usize];
            let mut row = ((step / period * width + lanes.start - tile.lanes.start) * stride
                + offset)
                % count;
            for lane in lanes.clone() {
                places[(first + row) as usize] = Place { batch, row: (lane - own.start) as u32 };
                row += stride;
                row -= if row >= count { count } else { 0 };
            }
        }
        let mut row = tile.first_row;
        for run in places.split(|place| place.batch == NOWHERE.batch) {
            draw.rows.extend(row..row + run.len() as u64);
            draw.places.extend_from_slice(run);
            row += run.len() as u64 + 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rows of each of the rank's batches.
    fn batches(options: &LoaderOptions, rows: u64) -> Vec<Vec<u64>> {
        let order = Order::new(options, rows, 0);
        let batch = |steps: &[u64]| {
            let Draw { rows, places } = order.draw(steps);
            let mut all = vec![vec![0; options.batch_rows]; steps.len()];
            for (row, place) in rows.into_iter().zip(places) {
                all[place.batch as usize][place.row as usize] = row;
            }
            all
        };
        Vec::from_iter(0..order.steps()).chunks(300).flat_map(batch).collect()
    }

    /// Saved states depend on these.
    #[test]
    fn the_order_never_changes() {
        let options = LoaderOptions::new(1024).seed(7);
        let all = batches(&options, 600_000);
        assert_eq!(
            [all[0][0], all[0][1], all[300][777], all[584][1023]],
            [50241, 50144, 559472, 282429]
        );
    }

    #[test]
    fn batches_of_sorted_rows_are_about_as_alike_as_after_a_perfect_shuffle() {
        const ROWS: u64 = 2_000_000;
        for (batch_rows, world_size) in [(1024, 1), (256, 1), (256, 8), (100, 3)] {
            let options = LoaderOptions::new(batch_rows).seed(1).rank(0, world_size);
            let mean = |rows: &Vec<u64>| rows.iter().sum::<u64>() as f64 / batch_rows as f64;
            let means = Vec::from_iter(batches(&options, ROWS).iter().map(mean));
            let squares: f64 = means.iter().map(|mean| (mean - ROWS as f64 / 2.0).powi(2)).sum();
            let perfect = ROWS as f64 / (12.0 * batch_rows as f64).sqrt();
            let spread = (squares / means.len() as f64).sqrt() / perfect;
            assert!(spread < 4.0, "{spread} for {world_size} batches of {batch_rows}");
        }
    }
}
