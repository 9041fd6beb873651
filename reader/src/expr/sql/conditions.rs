//! The operators of a filter, from the loosest to the tightest.

use dally_format::error::{Result, invalid};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use super::SqlReader;
use crate::expr::Expr;
use crate::expr::literal::Literal;
use crate::expr::node::{Comparison, Node};

impl SqlReader<'_> {
    pub(super) fn condition(&mut self) -> Result<Expr> {
        self.nested(|reader| {
            let mut expr = reader.conjunction()?;
            while reader.eat_word(Keyword::OR) {
                expr = expr.or(reader.conjunction()?);
            }
            Ok(expr)
        })
    }

    fn conjunction(&mut self) -> Result<Expr> {
        let mut expr = self.negation()?;
        while self.eat_word(Keyword::AND) {
            expr = expr.and(self.negation()?);
        }
        Ok(expr)
    }

    fn negation(&mut self) -> Result<Expr> {
        let mut count = 0_usize;
        while self.eat_word(Keyword::NOT) {
            count += 1;
        }
        let mut expr = self.comparison()?;
        while self.eat_word(Keyword::IS) {
            expr = self.state(expr)?;
        }
        Ok((0..count).fold(expr, |expr, _| !expr))
    }

    /// What follows `IS`.
    fn state(&mut self, value: Expr) -> Result<Expr> {
        let negated = self.eat_word(Keyword::NOT);
        let expr = if self.eat_word(Keyword::NULL) || self.eat_word(Keyword::UNKNOWN) {
            value.is_null()
        } else if self.eat_word(Keyword::TRUE) {
            value.is_true()
        } else if self.eat_word(Keyword::FALSE) {
            value.is_false()
        } else if self.eat_word(Keyword::DISTINCT) {
            self.expect_word(Keyword::FROM)?;
            value.is_distinct_from(self.comparison()?)
        } else {
            return Err(self.expected("NULL, TRUE, FALSE or DISTINCT FROM"));
        };
        Ok(if negated { !expr } else { expr })
    }

    fn comparison(&mut self) -> Result<Expr> {
        let left = self.membership()?;
        let comparison = match self.peek(0) {
            Token::Eq | Token::DoubleEq => Comparison::Equal,
            Token::Neq => Comparison::NotEqual,
            Token::Lt => Comparison::Less,
            Token::LtEq => Comparison::LessOrEqual,
            Token::Gt => Comparison::Greater,
            Token::GtEq => Comparison::GreaterOrEqual,
            _ => return Ok(left),
        };
        self.tokens.advance_token();
        Ok(left.compare(comparison, self.membership()?))
    }

    fn membership(&mut self) -> Result<Expr> {
        let value = self.sum()?;
        let negated = self.eat_word(Keyword::NOT);
        let expr = if self.eat_word(Keyword::IN) {
            value.is_in(self.list()?)
        } else if self.eat_word(Keyword::BETWEEN) {
            self.between(value)?
        } else if self.eat_word(Keyword::LIKE) {
            self.like(value, false)?
        } else if self.eat_word(Keyword::ILIKE) {
            self.like(value, true)?
        } else if negated {
            return Err(self.expected("IN, BETWEEN, LIKE or ILIKE"));
        } else {
            value
        };
        Ok(if negated { !expr } else { expr })
    }

    fn between(&mut self, value: Expr) -> Result<Expr> {
        let low = self.sum()?;
        self.expect_word(Keyword::AND)?;
        Ok(value.between(low, self.sum()?))
    }

    fn sum(&mut self) -> Result<Expr> {
        let mut expr = self.product()?;
        loop {
            expr = if self.eat(&Token::Plus) {
                expr + self.product()?
            } else if self.eat(&Token::Minus) {
                expr - self.product()?
            } else {
                return Ok(expr);
            };
        }
    }

    fn product(&mut self) -> Result<Expr> {
        let mut expr = self.signed()?;
        loop {
            expr = if self.eat(&Token::Mul) {
                expr * self.signed()?
            } else if self.eat(&Token::Div) {
                expr / self.signed()?
            } else if self.eat(&Token::Mod) {
                expr % self.signed()?
            } else {
                return Ok(expr);
            };
        }
    }

    /// The sign of a number is a part of that.
    fn signed(&mut self) -> Result<Expr> {
        if !matches!(self.peek(1), Token::Number(..)) && self.eat(&Token::Minus) {
            return Ok(-self.nested(Self::signed)?);
        }
        self.value()
    }

    fn list(&mut self) -> Result<Vec<Expr>> {
        let close = if self.eat(&Token::LBracket) {
            Token::RBracket
        } else {
            self.expect(&Token::LParen)?;
            Token::RParen
        };
        let mut items = Vec::new();
        while !self.eat(&close) {
            items.push(self.condition()?);
            if !self.eat(&Token::Comma) && *self.peek(0) != close {
                return Err(self.expected(format_args!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    fn like(&mut self, text: Expr, fold_case: bool) -> Result<Expr> {
        let pattern = self.string("a LIKE pattern")?;
        let mut escape = None;
        if self.eat_word(Keyword::ESCAPE) {
            let given = self.string("ESCAPE")?;
            if given.chars().count() > 1 {
                let given = Literal::String(given);
                return Err(invalid(format_args!("ESCAPE takes one character, not {given}")));
            }
            escape = given.chars().next();
        }
        Ok(Expr::new(Node::Like { text, pattern, escape, fold_case }))
    }

    pub(super) fn string(&mut self, role: &str) -> Result<String> {
        match self.literal(role)? {
            Literal::String(text) => Ok(text),
            other => Err(invalid(format_args!("{role} must be a string, not {other}"))),
        }
    }
}
