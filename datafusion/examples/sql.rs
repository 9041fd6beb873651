//! Runs SQL on files. Statements come from the arguments, or else from standard input.
//!
//! ```sh
//! cargo run --release --example sql -- "SELECT count(*) FROM 'features.dally'"
//! ```

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use datafusion::arrow::util::pretty::pretty_format_batches;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::sql::parser::DFParser;

async fn run() -> Result<(), Box<dyn Error>> {
    let mut scripts: Vec<_> = std::env::args().skip(1).collect();
    if scripts.is_empty() {
        scripts.push(io::read_to_string(io::stdin())?);
    }
    let config = SessionConfig::from_env()?.with_information_schema(true);
    let context = SessionContext::new_with_config(config).enable_url_table();
    dally_datafusion::register(&context)?;
    for script in scripts {
        for statement in DFParser::parse_sql(&script)? {
            let plan = context.state().statement_to_plan(statement).await?;
            let batches = context.execute_logical_plan(plan).await?.collect().await?;
            if !batches.is_empty() {
                writeln!(io::stdout(), "{}", pretty_format_batches(&batches)?)?;
            }
        }
    }
    Ok(())
}

#[tokio::main]
async fn main() -> ExitCode {
    let Err(error) = run().await else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
