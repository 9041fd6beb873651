//! Columns, literals and calls.

use dally_format::error::{Result, invalid};
use dally_names::{Name, is_reserved, parse_hex};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Word};

use super::SqlReader;
use crate::expr::Expr;
use crate::expr::literal::Literal;
use crate::expr::node::Node;
use crate::expr::number::Number;

impl SqlReader<'_> {
    pub(super) fn value(&mut self) -> Result<Expr> {
        let mut expr = self.atom()?;
        loop {
            expr = if self.eat(&Token::Period) {
                let Token::Word(word) = self.peek(0) else { return Err(self.expected("a name")) };
                let field = Node::Field(expr, name(word));
                self.tokens.advance_token();
                Expr::new(field)
            } else if self.eat(&Token::LBracket) {
                let key = self.literal("a map key")?;
                self.expect(&Token::RBracket)?;
                Expr::new(Node::Key(expr, key))
            } else if self.eat(&Token::DoubleColon) {
                self.cast(expr, false)?
            } else {
                return Ok(expr);
            };
        }
    }

    pub(super) fn literal(&mut self, role: &str) -> Result<Literal> {
        into_literal(self.nested(Self::value)?, role)
    }

    fn atom(&mut self) -> Result<Expr> {
        if self.eat(&Token::LParen) {
            let inner = self.condition()?;
            self.expect(&Token::RParen)?;
            return Ok(inner);
        }
        if let Some(literal) = self.plain_literal()? {
            return Ok(Expr::constant(literal));
        }
        if let Some(literal) = self.typed_literal()? {
            return Ok(Expr::constant(literal));
        }
        let name = match self.peek(0) {
            Token::Word(word) if word.quote_style.is_some() || !is_reserved(&word.value) => {
                name(word)
            }
            _ => return Err(self.expected("a column or a literal")),
        };
        self.tokens.advance_token();
        if self.eat(&Token::LParen) { self.call(&name) } else { Ok(Expr::new(Node::Column(name))) }
    }

    fn plain_literal(&mut self) -> Result<Option<Literal>> {
        let negative = self.eat(&Token::Minus);
        let signed = negative || self.eat(&Token::Plus);
        let literal = match self.peek(0) {
            Token::Number(digits, false) => {
                number(digits, negative).ok_or_else(|| self.expected("a number"))?
            }
            _ if signed => return Err(self.expected("a number")),
            Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) => {
                Literal::String(text.clone())
            }
            Token::DollarQuotedString(text) => Literal::String(text.value.clone()),
            Token::HexStringLiteral(digits) => Literal::Binary(
                parse_hex(digits.as_bytes()).ok_or_else(|| self.expected("pairs of hex digits"))?,
            ),
            Token::Word(Word { keyword: Keyword::NULL, .. }) => Literal::Null,
            Token::Word(Word { keyword: Keyword::TRUE, .. }) => Literal::Boolean(true),
            Token::Word(Word { keyword: Keyword::FALSE, .. }) => Literal::Boolean(false),
            _ => return Ok(None),
        };
        self.tokens.advance_token();
        Ok(Some(literal))
    }

    /// What follows a function's opening bracket.
    fn call(&mut self, function: &Name) -> Result<Expr> {
        let expr = match function.text.to_ascii_lowercase().as_str() {
            name @ ("cast" | "try_cast") => {
                let value = self.condition()?;
                self.expect_word(Keyword::AS)?;
                self.cast(value, name == "try_cast")?
            }
            "lower" | "lcase" => self.condition()?.lower(),
            "hash" => self.condition()?.hash(),
            "variant_type" => self.condition()?.variant_type(),
            "starts_with" | "prefix" => {
                let text = self.condition()?;
                self.expect(&Token::Comma)?;
                text.starts_with(&self.string("a prefix")?)
            }
            "regexp_matches" => {
                let text = self.condition()?;
                self.expect(&Token::Comma)?;
                text.regexp_matches(self.regular_expression()?)
            }
            "map_contains" => {
                let map = self.condition()?;
                self.expect(&Token::Comma)?;
                Expr::new(Node::MapContains(map, self.literal("a map key")?))
            }
            "list_contains" | "list_has" | "array_contains" | "array_has" => {
                let list = self.condition()?;
                self.expect(&Token::Comma)?;
                list.list_contains(self.condition()?)
            }
            _ => {
                return Err(invalid(format_args!(
                    "no function {function}; a filter can call map_contains, list_contains, \
                     starts_with, regexp_matches, lower, hash and variant_type"
                )));
            }
        };
        self.expect(&Token::RParen)?;
        Ok(expr)
    }

    /// A pattern, with any options after it as its own flags.
    fn regular_expression(&mut self) -> Result<String> {
        let pattern = self.string("a regular expression")?;
        let options =
            if self.eat(&Token::Comma) { self.string("an option")? } else { String::new() };
        let flag = |option| match option {
            'i' => Ok("(?i)"),
            'c' => Ok("(?-i)"),
            's' => Ok("(?s)"),
            _ => {
                Err(invalid(format!("regexp_matches has the options i, c and s, and no {option}")))
            }
        };
        Ok(options.chars().map(flag).collect::<Result<String>>()? + &pattern)
    }
}

fn into_literal(expr: Expr, role: &str) -> Result<Literal> {
    match *expr.node {
        Node::Literal(literal) => Ok(literal),
        Node::Column(_) => Err(invalid(format_args!(
            "{role} must be a literal, not the column {expr}; a string takes single quotes"
        ))),
        _ => Err(invalid(format_args!("{role} must be a literal, not {expr}"))),
    }
}

fn name(word: &Word) -> Name {
    if word.quote_style.is_some() { Name::exact(&word.value) } else { Name::unquoted(&word.value) }
}

/// A number with an exponent is a double, and any other is exact.
fn number(digits: &str, negative: bool) -> Option<Literal> {
    let text = format!("{}{}", if negative { "-" } else { "" }, digits.replace('_', ""));
    if text.contains(['e', 'E']) {
        text.parse().ok().map(Literal::Float)
    } else {
        Number::parse(&text).map(Literal::Number)
    }
}
