//! The values of attributes, which are all text.

use rand::Rng;

use super::text::{WORDS, hex, word};
use super::{log_normal, skewed};

const STATEMENTS: usize = 3000;
const URL_PATHS: usize = 200;

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    /// One of a few pairs of words.
    Choice,
    Number,
    Uuid,
    Url,
    /// Long text that repeats.
    Statement,
    User,
    Status,
}

#[derive(Clone, Debug)]
pub(super) struct Values {
    /// For each key, how many values it has if it is a [`Kind::Choice`].
    choices: Vec<usize>,
    word_pairs: Vec<String>,
    statements: Vec<String>,
}

impl Values {
    pub(super) fn new(keys: usize, rng: &mut impl Rng) -> Self {
        let choices = (0..keys).map(|_| rng.random_range(1..30)).collect();
        let word_pairs = WORDS.iter().flat_map(|a| WORDS.map(|b| format!("{a}_{b}"))).collect();
        let statements = (0..STATEMENTS).map(|table| {
            let columns: Vec<_> = (0..rng.random_range(2..14)).map(|_| word(rng)).collect();
            format!("SELECT {} FROM t{table} WHERE id = ?", columns.join(", "))
        });
        Self { choices, word_pairs, statements: statements.collect() }
    }

    /// The key's number gives it words and a magnitude of its own.
    pub(super) fn draw(&self, key: usize, kind: Kind, rng: &mut impl Rng) -> String {
        match kind {
            Kind::Choice => {
                let pair = key * 31 + skewed(self.choices[key], rng);
                self.word_pairs[pair % self.word_pairs.len()].clone()
            }
            Kind::Number => log_normal((key % 9) as f64, 1.0, rng).to_string(),
            Kind::Uuid => [8, 4, 4, 4, 12].map(|digits| hex(digits, rng)).join("-"),
            Kind::Url => {
                let path = &self.word_pairs[skewed(URL_PATHS, rng)];
                format!("https://api.example.com/v2/{path}/{}", skewed(10_000_000, rng))
            }
            Kind::Statement => self.statements[skewed(STATEMENTS, rng)].clone(),
            Kind::User => format!("u{}", rng.random_range(1_000_000..1_200_000)),
            Kind::Status => status(rng).into(),
        }
    }
}

fn status(rng: &mut impl Rng) -> &'static str {
    match rng.random_range(0..100) {
        0..85 => "200",
        85..91 => "204",
        91..95 => "302",
        95..99 => "404",
        _ => "500",
    }
}
