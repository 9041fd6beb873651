//! Lists of columns as text: `id,s.x,features[1,2],tags[LIKE 'a%'],"odd name",#7,x::INT AS y`.

use arrow_schema::{FieldRef, Schema};
use dally_format::error::{Error, Result, invalid};
use dally_format::key::MapKey;
use dally_format::limits::MAX_DEPTH;
use dally_format::values::child_fields;

use crate::{Cast, Column, Name, Part, Resolver, Selector, sql_type};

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
    let mut cursor = Cursor { text, rest: text, schema };
    let mut columns = Vec::new();
    loop {
        let (item, rest) = cursor.rest.split_at(cursor.rest.find(',').unwrap_or(cursor.rest.len()));
        let item = item.trim();
        if !item.is_empty() && !is_word(item) && is_column(item) {
            columns.push(Column::new(item));
            cursor.rest = rest;
        } else {
            let mut column = cursor.value(0)?;
            if cursor.eat_word("AS") {
                column.alias = Some(cursor.text_of_name()?.0);
            }
            columns.push(column);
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
        let (Selector::Name(root), [fields @ .., Part::Keys(keys)], [], None) =
            (&column.root, &column.parts[..], &column.casts[..], &column.alias)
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
    schema: &'a Schema,
}

/// Where `AS` or `::` first stands in some text, as an operator.
fn operator_in(text: &str) -> Option<usize> {
    let is_space = u8::is_ascii_whitespace;
    let is_as = |four: &[u8]| {
        is_space(&four[0]) && four[1..3].eq_ignore_ascii_case(b"as") && is_space(&four[3])
    };
    [text.as_bytes().windows(4).position(is_as), text.find("::")].into_iter().flatten().min()
}

/// Whether some field at any depth has this name, in any case.
fn has_name<'a>(fields: impl IntoIterator<Item = &'a FieldRef>, name: &str) -> bool {
    fields.into_iter().any(|field| {
        field.name().eq_ignore_ascii_case(name) || has_name(child_fields(field.data_type()), name)
    })
}

impl<'a> Cursor<'a> {
    /// A column with its casts, within `depth` others.
    fn value(&mut self, depth: usize) -> Result<Column> {
        let call = [("CAST", false), ("TRY_CAST", true)].into_iter().find_map(|(name, is_try)| {
            let mut after = Self { ..*self };
            (depth < MAX_DEPTH && after.eat_word(name) && after.eat('(')).then_some((after, is_try))
        });
        let mut column = match call.filter(|(after, _)| operator_in(after.rest).is_some()) {
            Some((after, is_try)) => {
                *self = after;
                let mut column = self.value(depth + 1)?;
                if !self.eat_word("AS") {
                    return Err(self.expected("AS"));
                }
                column.casts.push(self.cast(is_try)?);
                self.eat(')').then_some(column).ok_or_else(|| self.expected("`)`"))?
            }
            None => self.column()?,
        };
        while let Some(rest) = self.rest.trim_start().strip_prefix("::") {
            if column.casts.len() >= MAX_DEPTH {
                return Err(invalid(format!("a column has more than {MAX_DEPTH} casts")));
            }
            self.rest = rest;
            column.casts.push(self.cast(false)?);
        }
        Ok(column)
    }

    fn cast(&mut self, is_try: bool) -> Result<Cast> {
        let (rest, ends_name) = (self.rest, |c: char| matches!(c, '(' | ')' | ','));
        let mut end = rest.find(ends_name).unwrap_or(rest.len());
        if let Some(operator) = operator_in(&rest[..end]) {
            end = operator;
        } else if rest[end..].starts_with('(') {
            end = rest.find(')').map_or(rest.len(), |close| close + 1);
        }
        let to = sql_type(&rest[..end]).ok_or_else(|| self.expected("a scalar type"))?;
        self.rest = &rest[end..];
        Ok(Cast { to, is_try })
    }

    fn column(&mut self) -> Result<Column> {
        let mut column = Column::of(self.name()?);
        loop {
            if self.eat('.') {
                column.parts.push(Part::Field(self.name()?));
            } else if self.eat('[') {
                column.parts.push(self.brackets()?);
            } else {
                return Ok(column);
            }
        }
    }

    fn name(&mut self) -> Result<Selector> {
        let (word, is_quoted) = self.text_of_name()?;
        if is_quoted {
            return Ok(Selector::Name(Name::exact(word)));
        }
        let index = word.strip_prefix('#').and_then(|digits| digits.parse().ok());
        Ok(index.map_or_else(|| Selector::Name(Name::unquoted(word)), Selector::Index))
    }

    /// Also says whether it had quotes.
    fn text_of_name(&mut self) -> Result<(String, bool)> {
        if self.eat('"') {
            return Ok((self.quoted('"')?, true));
        }
        let start = self.rest;
        let mut word = self.bare(&[',', '.', '[', ']', '"'], "a name")?;
        // A name such as `known as` needs no quotes either.
        if let Some(end) = operator_in(&start[..start.len() - self.rest.len()])
            && !has_name(self.schema.fields(), word)
        {
            (word, self.rest) = start.split_at(end);
        }
        Ok((word.trim().to_owned(), false))
    }

    /// What follows an opening bracket.
    fn brackets(&mut self) -> Result<Part> {
        let [mut all, mut like] = [(); 2].map(|()| Self { ..*self });
        if all.eat('*') && all.eat(']') {
            *self = all;
            return Ok(Part::AllKeys);
        }
        if !(like.eat_word("LIKE") && like.eat('\'')) {
            return self.keys().map(Part::Keys);
        }
        *self = like;
        let (pattern, mut escape) = (self.quoted('\'')?, None);
        if self.eat_word("ESCAPE") {
            let at_escape = Self { ..*self };
            let given = if self.eat('\'') { self.quoted('\'')? } else { String::new() };
            escape =
                Some(given.parse().map_err(|_| at_escape.expected("one character in quotes"))?);
        }
        self.eat(']').then_some(Part::KeysLike(pattern, escape)).ok_or_else(|| self.expected("`]`"))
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

    fn eat_word(&mut self, word: &str) -> bool {
        let rest = self.rest.trim_start();
        let end = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        rest[..end].eq_ignore_ascii_case(word).then(|| self.rest = &rest[end..]).is_some()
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
