use crate::Expr;

#[test]
fn text_is_read_with_sql_precedence_and_displays_in_one_form() {
    for (sql, shown) in [
        ("a or b and not c = 1", "a OR (b AND NOT (c = 1))"),
        ("not a is null", "a IS NOT NULL"),
        ("a = 1 is not true", "(a = 1) IS NOT TRUE"),
        ("a not between 1 and 2 and b", "NOT (a BETWEEN 1 AND 2) AND b"),
        ("a==-1 and a!=+.50 and a<-1_000", "a = -1 AND a <> 0.50 AND a < -1000"),
        ("a in [1.5E3, 'it''s', x'0aff', null,]", "a IN (1.5e3, 'it''s', X'0AFF', NULL)"),
        ("\"in\".\"a \"\"b\"._c -- note", "\"in\".\"a \"\"b\"._c"),
        ("m['k'].\"_id\" = m[-1].e1", "m['k'].\"_id\" = m[-1].e1"),
        ("date < date '2024-5-1'", "date < DATE '2024-05-01'"),
        ("a = timestamptz '2024-05-01T00:00:00.5+02'", "a = TIMESTAMP '2024-04-30 22:00:00.500'"),
        ("a = '-0044-03-15'::date", "a = DATE '-0044-03-15'"),
        ("a = interval '-90' minutes", "a = INTERVAL '0 days -01:30:00'"),
        ("a = cast('-infinity' as double precision)", "a = '-inf'::DOUBLE"),
        ("array_has(l, time '1:02')", "list_contains(l, TIME '01:02:00')"),
    ] {
        for text in [sql, shown] {
            let parsed = Expr::parse(text).unwrap_or_else(|error| panic!("{text}: {error}"));
            assert_eq!(parsed.to_string(), shown);
        }
    }
}

#[test]
fn errors_name_the_token_at_fault() {
    for (sql, message) in [
        ("", "expected a column or a literal, found the end"),
        ("a & 1 > 2", "expected AND, OR, a comparison or the end, found `&` at character 3"),
        ("a = 1 AND\n OR b", "found `OR` at line 2, character 2"),
        ("a IN (1 2)", "expected `,` or `)`, found `2` at character 9"),
        ("a = 1; b", "found `;` at character 6"),
        ("a = 'open", "Unterminated string literal at Line: 1, Column: 5"),
        ("a = X'ABC'", "expected pairs of hex digits, found `X'ABC'`"),
        ("upper(a) = 'x'", "no function upper"),
        ("m[\"k\"] = 1", "a map key must be a literal, not the column k; a string takes single"),
        ("a = DATE '2023-02-29'", "'2023-02-29' is not a valid DATE"),
        ("a LIKE 'x' ESCAPE 'ab'", "ESCAPE takes one character, not 'ab'"),
    ] {
        let error = Expr::parse(sql).unwrap_err().to_string();
        assert!(error.contains(message), "{sql}: {error}");
    }
}

#[test]
fn deep_text_is_refused_without_overflowing_the_stack() {
    let nested = |open: &str, close: &str, levels| {
        Expr::parse(&format!("{}a{}", open.repeat(levels), close.repeat(levels)))
    };
    assert_eq!(nested("(", ")", 64).unwrap().to_string(), "a");
    assert_eq!(nested("NOT ", "", 100_001).unwrap().to_string(), "NOT a");
    for (open, close) in [
        ("(", ")"),
        ("m[", "]"),
        ("a IN (", ")"),
        ("CAST(", " AS INT)"),
        ("map_contains(", ", 1)"),
        ("", ".f"),
        ("", " IS NULL"),
    ] {
        for levels in [65, 20_000] {
            let error = nested(open, close, levels).unwrap_err();
            assert_eq!(error.to_string(), "the filter is nested more than 64 levels deep");
        }
    }
}
