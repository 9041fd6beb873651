//! Casts, and literals with a type: `DATE '2024-05-01'`, `'NaN'::DOUBLE`, `CAST(1 AS REAL)`.

use arrow_schema::DataType;
use dally_format::error::{Result, invalid};
use dally_names::{Cast, sql_type};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use super::SqlReader;
use crate::expr::Expr;
use crate::expr::literal::{
    Literal, is_whole, parse_blob, parse_boolean, parse_exact, parse_number, parse_uuid,
};
use crate::expr::node::Node;
use crate::expr::number::Number;
use crate::expr::temporal::{DAY, Moment, parse_interval, parse_time};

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
    /// Reads a type, and converts `value` to it. A literal is converted at once.
    pub(super) fn cast(&mut self, value: Expr, is_try: bool) -> Result<Expr> {
        let (to, name) = self.data_type()?.ok_or_else(|| self.expected("a scalar type"))?;
        match value.node() {
            Node::Literal(literal) if !is_try => convert(literal, &to, &name).map(Expr::constant),
            _ => Ok(Expr::new(Node::Cast(value, Cast { to, is_try }))),
        }
    }

    /// Reads a type and then a string, or nothing: a column may be called `date`.
    pub(super) fn typed_literal(&mut self) -> Result<Option<Literal>> {
        let continues = match self.peek(1) {
            Token::SingleQuotedString(_) | Token::Number(..) => true,
            Token::Word(word) => matches!(word.keyword, Keyword::WITH | Keyword::WITHOUT),
            _ => false,
        };
        let Some((to, name)) = continues.then(|| self.data_type()).transpose()?.flatten() else {
            return Ok(None);
        };
        let is_interval = matches!(to, DataType::Interval(_));
        let mut text = match self.peek(0) {
            Token::SingleQuotedString(text) => text.clone(),
            Token::Number(digits, _) if is_interval => digits.clone(),
            _ => return Err(self.expected("a string")),
        };
        self.tokens.advance_token();
        if let (true, Token::Word(unit)) = (is_interval, self.peek(0))
            && INTERVAL_UNITS.contains(&unit.value.to_ascii_lowercase().trim_end_matches('s'))
        {
            text = format!("{text} {}", unit.value);
            self.tokens.advance_token();
        }
        convert(&Literal::String(text), &to, &name).map(Some)
    }

    /// A type and the first word of its name, if the next word starts one.
    fn data_type(&mut self) -> Result<Option<(DataType, String)>> {
        use Keyword::{PRECISION, TIME, WITH, WITHOUT, ZONE};
        let Token::Word(word) = self.peek(0) else { return Ok(None) };
        let name = word.value.to_ascii_uppercase();
        let Some(data_type) = sql_type(&name) else { return Ok(None) };
        self.tokens.advance_token();
        let modified = match data_type {
            DataType::Decimal128(_, 1..) if self.eat(&Token::LParen) => {
                let precision = self.digit_count()?;
                let scale = if self.eat(&Token::Comma) { self.digit_count()? } else { 0 };
                self.expect(&Token::RParen)?;
                sql_type(&format!("DECIMAL({precision},{scale})"))
            }
            DataType::Timestamp(_, None) if self.tokens.parse_keywords(&[WITH, TIME, ZONE]) => {
                sql_type("TIMESTAMPTZ")
            }
            DataType::Timestamp(_, None) if self.tokens.parse_keywords(&[WITHOUT, TIME, ZONE]) => {
                None
            }
            DataType::Float64 if self.eat_word(PRECISION) => None,
            _ => None,
        };
        Ok(Some((modified.unwrap_or(data_type), name)))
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

fn convert(literal: &Literal, to: &DataType, name: &str) -> Result<Literal> {
    converted(literal, to).ok_or_else(|| invalid(format_args!("{literal} is not a valid {name}")))
}

fn converted(literal: &Literal, to: &DataType) -> Option<Literal> {
    use {DataType::*, Literal as L};
    let is_whole = is_whole(to);
    Some(match (literal, to) {
        (L::String(text), _) => return parsed(text, to),
        (L::Boolean(value), Utf8) => L::String(value.to_string()),
        (L::Boolean(value), _) if to.is_numeric() => {
            return converted(&L::Number(Number::scaled(u8::from(*value), 0)), to);
        }
        (L::Number(number), Boolean) => L::Boolean(number.sign().is_ne()),
        (L::Float(value), Boolean) => L::Boolean(*value != 0.0),
        (L::Number(number), _) if is_whole => L::Number(number.rounded(0)?),
        (L::Number(number), Decimal128(_, scale) | Decimal256(_, scale)) => {
            L::Number(number.rounded((*scale).into())?)
        }
        (L::Number(number), Float32) => L::Float(number.to_float::<f32>().into()),
        (L::Number(number), Float64) => L::Float(number.to_float()),
        (L::Number(number), Utf8) => L::String(number.to_string()),
        (L::Float(value), Float32) => L::Float((*value as f32).into()),
        (L::Float(value), _) if is_whole => L::Number(Number::from_float(value.round_ties_even())?),
        (L::Float(value), Decimal128(..) | Decimal256(..)) => {
            return converted(&L::Number(Number::from_float(*value)?), to);
        }
        (L::Instant(nanos), Date32) => L::Instant(nanos - nanos.rem_euclid(DAY)),
        (L::Null, _)
        | (L::Boolean(_), Boolean)
        | (L::Float(_), Float64)
        | (L::Binary(_), Binary)
        | (L::Instant(_), Timestamp(..))
        | (L::Time(_), Time64(_))
        | (L::Span(_), Interval(_)) => literal.clone(),
        _ => return None,
    })
}

fn parsed(text: &str, to: &DataType) -> Option<Literal> {
    use DataType::*;
    Some(match to {
        Boolean => Literal::Boolean(parse_boolean(text)?),
        Utf8 => Literal::String(text.into()),
        Binary => Literal::Binary(parse_blob(text)),
        FixedSizeBinary(_) => Literal::Binary(parse_uuid(text)?),
        Date32 => Literal::Instant(Moment::parse(text)?.midnight()),
        Time64(_) => Literal::Time(parse_time(text)?),
        Timestamp(_, None) => Literal::Instant(Moment::parse(text)?.local),
        Timestamp(..) => Literal::Instant(Moment::parse(text)?.utc),
        Interval(_) => Literal::Span(parse_interval(text)?),
        _ => {
            let exact = parse_exact(text, to.is_integer()).map(Literal::Number);
            converted(&parse_number(text).or(exact)?, to)?
        }
    })
}
