//! Filters from SQL text.
//!
//! `sqlparser` supplies the tokens and the cursor over them. Its expression tree is not used: that
//! has a level for each operator of a chain, so merely dropping a long `OR` overflows the stack.

mod casts;
mod conditions;
#[cfg(test)]
mod tests;
mod values;

use std::fmt::Display;

use dally_format::error::{Error, Result, invalid};
use sqlparser::dialect::DuckDbDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::Expr;
use super::node::{MAX_DEPTH, Node, too_deep};

impl Expr {
    /// Reads a SQL condition, as written after `WHERE`.
    ///
    /// A name without quotes may differ in case from the schema's, if only one name matches.
    ///
    /// ```
    /// # use dally::Expr;
    /// let filter = Expr::parse("tags['amenity'] in ('cafe', 'bar') and day >= date '2024-05-01'")?;
    /// assert!(Expr::parse("price >").is_err());
    /// # Ok::<(), dally::Error>(())
    /// ```
    pub fn parse(sql: &str) -> Result<Self> {
        let dialect = DuckDbDialect {};
        let tokens = Tokenizer::new(&dialect, sql).tokenize_with_location();
        let tokens = tokens.map_err(|error| invalid(format_args!("bad filter: {error}")))?;
        let tokens = Parser::new(&dialect).with_tokens_with_locations(tokens);
        let mut reader = SqlReader { tokens, depth: 0 };
        let expr = reader.condition()?;
        if *reader.peek(0) != Token::EOF {
            return Err(reader.expected("AND, OR, a comparison or the end"));
        }
        if matches!(expr.node(), Node::TooDeep) { Err(too_deep()) } else { Ok(expr) }
    }
}

struct SqlReader<'a> {
    tokens: Parser<'a>,
    depth: usize,
}

impl SqlReader<'_> {
    fn peek(&self, ahead: usize) -> &Token {
        &self.tokens.peek_nth_token_ref(ahead).token
    }

    fn eat(&mut self, token: &Token) -> bool {
        self.tokens.consume_token(token)
    }

    fn eat_word(&mut self, keyword: Keyword) -> bool {
        self.tokens.parse_keyword(keyword)
    }

    fn expect(&mut self, token: &Token) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(format_args!("`{token}`"))) }
    }

    fn expect_word(&mut self, keyword: Keyword) -> Result<()> {
        if self.eat_word(keyword) {
            Ok(())
        } else {
            Err(self.expected(format_args!("{keyword:?}")))
        }
    }

    fn expected(&self, what: impl Display) -> Error {
        let next = self.tokens.peek_token_ref();
        let (token, start) = (&next.token, next.span.start);
        let found = match token {
            Token::EOF => "the end".to_owned(),
            _ if start.line == 1 => format!("`{token}` at character {}", start.column),
            _ => format!("`{token}` at line {}, character {}", start.line, start.column),
        };
        invalid(format_args!("bad filter: expected {what}, found {found}"))
    }

    /// Every cycle in the grammar passes through here.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth > MAX_DEPTH {
            return Err(too_deep());
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }
}

/// As [`Expr::parse`].
impl std::str::FromStr for Expr {
    type Err = dally_format::error::Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}
