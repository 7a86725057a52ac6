//! Strings. A kernel cannot build one, but it can know one, or know it up to some numbers that fill its gaps. That is
//! enough for switches and for the messages of exceptions, which the host words.

use super::classes::OBJECT;
use super::state::*;
use super::{Evaluator, Flow};
use crate::class::{Invocation, Primitive};
use cranelift_entity::PrimaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;
use updraft_ir::{Buffer, Element, Failure, Piece, Space, Value};

#[derive(Default)]
pub struct Texts {
    all: PrimaryMap<TextId, Rc<[Piece]>>,
    by_pieces: FxHashMap<Rc<[Piece]>, TextId>,
    tables: FxHashMap<Referent, Buffer>,
    /// The strings that have been computed, and so may not be the literals with the same text.
    computed: FxHashSet<Referent>,
}

/// A string, and the numbers that fill its gaps.
#[derive(Default)]
pub struct Template {
    pub pieces: Vec<Piece>,
    pub operands: Vec<Value>,
}

impl Template {
    pub fn of(text: &str) -> Template {
        let mut template = Template::default();
        template.add_text(text);
        template
    }

    pub fn add_text(&mut self, text: &str) {
        match self.pieces.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.pieces.push(Piece::Text(text.to_owned())),
        }
    }

    /// A number, printed as Java prints its type.
    pub fn number(value: Value, primitive: Primitive) -> Template {
        let descriptors = primitive.descriptor().chars();
        Template { pieces: descriptors.map(|it| Piece::Operand(0, it)).collect(), operands: vec![value] }
    }

    /// Appends `other`. A number that no check could report becomes `?`.
    pub fn add(&mut self, other: &Template) {
        if self.operands.is_empty() && other.pieces.iter().all(|piece| matches!(piece, Piece::Text(_))) {
            self.operands.clone_from(&other.operands);
        }
        for piece in &other.pieces {
            match self.adopt(piece, &other.operands) {
                Some(Piece::Text(text)) => self.add_text(&text),
                Some(piece) => self.pieces.push(piece),
                None => self.add_text("?"),
            }
        }
    }

    /// A piece that names one of `operands`, made to name one of ours.
    fn adopt(&mut self, piece: &Piece, operands: &[Value]) -> Option<Piece> {
        match piece {
            Piece::Text(_) => Some(piece.clone()),
            Piece::Formatted(conversion, piece) => {
                Some(Piece::Formatted(conversion.clone(), self.adopt(piece, operands)?.into()))
            }
            &Piece::Operand(position, descriptor) => (self.operands.len() < Failure::MAX_OPERANDS).then(|| {
                self.operands.push(operands[usize::from(position)]);
                Piece::Operand(self.operands.len() as u8 - 1, descriptor)
            }),
        }
    }
}

