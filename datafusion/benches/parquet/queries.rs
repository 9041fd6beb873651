//! What is asked.

use crate::files::Table;

pub struct Query {
    pub name: &'static str,
    pub table: Table,
    /// The table is `t`.
    pub sql: String,
}

const TPCH_1: &str = "
    SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),
        sum(l_extendedprice * (1 - l_discount)),
        sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
        avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
    FROM t WHERE l_shipdate <= DATE '1998-09-02'
    GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus";

const TPCH_6: &str = "
    SELECT sum(l_extendedprice * l_discount) FROM t
    WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'
        AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24";

pub fn all() -> Vec<Query> {
    let keys = |map, count| (0..count).map(move |place| format!("{map}[{}]", place * 10));
    let keys: Vec<_> = keys("dense_features", 15).chain(keys("sparse_features", 15)).collect();
    let scattered = "SELECT * FROM t WHERE pipeline_labels['scattered'] IS NOT NULL";
    let query = |name, table, sql: &str| Query { name, table, sql: sql.into() };
    vec![
        query("q2", Table::Features, scattered),
        query("keys", Table::Features, &format!("SELECT id, {} FROM t", keys.join(", "))),
        query("tpch1", Table::Lineitem, TPCH_1),
        query("tpch6", Table::Lineitem, TPCH_6),
    ]
}
