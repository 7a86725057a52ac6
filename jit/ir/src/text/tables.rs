//! Parses source lines and sites, which are defined after the function that mentions them.
//!
//! ```text
//! site0 implicit "java.lang.ArithmeticException" ["index " 0 I] @loc0
//! loc0 "Blur" "row" "Blur.java" 41 @loc1
//! ```

use super::ParseError;
use super::lexer::Token;
use super::parser::Parser;
use crate::{Loc, LocData, Piece, Site, SiteData, ThrownField};
use cranelift_entity::EntityRef;

/// Unmentioned sites are filled in up to the highest number, so that number has a limit.
const MAX_SITES: usize = 1 << 18;

impl<'a> Parser<'a> {
    /// `@name`, if that follows. A name that is never defined stands for a method of that name.
    pub(super) fn loc(&mut self) -> Result<Option<Loc>, ParseError> {
        if !self.tokens.eat("@") {
            return Ok(None);
        }
        self.loc_name().map(Some)
    }

    fn loc_name(&mut self) -> Result<Loc, ParseError> {
        let name = self.tokens.name()?;
        let class = self.function.name.as_str().into();
        let frame = LocData { class, method: name.into(), file: None, line: None, caller: None };
        Ok(*self.locs.entry(name).or_insert_with(|| self.source.locs.push(frame)))
    }

    /// `siteN`, or a new site if that does not follow. One that is never defined is a bounds check with no message.
    pub(super) fn site(&mut self) -> Result<Site, ParseError> {
        let written = self.tokens.word("a site", |name| name.strip_prefix("site")?.parse().ok());
        let number = written.unwrap_or(self.source.sites.len());
        if number >= MAX_SITES {
            return self.tokens.error(format!("there are at most {MAX_SITES} sites"));
        }
        while self.source.sites.len() <= number {
            let exception = "java.lang.IndexOutOfBoundsException".into();
            self.source.sites.push(SiteData { exception, implicit: true, ..SiteData::default() });
        }
        Ok(Site::new(number))
    }

    pub(super) fn tables(&mut self) -> Result<(), ParseError> {
        loop {
            self.tokens.skip_lines();
            match self.tokens.peek() {
                Token::End => return Ok(()),
                Token::Word(name) if name.starts_with("site") => self.define_site()?,
                _ => self.define_loc()?,
            }
        }
    }

    fn define_site(&mut self) -> Result<(), ParseError> {
        let (site, implicit, exception) = (self.site()?, self.tokens.eat("implicit"), self.tokens.text()?);
        let message = self.tokens.eat("[").then(|| self.pieces()).transpose()?;
        let mut data = SiteData { exception, message, implicit, ..SiteData::default() };
        while self.tokens.eat("field") {
            let (name, descriptor) = (self.tokens.text()?, self.tokens.text()?);
            self.tokens.expect("[")?;
            data.fields.push(ThrownField { name, descriptor, value: self.pieces()? });
        }
        data.cause = self.tokens.eat("cause").then(|| self.site()).transpose()?;
        while self.tokens.eat("suppressed") {
            data.suppressed.push(self.site()?);
        }
        if data.cause.iter().chain(&data.suppressed).any(|&other| other >= site) {
            return self.tokens.error("a site can name only earlier ones");
        }
        self.source.sites[site] = SiteData { loc: self.loc()?, ..data };
        Ok(())
    }

    /// The pieces up to a closing bracket.
    fn pieces(&mut self) -> Result<Vec<Piece>, ParseError> {
        let mut pieces = Vec::new();
        while !self.tokens.eat("]") {
            let conversion = self.tokens.eat("format").then(|| self.tokens.text()).transpose()?;
            let piece = match self.tokens.text() {
                Ok(text) => Piece::Text(text),
                Err(_) => Piece::Operand(self.tokens.number()?, self.tokens.word("a descriptor", |d| d.parse().ok())?),
            };
            pieces.push(match conversion {
                Some(conversion) => Piece::Formatted(conversion, piece.into()),
                None => piece,
            });
        }
        Ok(pieces)
    }

    fn define_loc(&mut self) -> Result<(), ParseError> {
        let (loc, class, method) = (self.loc_name()?, self.tokens.text()?.into(), self.tokens.text()?.into());
        let (file, line) = (self.tokens.text().ok().map(Into::into), self.tokens.number().ok());
        let caller = self.loc()?;
        if std::iter::successors(caller, |&frame| self.source.locs[frame].caller).any(|frame| frame == loc) {
            return self.tokens.error("a frame cannot be its own caller");
        }
        self.source.locs[loc] = LocData { class, method, file, line, caller };
        Ok(())
    }
}
