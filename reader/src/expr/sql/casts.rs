//! Literals with a type: `DATE '2024-05-01'`, `'NaN'::DOUBLE`, `CAST(1 AS REAL)`.

use dally_format::error::{Result, invalid};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use super::SqlReader;
use super::values::into_literal;
use crate::expr::Expr;
use crate::expr::literal::{Literal, parse_blob, parse_boolean, parse_id, parse_number};
use crate::expr::number::Number;
use crate::expr::temporal::{DAY, Moment, parse_interval, parse_time};

#[derive(Clone, Copy, PartialEq)]
enum Target {
    Boolean,
    Integer,
    Decimal { scale: i32 },
    Real,
    Double,
    Text,
    Blob,
    Uuid,
    Date,
    Time,
    Timestamp,
    ZonedTimestamp,
    Interval,
}

const INTERVAL_UNITS: [&str; 10] = [
    "year",
    "month",
    "week",
    "day",
    "hour",
    "minute",
    "second",
    "millisecond",
    "microsecond",
    "nanosecond",
];

impl SqlReader<'_> {
    /// Reads a type, and converts the literal `value` to it.
    pub(super) fn cast(&mut self, value: Expr) -> Result<Expr> {
        let (target, name) = self.target().ok_or_else(|| self.expected("a scalar type"))?;
        let target = self.modifiers(target)?;
        convert(&into_literal(value, "a value to cast")?, target, &name).map(Expr::constant)
    }

    /// Reads a type and then a string, or nothing: a column may be called `date`.
    pub(super) fn typed_literal(&mut self) -> Result<Option<Literal>> {
        let continues = match self.peek(1) {
            Token::SingleQuotedString(_) | Token::Number(..) => true,
            Token::Word(word) => matches!(word.keyword, Keyword::WITH | Keyword::WITHOUT),
            _ => false,
        };
        let Some((target, name)) = continues.then(|| self.target()).flatten() else {
            return Ok(None);
        };
        let target = self.modifiers(target)?;
        let mut text = match self.peek(0) {
            Token::SingleQuotedString(text) => text.clone(),
            Token::Number(digits, _) if target == Target::Interval => digits.clone(),
            _ => return Err(self.expected("a string")),
        };
        self.tokens.advance_token();
        if let (Target::Interval, Token::Word(unit)) = (target, self.peek(0))
            && INTERVAL_UNITS.contains(&unit.value.to_ascii_lowercase().trim_end_matches('s'))
        {
            text = format!("{text} {}", unit.value);
            self.tokens.advance_token();
        }
        convert(&Literal::String(text), target, &name).map(Some)
    }

    fn target(&mut self) -> Option<(Target, String)> {
        let Token::Word(word) = self.peek(0) else { return None };
        let name = word.value.to_ascii_uppercase();
        let target = match name.as_str() {
            "BOOL" | "BOOLEAN" => Target::Boolean,
            "TINYINT" | "SMALLINT" | "INT" | "INTEGER" | "BIGINT" | "HUGEINT" => Target::Integer,
            "UTINYINT" | "USMALLINT" | "UINTEGER" | "UBIGINT" | "UHUGEINT" => Target::Integer,
            "DECIMAL" | "NUMERIC" => Target::Decimal { scale: 3 },
            "REAL" | "FLOAT" | "FLOAT4" => Target::Real,
            "DOUBLE" | "FLOAT8" => Target::Double,
            "VARCHAR" | "TEXT" | "STRING" => Target::Text,
            "BLOB" | "BYTEA" | "BINARY" | "VARBINARY" => Target::Blob,
            "UUID" => Target::Uuid,
            "DATE" => Target::Date,
            "TIME" => Target::Time,
            "TIMESTAMP" | "DATETIME" | "TIMESTAMP_NS" => Target::Timestamp,
            "TIMESTAMPTZ" => Target::ZonedTimestamp,
            "INTERVAL" => Target::Interval,
            _ => return None,
        };
        self.tokens.advance_token();
        Some((target, name))
    }

    fn modifiers(&mut self, target: Target) -> Result<Target> {
        use Keyword::{PRECISION, TIME, WITH, WITHOUT, ZONE};
        Ok(match target {
            Target::Decimal { .. } if self.eat(&Token::LParen) => {
                self.digit_count()?;
                let scale = if self.eat(&Token::Comma) { self.digit_count()? } else { 0 };
                self.expect(&Token::RParen)?;
                Target::Decimal { scale }
            }
            Target::Timestamp if self.tokens.parse_keywords(&[WITH, TIME, ZONE]) => {
                Target::ZonedTimestamp
            }
            Target::Timestamp if self.tokens.parse_keywords(&[WITHOUT, TIME, ZONE]) => target,
            Target::Double if self.eat_word(PRECISION) => target,
            _ => target,
        })
    }

    fn digit_count(&mut self) -> Result<i32> {
        if let Token::Number(digits, _) = self.peek(0)
            && let Ok(count @ 0..=76) = digits.parse()
        {
            self.tokens.advance_token();
            return Ok(count);
        }
        Err(self.expected("a number of digits from 0 to 76"))
    }
}

fn convert(literal: &Literal, target: Target, name: &str) -> Result<Literal> {
    converted(literal, target)
        .ok_or_else(|| invalid(format_args!("{literal} is not a valid {name}")))
}

fn converted(literal: &Literal, target: Target) -> Option<Literal> {
    use Literal as L;
    Some(match (literal, target) {
        (L::String(text), _) => return parsed(text, target),
        (L::Number(number), Target::Integer) => L::Number(number.rounded(0)?),
        (L::Number(number), Target::Decimal { scale }) => L::Number(number.rounded(scale)?),
        (L::Number(number), Target::Real) => L::Float(number.to_float::<f32>().into()),
        (L::Number(number), Target::Double) => L::Float(number.to_float()),
        (L::Number(number), Target::Text) => L::String(number.to_string()),
        (L::Float(value), Target::Real) => L::Float((*value as f32).into()),
        (L::Float(value), Target::Integer) => {
            L::Number(Number::from_float(value.round_ties_even())?)
        }
        (L::Float(value), Target::Decimal { .. }) => {
            return converted(&L::Number(Number::from_float(*value)?), target);
        }
        (L::Instant(nanos), Target::Date) => L::Instant(nanos - nanos.rem_euclid(DAY)),
        (L::Null, _)
        | (L::Boolean(_), Target::Boolean)
        | (L::Float(_), Target::Double)
        | (L::Binary(_), Target::Blob)
        | (L::Instant(_), Target::Timestamp | Target::ZonedTimestamp)
        | (L::Time(_), Target::Time)
        | (L::Span(_), Target::Interval) => literal.clone(),
        _ => return None,
    })
}

fn parsed(text: &str, target: Target) -> Option<Literal> {
    Some(match target {
        Target::Boolean => Literal::Boolean(parse_boolean(text)?),
        Target::Integer | Target::Decimal { .. } | Target::Real | Target::Double => {
            converted(&parse_number(text)?, target)?
        }
        Target::Text => Literal::String(text.into()),
        Target::Blob => Literal::Binary(parse_blob(text)),
        Target::Uuid => Literal::Binary(parse_id(text).filter(|id| id.len() == 16)?),
        Target::Date => Literal::Instant(Moment::parse(text)?.midnight()),
        Target::Time => Literal::Time(parse_time(text)?),
        Target::Timestamp => Literal::Instant(Moment::parse(text)?.local),
        Target::ZonedTimestamp => Literal::Instant(Moment::parse(text)?.utc),
        Target::Interval => Literal::Span(parse_interval(text)?),
    })
}
