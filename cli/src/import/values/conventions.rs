//! Settles how each column writes numbers and dates, and says so where that is a guess.

use anyhow::{Result, bail};

use super::evidence::Evidence;
use super::{Example, number};
use crate::import::options::{DateOrder, DecimalMark, ImportOptions};

const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];
const ORDERS: [DateOrder; 2] = [DateOrder::DayFirst, DateOrder::MonthFirst];

/// What the flags and all the columns together say about numbers and dates.
pub struct Conventions {
    given_mark: Option<DecimalMark>,
    pub(super) given_order: Option<DateOrder>,
    /// For each mark and each order, a value that shows it.
    marks: [Option<Example>; 2],
    orders: [Option<Example>; 2],
    commas: bool,
    semicolons: bool,
}

impl Conventions {
    /// `delimiters` are those of the CSV files.
    pub fn new(columns: &[&Evidence], options: &ImportOptions, delimiters: &[u8]) -> Self {
        let (commas, semicolons) = (delimiters.contains(&b','), delimiters.contains(&b';'));
        let numbers = || columns.iter().filter(|column| column.has_only_numbers());
        // Without a fraction, 192.168.100.200 would prove the comma.
        let fractions = |mark: usize| numbers().filter(move |column| column.extents[mark].point);
        let comma = fractions(1).find_map(|column| column.marks.proof(1));
        // Semicolons between cells are a sign of decimal commas, so `1.234` is then in doubt.
        let expects_point = !semicolons && (commas || comma.is_none());
        let likely = fractions(0).find_map(|column| column.marks.open_question());
        let point = numbers().find_map(|column| column.marks.proof(0));
        let point = point.or(likely.filter(|_| expects_point));

        let dates = || columns.iter().filter(|column| column.may_show_date_order());
        let orders = [0, 1].map(|at| dates().find_map(|column| column.orders.proof(at)).cloned());
        let (given_mark, given_order) = (options.decimal, options.dates);
        let marks = [point.cloned(), comma.cloned()];
        Self { given_mark, given_order, marks, orders, commas, semicolons }
    }

    /// The mark under which a column of no given type must be numbers, or else is text.
    pub(super) fn usual_mark(&self) -> DecimalMark {
        let shows_only_commas = matches!(self.marks, [None, Some(_)]);
        self.given_mark.unwrap_or(MARKS[usize::from(shows_only_commas)])
    }

    /// The mark of a column of numbers.
    pub(super) fn mark(
        &self,
        column: &Evidence,
        is_declared: bool,
        note: &mut impl FnMut(String),
    ) -> Result<DecimalMark> {
        let own = MARKS.into_iter().find(|&mark| column.marks.proof(mark as usize).is_some());
        let mark = self.given_mark.or(own).unwrap_or(self.usual_mark());
        let read = |example: &Example| {
            let number = number::standardize(&example.value, mark).unwrap_or_default();
            format!("read {example} as {number}")
        };
        if let (None, Some(example)) = (self.given_mark, &column.marks.unsettled) {
            if column.marks.open_question().is_some() {
                ask_unless_one(&self.marks, example, "--decimal point or --decimal comma")?;
            }
            let is_plain = mark == DecimalMark::Point && !self.semicolons;
            let proof = column.marks.proof(mark as usize).or(self.marks[mark as usize].as_ref());
            if let Some(proof) = proof.filter(|_| !is_plain || example.value.contains(',')) {
                note(format!("{}, going by {proof}; --decimal settles it", read(example)));
                return Ok(mark);
            }
        }
        let may_be_a_list = self.commas && self.given_mark.is_none() && mark == DecimalMark::Comma;
        let list = column.marks.proof(1).filter(|_| may_be_a_list);
        if let (false, Some(example)) =
            (is_declared, column.grouped[mark as usize].as_ref().or(list))
        {
            note(format!("{}; --schema can keep it as a string", read(example)));
        }
        Ok(mark)
    }

    /// The order that the flag or else the column itself gives.
    pub(super) fn certain_order(&self, column: &Evidence) -> Option<DateOrder> {
        let own = ORDERS.into_iter().find(|&order| column.orders.proof(order as usize).is_some());
        self.given_order.filter(|&order| order != DateOrder::Text).or(own)
    }

    /// The order of a column of dates.
    pub(super) fn order(
        &self,
        column: &Evidence,
        is_declared: bool,
        note: &mut impl FnMut(String),
    ) -> Result<DateOrder> {
        let shown = ORDERS.into_iter().find(|&order| self.orders[order as usize].is_some());
        let order = self.certain_order(column).or(shown).unwrap_or_default();
        if self.given_order == Some(order) {
            return Ok(order);
        }
        if let Some(example) = &column.orders.unsettled {
            // Between points, the day nearly always comes first.
            let is_customary = shown.is_none() && !column.has_undotted_dates;
            if column.orders.open_question().is_some() && !is_customary {
                ask_unless_one(&self.orders, example, "--dates day-first, month-first or text")?;
            }
            let proof = column.orders.proof(order as usize);
            let proof = proof.or(self.orders[order as usize].as_ref());
            let reason = proof.map(|proof| format!(", going by {proof}")).unwrap_or_default();
            let first = if order == DateOrder::DayFirst { "day" } else { "month" };
            note(format!("read {example} as a date, {first} first{reason}; --dates settles it"));
        } else if let (false, Some(example)) = (is_declared, &column.version) {
            note(format!("read {example} as a date; --schema can keep it as a string"));
        }
        Ok(order)
    }
}

/// Fails unless the input shows just one of two readings.
fn ask_unless_one(shown: &[Option<Example>; 2], doubt: &Example, flags: &str) -> Result<()> {
    let rivals = match shown {
        [None, None] => String::new(),
        [Some(one), Some(other)] => format!(", and the input has both {one} and {other}"),
        _ => return Ok(()),
    };
    bail!("{doubt} can be read in two ways{rivals}; give {flags}")
}
