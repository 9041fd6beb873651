//! The SQL in the manual runs.

use crate::support::Session;

#[tokio::test]
async fn the_manual_s_statements_run() {
    let (session, mut answers) = (Session::new(), Vec::new());
    for block in include_str!("../../../docs/datafusion.md").split("```sql").skip(1) {
        let statements = block.split("```").next().unwrap().replace("'data/", "'~/");
        for statement in statements.split(';').filter(|text| !text.trim().is_empty()) {
            answers.push(session.run(statement).await);
        }
    }
    assert!(answers.iter().any(|rows| rows == "1 Luna|3 Sol"), "{answers:?}");
}
