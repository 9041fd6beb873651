//! The SQL in the manual runs.

use crate::documents::documents;
use crate::support::{Session, stripes_of};

#[tokio::test]
async fn the_manual_s_statements_run() {
    let (session, mut answers) = (Session::new(), Vec::new());
    let events = [200, 503].map(|code| format!(r#"{{"http":{{"status":{code}}},"tags":["db"]}}"#));
    session.put("events.dally", &documents(events), stripes_of(2));
    let visits = dally::Versioned::at(session.path("visits"));
    [0..2, 2..4].into_iter().for_each(|ids| crate::versions::append(&visits, "mon", ids));
    for block in include_str!("../../../docs/datafusion.md").split("```sql").skip(1) {
        let statements = block.split("```").next().unwrap().replace("'data/", "'~/");
        for statement in statements.split(';').filter(|text| !text.trim().is_empty()) {
            answers.push(session.run(statement).await);
        }
    }
    for expected in ["1 Luna|3 Sol", "1 db"] {
        assert!(answers.iter().any(|rows| rows == expected), "{answers:?}");
    }
}
