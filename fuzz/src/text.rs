//! Asking a sound file for any filter, projection or state of a loader.

use dally::{Bytes, Column, Expr, KeysAs, Loader, LoaderOptions, Result, Scan, Table};

use crate::untrusted::{PATH_COLUMNS, PATH_FILTERS, validate};

const FILTERS: [&str; 5] = [
    "hash(@) % 10 < 8 OR -@ * 2.5 / (@ - 1) BETWEEN 1 AND 1e3",
    "regexp_matches(lower(@::VARCHAR), '^a.*\\d', 'i') AND @ NOT ILIKE 'x!%' ESCAPE '!'",
    "TRY_CAST(@ AS DECIMAL(9, 2)) IS DISTINCT FROM CAST('0x1F' AS HUGEINT)",
    "map_contains(@, 'a') OR (@['b'].c < INTERVAL 3 DAYS) IS NOT TRUE",
    "@ NOT IN (NULL, 7, TIMESTAMPTZ '2024-05-01 12:30+02', 'NaN'::DOUBLE)",
];
const PROJECTIONS: [&str; 3] = ["@[*] AS p, #0", "@[LIKE 'a%' ESCAPE '!']", "@[1,'a',X'00'].x"];
/// The examples take turns among the columns, and start anew for each so many times.
const ROUNDS: usize = 2;

#[derive(Clone, Copy)]
pub enum Text {
    Filter,
    Projection,
    LoaderState,
}

impl Text {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "filter" => Some(Self::Filter),
            "projection" => Some(Self::Projection),
            "state" => Some(Self::LoaderState),
            _ => None,
        }
    }

    /// Texts for the fuzzer to start from.
    pub fn examples(self, table: &Table) -> Vec<String> {
        let forms = match self {
            Self::Filter => [&FILTERS[..], &PATH_FILTERS].concat(),
            Self::Projection => [&PROJECTIONS[..], &PATH_COLUMNS].concat(),
            Self::LoaderState => {
                return vec![loader(table).and_then(|own| own.state(1)).expect("a state")];
            }
        };
        let schema = table.schema();
        let names = schema.fields().iter().map(|field| Column::new(field.name()).to_string());
        let rounds =
            (0..ROUNDS).flat_map(|round| forms.iter().zip(names.clone().cycle().skip(round)));
        rounds.map(|(form, name)| form.replace('@', &name)).collect()
    }
}

fn first_rows(table: &Table) -> Scan {
    table.scan().threads(1).limit(100)
}

fn loader(table: &Table) -> Result<Loader> {
    let scan = table.scan().threads(1).select([Column::at(0)]);
    Loader::new(&scan, LoaderOptions::new(16).seed(1))
}

fn drain(scan: Scan) -> Result<()> {
    scan.batches()?.try_for_each(|batch| batch.map(|one| validate(&one)))
}

/// Any error will do, but no panic and no invalid array.
pub fn ask(file: &Bytes, kind: Text, text: &str) {
    let table = Table::from_bytes(file.clone()).expect("a sound file");
    _ = match kind {
        Text::Filter => Expr::parse(text).map(|filter| {
            let count =
                |prunes| table.scan().threads(1).filter(filter.clone()).prune(prunes).count();
            // A condition that fails may be spared by pruning.
            if let (Ok(pruned), Ok(unpruned)) = (count(true), count(false)) {
                assert_eq!(pruned, unpruned, "pruning changes what {filter} keeps");
            }
        }),
        Text::Projection => [KeysAs::Map, KeysAs::Struct, KeysAs::Columns]
            .into_iter()
            .try_for_each(|form| drain(first_rows(&table).columns([text]).keys_as(form))),
        Text::LoaderState => loader(&table).and_then(|mut loader| {
            loader.load_state(text)?;
            loader.batches(0, 1)?.take(1).try_for_each(|batch| batch.map(|one| validate(&one)))
        }),
    };
}
