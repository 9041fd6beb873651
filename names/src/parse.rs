//! Lists of columns as text: `id,s.x,features[1,2],tags['name'],"odd name",#7`.

use arrow_schema::Schema;
use dally_format::error::{Error, Result, invalid};
use dally_format::key::MapKey;

use crate::{Column, Name, Part, Resolver, Selector};

/// Reads a comma-separated list. Text that is exactly a column's name needs no quotes.
pub fn parse_columns(text: &str, schema: &Schema) -> Result<Vec<Column>> {
    let mut names = Resolver::default();
    let mut is_column = |name: &str| !names.matches(schema.fields(), &Name::exact(name)).is_empty();
    // A plain word means the same either way, which saves a search of a wide schema.
    let is_word =
        |text: &str| !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || c == '_');
    if !is_word(text) && is_column(text) {
        return Ok(vec![Column::new(text)]);
    }
    let mut cursor = Cursor { text, rest: text };
    let mut columns = Vec::new();
    loop {
        let (item, rest) = cursor.rest.split_at(cursor.rest.find(',').unwrap_or(cursor.rest.len()));
        let item = item.trim();
        if !item.is_empty() && !is_word(item) && is_column(item) {
            columns.push(Column::new(item));
            cursor.rest = rest;
        } else {
            columns.push(cursor.column()?);
        }
        if cursor.rest.trim().is_empty() {
            return Ok(columns);
        }
        if !cursor.eat(',') {
            return Err(cursor.expected("`,`"));
        }
    }
}

/// Reads a list such as `features[3,17],request.tags['a']` as the dotted path of each map and its
/// keys, which is what a writer's key groups take.
pub fn parse_key_groups(text: &str) -> Result<Vec<(String, Vec<MapKey>)>> {
    let group = |column: &Column| {
        let (Selector::Name(root), [fields @ .., Part::Keys(keys)]) =
            (&column.root, &column.parts[..])
        else {
            return None;
        };
        let path = fields.iter().try_fold(root.text.clone(), |path, field| match field {
            Part::Field(Selector::Name(name)) => Some(format!("{path}.{}", name.text)),
            Part::Keys(names) if let [MapKey::String(name)] = &names[..] => {
                Some(format!("{path}.{name}"))
            }
            _ => None,
        })?;
        Some((path, keys.clone()))
    };
    let refuse = |column: &Column| invalid(format!("{column} is not a map's name and its keys"));
    let columns = parse_columns(text, &Schema::empty())?;
    columns.iter().map(|column| group(column).ok_or_else(|| refuse(column))).collect()
}

/// The bytes that pairs of hexadecimal digits stand for.
pub fn parse_hex(digits: &[u8]) -> Option<Vec<u8>> {
    let value = |digit: u8| char::from(digit).to_digit(16);
    let (pairs, []) = digits.as_chunks() else { return None };
    pairs.iter().map(|&[high, low]| Some((value(high)? * 16 + value(low)?) as u8)).collect()
}

struct Cursor<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    fn column(&mut self) -> Result<Column> {
        let mut column = Column { root: self.name()?, parts: Vec::new() };
        loop {
            if self.eat('.') {
                column.parts.push(Part::Field(self.name()?));
            } else if self.eat('[') {
                column.parts.push(Part::Keys(self.keys()?));
            } else {
                return Ok(column);
            }
        }
    }

    fn name(&mut self) -> Result<Selector> {
        if self.eat('"') {
            return Ok(Selector::Name(Name::exact(self.quoted('"')?)));
        }
        let word = self.bare(&[',', '.', '[', ']', '"'], "a name")?;
        let index = word.strip_prefix('#').and_then(|digits| digits.parse().ok());
        Ok(index.map_or_else(|| Selector::Name(Name::unquoted(word)), Selector::Index))
    }

    fn keys(&mut self) -> Result<Vec<MapKey>> {
        let mut keys = Vec::new();
        while !self.eat(']') {
            if !keys.is_empty() && !self.eat(',') {
                return Err(self.expected("`,` or `]`"));
            }
            keys.push(self.key()?);
        }
        Ok(keys)
    }

    fn key(&mut self) -> Result<MapKey> {
        if let Some(quote) = ['\'', '"'].into_iter().find(|quote| self.eat(*quote)) {
            return self.quoted(quote).map(MapKey::String);
        }
        let word = self.bare(&[',', '[', ']', '\'', '"'], "a key")?;
        if word.eq_ignore_ascii_case("x") && self.eat('\'') {
            let at_digits = Self { ..*self };
            let bytes = parse_hex(self.quoted('\'')?.as_bytes());
            return bytes
                .map(MapKey::Binary)
                .ok_or_else(|| at_digits.expected("pairs of hex digits"));
        }
        // A shell often eats the quotes of `tags['name']`.
        Ok(word.parse().map_or_else(|_| word.into(), MapKey::Integer))
    }

    fn eat(&mut self, character: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(character).map(|rest| self.rest = rest).is_some()
    }

    fn bare(&mut self, stops: &[char], what: &str) -> Result<&'a str> {
        let (word, rest) = self.rest.split_at(self.rest.find(stops).unwrap_or(self.rest.len()));
        if word.trim().is_empty() {
            return Err(self.expected(what));
        }
        self.rest = rest;
        Ok(word.trim())
    }

    /// What follows an opening quote. A doubled quote stands for one.
    fn quoted(&mut self, quote: char) -> Result<String> {
        let mut text = String::new();
        loop {
            let Some((piece, rest)) = self.rest.split_once(quote) else {
                self.rest = "";
                return Err(self.expected(&format!("a closing `{quote}`")));
            };
            text.push_str(piece);
            self.rest = rest.strip_prefix(quote).unwrap_or(rest);
            if self.rest.len() == rest.len() {
                return Ok(text);
            }
            text.push(quote);
        }
    }

    fn expected(&self, what: &str) -> Error {
        let read = &self.text[..self.text.len() - self.rest.len()];
        let found = match self.rest.chars().next() {
            Some(next) => format!("`{next}` at character {}", read.chars().count() + 1),
            None => "the end".to_owned(),
        };
        invalid(format_args!("bad columns `{}`: expected {what}, found {found}", self.text))
    }
}
