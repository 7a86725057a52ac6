//! Splits text into tokens.

use super::ParseError;

/// Longer symbols come before their prefixes.
const SYMBOLS: [&str; 30] = [
    ">>>", ">>", "<<", "<=", ">=", "==", "!=", "..", "<", ">", "=", "!", "+", "-", "*", "/", "%", "&", "|", "^", "?",
    ":", ",", "(", ")", "[", "]", "{", "}", "@",
];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    /// A name, a keyword or a symbol.
    Word(&'a str),
    Number(&'a str),
    Text(String),
    LineEnd,
    End,
}

/// A cursor over the tokens of a text.
pub(super) struct Tokens<'a> {
    tokens: Vec<(Token<'a>, u32)>,
    next: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self, ParseError> {
        let mut tokens = Vec::new();
        let mut last = 1;
        for (line, source) in (1..).zip(text.lines()) {
            let mut rest = source.trim_start();
            while !rest.is_empty() && !rest.starts_with(';') {
                let (token, after) =
                    split_token(rest).ok_or_else(|| ParseError { line, message: format!("cannot read `{rest}`") })?;
                tokens.push((token, line));
                rest = after.trim_start();
            }
            tokens.push((Token::LineEnd, line));
            last = line;
        }
        tokens.push((Token::End, last));
        Ok(Tokens { tokens, next: 0 })
    }

    pub fn ahead(&self, distance: usize) -> &Token<'a> {
        &self.tokens[(self.next + distance).min(self.tokens.len() - 1)].0
    }

    pub fn peek(&self) -> &Token<'a> {
        self.ahead(0)
    }

    pub fn advance(&mut self) {
        self.next = (self.next + 1).min(self.tokens.len() - 1);
    }

    pub fn error<T>(&self, message: impl Into<String>) -> Result<T, ParseError> {
        Err(ParseError { line: self.tokens[self.next].1, message: message.into() })
    }

    pub fn expected<T>(&self, what: &str) -> Result<T, ParseError> {
        let found = match self.peek() {
            Token::Word(text) | Token::Number(text) => format!("`{text}`"),
            Token::Text(text) => format!("{text:?}"),
            Token::LineEnd => "the end of the line".into(),
            Token::End => "the end of the text".into(),
        };
        self.error(format!("expected {what}, found {found}"))
    }

    pub fn at(&self, word: &str) -> bool {
        *self.peek() == Token::Word(word)
    }

    pub fn at_statement_end(&self) -> bool {
        matches!(self.peek(), Token::LineEnd | Token::End | Token::Word("}" | "@"))
    }

    pub fn eat(&mut self, word: &str) -> bool {
        let found = self.at(word);
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, word: &str) -> Result<(), ParseError> {
        if self.eat(word) { Ok(()) } else { self.expected(&format!("`{word}`")) }
    }

    pub fn skip_lines(&mut self) {
        while *self.peek() == Token::LineEnd {
            self.advance();
        }
    }

    /// Takes the next token if `read` makes something of it.
    pub fn take<T>(&mut self, what: &str, read: impl FnOnce(&Token<'a>) -> Option<T>) -> Result<T, ParseError> {
        let Some(result) = read(self.peek()) else { return self.expected(what) };
        self.advance();
        Ok(result)
    }

    pub fn word<T>(&mut self, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Result<T, ParseError> {
        self.take(what, |token| if let Token::Word(word) = *token { read(word) } else { None })
    }

    pub fn name(&mut self) -> Result<&'a str, ParseError> {
        self.word("a name", |word| word.starts_with(starts_name).then_some(word))
    }

    pub fn number<T: std::str::FromStr>(&mut self) -> Result<T, ParseError> {
        self.take("a number in range", |token| if let Token::Number(text) = token { text.parse().ok() } else { None })
    }

    pub fn text(&mut self) -> Result<String, ParseError> {
        self.take("a string", |token| if let Token::Text(text) = token { Some(text.clone()) } else { None })
    }
}

fn starts_name(c: char) -> bool {
    c.is_ascii_alphabetic() || c == '_'
}

fn split_token(text: &str) -> Option<(Token<'_>, &str)> {
    if let Some(quoted) = text.strip_prefix('"') {
        return split_string(quoted);
    }
    let bytes = text.as_bytes();
    let is_number = bytes[0].is_ascii_digit();
    if is_number || text.starts_with(starts_name) {
        let continues = |at: usize| match bytes[at] {
            b'.' => bytes.get(at + 1).is_some_and(u8::is_ascii_alphanumeric),
            b'-' => is_number && bytes[at - 1] == b'e' && !text.starts_with("0x"),
            byte => byte.is_ascii_alphanumeric() || byte == b'_',
        };
        let (word, rest) = text.split_at((1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len()));
        return Some((if is_number { Token::Number(word) } else { Token::Word(word) }, rest));
    }
    SYMBOLS.iter().find_map(|symbol| Some((Token::Word(symbol), text.strip_prefix(symbol)?)))
}

/// Reads a string as Rust's `{:?}` writes it, from after its opening quote.
fn split_string(text: &str) -> Option<(Token<'_>, &str)> {
    let (mut chars, mut string) = (text.chars(), String::new());
    loop {
        string.push(match chars.next()? {
            '"' => return Some((Token::Text(string), chars.as_str())),
            '\\' => match chars.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                '0' => '\0',
                'u' => {
                    let (digits, rest) = chars.as_str().strip_prefix('{')?.split_once('}')?;
                    chars = rest.chars();
                    char::from_u32(u32::from_str_radix(digits, 16).ok()?)?
                }
                other => other,
            },
            other => other,
        });
    }
}