impl Evaluator<'_> {
    pub fn literal(&mut self, text: &str) -> Referent {
        self.intern(Template::of(text))
    }

    pub fn push_literal(&mut self, text: &str) {
        let literal = self.literal(text);
        self.push(literal);
    }

    /// Replaces the object on top of the stack by what `String.format` makes of it, given a conversion such as `%5d`.
    pub fn convert_to_text(&mut self, conversion: &str) -> Flow {
        let object = self.pop_ref()?;
        self.dispatch(&object, |this, referent| {
            let class = (referent != Referent::Null).then(|| this.class_name_of(referent)).transpose()?;
            if let Some(primitive) = class.and_then(|class| Primitive::in_box(&class)) {
                let number = Template::number(this.unbox(referent.into(), primitive)?, primitive);
                let text = this.formatted(number, conversion);
                this.push(text);
                return Ok(());
            }
            this.push(referent);
            this.stringify("Ljava/lang/Object;")?;
            let strings = this.pop_non_null()?;
            let text = this
                .map_cases(&strings, |this, it, _| this.template(it).map(|it| this.formatted(it, conversion).into()))?;
            this.push(text);
            Ok(())
        })
    }

    /// The host formats one text or one number. Anything else shows as `?`.
    pub fn formatted(&mut self, Template { pieces, mut operands }: Template, conversion: &str) -> Referent {
        let piece = match &pieces[..] {
            [] => Piece::Text(String::new()),
            [only @ (Piece::Text(_) | Piece::Operand(..))] => only.clone(),
            _ => {
                // Only a string with an operand is beyond use, and no piece shows this one.
                operands = vec![self.int(0)];
                return self.string(Template { operands, ..Template::of("?") });
            }
        };
        self.string(Template { pieces: vec![Piece::Formatted(conversion.to_owned(), piece.into())], operands })
    }

    /// A string that the task computes.
    pub fn string(&mut self, template: Template) -> Referent {
        let string = self.intern(template);
        self.texts.computed.insert(string);
        string
    }

    /// Whether `referent` may stand for several strings that have the same text.
    pub fn may_be_computed(&self, referent: Referent) -> bool {
        matches!(referent, Referent::Text(_)) && self.texts.computed.contains(&referent)
    }

    fn intern(&mut self, Template { pieces, operands }: Template) -> Referent {
        let Texts { all, by_pieces, .. } = &mut self.texts;
        let id = *by_pieces.entry(pieces.into()).or_insert_with_key(|pieces| all.push(pieces.clone()));
        if operands.is_empty() {
            return Referent::Text(id);
        }
        self.create(Shape::Text(id), operands.into_iter().map(Val::from).collect())
    }

    pub fn is_string(&mut self, referent: Referent) -> Flow<bool> {
        Ok(referent != Referent::Null && &*self.class_name_of(referent)? == "java/lang/String")
    }

    /// What a string says.
    pub fn template(&mut self, string: Referent) -> Flow<Template> {
        let (id, fields) = match string {
            Referent::Text(id) => (id, &[][..]),
            Referent::Virtual(object) if let Shape::Text(id) = self.object(object).shape => {
                (id, &self.object(object).fields[..])
            }
            Referent::Host(path) if self.is_string(string)? => return Ok(Template::of(&self.assume_text(path)?)),
            Referent::Member(id, ..) if self.is_string(string)? => {
                return self.unpack(id).and_then(|()| self.strings_unsupported());
            }
            _ => return self.strings_unsupported(),
        };
        let operands =
            fields.iter().filter_map(|field| if let &Val::Scalar(value) = field { Some(value) } else { None });
        Ok(Template { pieces: self.texts.all[id].to_vec(), operands: operands.collect() })
    }

    /// What a string with no gaps says.
    pub fn fixed_text(&mut self, string: Referent) -> Flow<String> {
        let Template { mut pieces, operands } = self.template(string)?;
        match (&mut pieces[..], &operands[..]) {
            ([], []) => Ok(String::new()),
            ([Piece::Text(text)], []) => Ok(std::mem::take(text)),
            _ => self.strings_unsupported(),
        }
    }

    /// The constant buffer that holds a string with no gaps.
    pub fn characters(&mut self, string: Referent) -> Flow<Buffer> {
        if let Some(&known) = self.texts.tables.get(&string) {
            return Ok(known);
        }
        let bytes: Vec<_> = self.fixed_text(string)?.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let count = bytes.len() / 2;
        self.spend(count / 8)?;
        let table = self.function.add_array("string", Space::Constant(bytes.into()), Element::U16, count as u32);
        self.texts.tables.insert(string, table);
        Ok(table)
    }

    pub fn strings_unsupported<T>(&self) -> Flow<T> {
        self.refuse(
            "it computes with a string in a way that a kernel cannot", "A kernel can compare, index, search, trim and throw strings, and make one of a char[]. Do the rest on the host.",
        )
    }

    /// Replaces the value with this descriptor on top of the stack by `String.valueOf` of it.
    pub fn stringify(&mut self, descriptor: &str) -> Flow {
        if let Some(primitive) = Primitive::of(descriptor) {
            let value = self.pop_scalar(primitive.ty())?;
            let text = self.number_text(value, primitive);
            self.push(text);
            return Ok(());
        }
        let object = self.pop_ref()?;
        self.dispatch(&object, |this, referent| {
            let text = if referent == Referent::Null {
                this.literal("null")
            } else if this.is_string(referent)? {
                referent
            } else if let Some(primitive) = Primitive::in_box(&this.class_name_of(referent)?) {
                let value = this.unbox(referent.into(), primitive)?;
                this.number_text(value, primitive)
            } else {
                this.push(referent);
                return this.invoke_library(Invocation::Virtual, OBJECT, "toString", "()Ljava/lang/String;");
            };
            this.push(text);
            Ok(())
        })
    }

    fn number_text(&mut self, value: Value, primitive: Primitive) -> Referent {
        let mut template = Template::default();
        match (self.function.values.as_int(value), primitive) {
            (Some(n), Primitive::Boolean) => template.add_text(&(n != 0).to_string()),
            (Some(n), Primitive::Char) if let Some(c) = char::from_u32(n as u32) => template.add_text(&c.to_string()),
            (Some(n), _) if primitive != Primitive::Char => template.add_text(&n.to_string()),
            _ => template = Template::number(value, primitive),
        }
        self.string(template)
    }

    /// Replaces the two strings on top of the stack by their concatenation.
    pub fn join_strings(&mut self) -> Flow {
        let (second, first) = (self.pop_non_null()?, self.pop_non_null()?);
        let joined = self.map_cases(&first, |this, first, _| {
            this.map_cases(&second, |this, second, _| {
                let mut template = this.template(first)?;
                template.add(&this.template(second)?);
                let length = |piece: &Piece| if let Piece::Text(text) = piece { text.len() } else { 0 };
                this.spend(template.pieces.iter().map(length).sum::<usize>() / 16)?;
                Ok(this.string(template).into())
            })
        })?;
        self.push(joined);
        Ok(())
    }
}
