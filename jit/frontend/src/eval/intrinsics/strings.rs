//! The methods of `String` and `StringBuilder`.
//!
//! The characters of a constant string are known. Those of any other string of the host's are data, in the JDK's own
//! array of bytes, so that another string needs no other kernel.

use super::super::imports::Constancy;
use super::super::state::*;
use super::super::throw::Fault;
use super::super::{Evaluator, Flow, throw};
use super::{Call, OBJECT_ROUTINES};
use crate::structure::Exit;
use crate::{Fact, FieldRef};
use updraft_ir::{BinaryOp, CompareOp, Type, Value};

impl Evaluator<'_> {
    pub(super) fn builder_method(&mut self, call: &Call<'_>) -> Flow<bool> {
        match (call.name, &call.signature.parameters[..]) {
            ("toString", []) => self.get_hidden(0)?,
            ("<init>", [] | ["I"]) => drop(self.pop_slots(call.signature.parameter_slots() + 1)?),
            ("<init>" | "append", &[descriptor]) if descriptor != "[C" => {
                self.stringify(descriptor)?;
                let added = self.pop_ref()?;
                self.duplicate_top()?;
                self.get_hidden(0)?;
                self.push(added);
                self.join_strings()?;
                let (text, builder) = (self.pop_ref()?.into(), self.pop_ref()?.into());
                self.set_hidden(&builder, 0, &text)?;
                if call.name == "append" {
                    self.push(builder);
                }
            }
            _ => return self.strings_unsupported(),
        }
        Ok(true)
    }

    pub(super) fn string_method(&mut self, call: &Call<'_>) -> Flow<bool> {
        match (call.name, &call.signature.parameters[..]) {
            ("toString", []) => {}
            ("valueOf", &[descriptor]) if descriptor != "[C" => self.stringify(descriptor)?,
            ("concat", [_]) => self.join_strings()?,
            ("valueOf", ["[C", ..]) => return self.replace(OBJECT_ROUTINES, call),
            ("<init>", ["[C", ..]) => self.construct_string(call)?,
            ("length", []) => {
                let string = self.pop_non_null()?;
                self.map_cases_to(Type::I32, &string, Self::string_length).map(|length| self.push(length))?;
            }
            ("hashCode", []) if self.are_fixed(1)? || self.is_switch_on_host_string()? => self.hash_string()?,
            ("equals", [_]) if self.are_fixed(2)? || self.compares_with_literal()? => {
                let (other, string) = (self.pop_ref()?, self.pop_non_null()?);
                let equal = self.map_cases_to(Type::Bool, &string, |this, string| {
                    this.map_cases_to(Type::Bool, &other, |this, other| {
                        this.equal_texts(string, other).map(|it| this.function.values.constant(it))
                    })
                })?;
                self.push_truth(equal);
            }
            ("format", ["Ljava/lang/String;", _]) | ("formatted", _) => self.format("")?,
            ("format", [_, _, _]) => self.format_in_locale()?,
            ("substring", ["I", "I"]) => self.substring()?,
            ("charAt", [_]) => self.char_at()?,
            _ => {
                let descriptor = call.descriptor.replacen('(', "(Ljava/lang/String;", 1);
                let is_replaced = self.replace(OBJECT_ROUTINES, &Call::new(call.name, &descriptor))?;
                return if is_replaced { Ok(true) } else { self.strings_unsupported() };
            }
        }
        Ok(true)
    }

    /// Whether the characters of `referent` are data. Otherwise they are known, or it is no string of the host's.
    fn is_data(&mut self, referent: Referent) -> Flow<bool> {
        Ok(self.is_string(referent)?
            && match referent {
                // A lone surrogate does not survive in known text.
                Referent::Host(path) if self.imports[path].constancy > Constancy::Variable => {
                    self.assume_text(path)?.contains(char::REPLACEMENT_CHARACTER)
                }
                Referent::Virtual(id) => self.object(id).shape == Shape::Substring,
                _ => matches!(referent, Referent::Host(_) | Referent::Member(..)),
            })
    }

    fn operands(&self, count: usize) -> Flow<Vec<Referent>> {
        Ok(self.state.slots.stack[self.top(count)?..].iter().flat_map(Val::referents).collect())
    }

    /// Whether none of the top `count` references is to a string whose characters are data.
    fn are_fixed(&mut self, count: usize) -> Flow<bool> {
        self.operands(count)?.into_iter().try_fold(true, |all, referent| Ok(all && !self.is_data(referent)?))
    }

    /// A string that chooses among cases of code is worth a kernel for each.
    fn is_switch_on_host_string(&mut self) -> Flow<bool> {
        let is_switch = self.frames.last().is_some_and(|frame| {
            let block = &frame.structure.blocks[frame.block];
            matches!(block.exit, Exit::Switch(..)) && frame.position + 1 == block.body.end
        });
        Ok(is_switch && matches!(self.operands(1)?[..], [Referent::Host(_)]))
    }

    fn compares_with_literal(&self) -> Flow<bool> {
        Ok(matches!(
            self.operands(2)?[..],
            [Referent::Host(_), Referent::Text(_)] | [Referent::Text(_), Referent::Host(_)]
        ))
    }

    fn equal_texts(&mut self, string: Referent, other: Referent) -> Flow<bool> {
        if !self.is_string(other)? {
            return Ok(false);
        }
        if let (Referent::Host(path), literal @ Referent::Text(_))
        | (literal @ Referent::Text(_), Referent::Host(path)) = (string, other)
        {
            let (literal, object) = (self.fixed_text(literal)?, self.imports[path].object);
            if self.ask(|host| host.text(object))? != literal {
                self.imports.assume(Fact::OtherText(path, literal));
                return Ok(false);
            }
        }
        Ok(self.fixed_text(other)? == self.fixed_text(string)?)
    }

    fn hash_string(&mut self) -> Flow {
        let hash =
            |text: String| text.encode_utf16().fold(0i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
        let string = self.pop_non_null()?;
        self.map_cases_to(Type::I32, &string, |this, it| this.fixed_text(it).map(|it| this.int(hash(it))))
            .map(|it| self.push(it))
    }

    /// The array that holds a string's characters, and 1 if each takes two bytes or else 0.
    fn bytes_of(&mut self, string: Referent) -> Flow<(Ref, Value)> {
        let class = self.class_of(string)?;
        let field = |name: &str, descriptor: &str| FieldRef { class, name: name.into(), descriptor: descriptor.into() };
        let (bytes, coder) = (self.read_final_field(string, &field("value", "[B"))?, field("coder", "B"));
        let mut coder = match string {
            Referent::Member(id, ..) if self.is_always_zero(id, &coder)? => self.int(0),
            _ => self.read_final_field(string, &coder).and_then(|coder| self.scalar(&coder, Type::I32))?,
        };
        if let Referent::Host(_) = string {
            coder = self.constant_int(coder)?.map_or(coder, |known| self.int(known));
        }
        let bytes = self.reference(bytes)?.narrowed(|it| it != Referent::Null);
        bytes.map_or_else(|| self.malformed("a string has no characters"), |bytes| Ok((bytes, coder)))
    }

    /// The whole string, the start and the length, if `string` is a part of another.
    fn part(&self, string: Referent) -> Option<(Ref, Value, Value)> {
        let Referent::Virtual(id) = string else { return None };
        match (self.object(id).shape, &self.object(id).fields[..]) {
            (Shape::Substring, &[Val::Ref(ref whole), Val::Scalar(start), Val::Scalar(length)]) => {
                Some((whole.clone(), start, length))
            }
            _ => None,
        }
    }

    /// Replaces a `char[]` on the stack, which never changes again, by a string.
    pub(super) fn view_of_characters(&mut self) -> Flow {
        let units = self.pop_non_null()?;
        let (start, length) = (self.int(0), self.length(&units)?);
        let string = self.create(Shape::Substring, vec![units.into(), start.into(), length.into()]);
        self.push(string);
        Ok(())
    }

    /// Makes a new string like the one that `valueOf` gives for the same arguments.
    fn construct_string(&mut self, call: &Call<'_>) -> Flow {
        self.replace(OBJECT_ROUTINES, &Call::new("valueOf", &call.descriptor.replace(")V", ")Ljava/lang/String;")))?;
        let (Some(Referent::Virtual(made)), Some(Referent::Virtual(new))) =
            (self.pop_ref()?.only(), self.pop_ref()?.only())
        else {
            return self.strings_unsupported();
        };
        self.state.heap.insert(new, self.state.heap[&made].clone());
        Ok(())
    }

    fn substring(&mut self) -> Flow {
        let (end, start, string) = (self.pop_int()?, self.pop_int()?, self.pop_non_null()?);
        let (zero, length) = (self.int(0), self.map_cases_to(Type::I32, &string, Self::string_length)?);
        let fault = Fault::new(throw::STRING_INDEX_EXCEPTION, "Range [{}, {}) out of bounds for length {}");
        for (low, high) in [(zero, start), (start, end), (end, length)] {
            let ok = self.function.values.compare(CompareOp::Le, low, high);
            self.check(ok, &fault, &[start, end, length])?;
        }
        let length = self.function.values.sub(end, start);
        let part = self.map_cases(&string, |this, string, _| {
            let (whole, offset, _) = this.part(string).unwrap_or((string.into(), zero, zero));
            let start = this.function.values.add(offset, start);
            Ok(this.create(Shape::Substring, vec![whole.into(), start.into(), length.into()]).into())
        })?;
        self.push(part);
        Ok(())
    }

    fn string_length(&mut self, string: Referent) -> Flow<Value> {
        if let Some((_, _, length)) = self.part(string) {
            return Ok(length);
        } else if !self.is_data(string)? {
            return self.fixed_text(string).map(|text| self.int(text.encode_utf16().count() as i32));
        }
        let (bytes, coder) = self.bytes_of(string)?;
        self.length(&bytes).map(|length| self.function.values.binary(BinaryOp::Shr, length, coder))
    }

    fn char_at(&mut self) -> Flow {
        let (index, string) = (self.pop_int()?, self.pop_non_null()?);
        self.dispatch(&string, |this, string| {
            let length = this.string_length(string)?;
            this.check_index(index, length, &throw::STRING_INDEX)?;
            let (whole, start, _) = this.part(string).unwrap_or((string.into(), this.int(0), length));
            let index = this.function.values.add(start, index);
            this.dispatch(&whole, |this, whole| {
                let unit = if !this.is_string(whole)? {
                    let units = this.not_empty(&whole.into())?;
                    this.read_element(&units, index).and_then(|unit| this.scalar(&unit, Type::I32))?
                } else if this.is_data(whole)? {
                    this.load_character(whole, index)?
                } else {
                    this.characters(whole).map(|table| this.load(table, index, None))?
                };
                this.push(unit);
                Ok(())
            })
        })
    }

    fn load_character(&mut self, string: Referent, index: Value) -> Flow<Value> {
        let (bytes, coder) = self.bytes_of(string)?;
        let low = self.function.values.binary(BinaryOp::Shl, index, coder);
        let mut unit = self.int(0);
        // With one byte to a character the second load repeats the first, and is multiplied away.
        for (index, factor) in [
            (low, self.int(1)),
            (self.function.values.add(low, coder), self.function.values.binary_imm(BinaryOp::Shl, coder, 8)),
        ] {
            let byte = self.read_element(&bytes, index)?;
            let byte = self.function.values.binary_imm(BinaryOp::And, self.scalar(&byte, Type::I32)?, 0xff);
            let placed = self.function.values.mul(byte, factor);
            unit = self.function.values.add(unit, placed);
        }
        Ok(unit)
    }

    /// `String.format` with one of `Locale`'s constants, which the host finds by its name.
    fn format_in_locale(&mut self) -> Flow {
        let locale = self.state.slots.stack.remove(self.top(3)?);
        match self.reference(locale)?.only() {
            Some(Referent::Host(path)) if self.imports[path].constancy == Constancy::Table => {
                self.format(&self.imports[path].name.clone())
            }
            _ => self.strings_unsupported(),
        }
    }

    /// `String.format`, whose conversions are left to the host unless they only print a value.
    fn format(&mut self, locale: &str) -> Flow {
        let (operands, format) = (self.pop_non_null()?, self.pop_non_null()?);
        let Some(format) = format.only() else { return self.strings_unsupported() };
        let (format, slot) = (self.fixed_text(format)?, self.state.slots.stack.len());
        self.push(operands);
        self.push_literal("");
        let (mut rest, mut order) = (&format[..], ArgumentOrder::default());
        while let Some((text, after)) = rest.split_once('%') {
            let end = after.find(|c: char| c.is_ascii_alphabetic() || c == '%').map_or(after.len(), |at| at + 1);
            let conversion;
            (conversion, rest) = after.split_at(end);
            self.push_literal(text);
            self.join_strings()?;
            match conversion {
                "%" => self.push_literal("%"),
                "n" => self.push_literal("\n"),
                _ => {
                    let conversion = order.advance(conversion);
                    let index = self.int(order.current);
                    self.state.slots.stack.extend_from_within(slot..=slot);
                    self.push(index);
                    self.array_load(None, &throw::ARRAY_INDEX)?;
                    match &*conversion {
                        "s" | "d" => self.stringify("Ljava/lang/Object;")?,
                        _ => self.convert_to_text(&format!("{locale}%{conversion}"))?,
                    }
                }
            }
            self.join_strings()?;
        }
        self.push_literal(rest);
        self.join_strings()?;
        self.state.slots.stack.remove(slot);
        Ok(())
    }
}

/// Which argument each conversion of a format takes.
#[derive(Default)]
struct ArgumentOrder {
    current: i32,
    /// The argument of the next conversion that names none.
    next: i32,
}

impl ArgumentOrder {
    /// Goes to the argument of `conversion`, and gives the conversion without the part that names it.
    fn advance(&mut self, conversion: &str) -> String {
        if let Some((number, rest)) = conversion.split_once('$') {
            self.current = number.parse::<u16>().map_or(-1, |number| i32::from(number) - 1);
            return rest.to_owned();
        } else if !conversion.contains('<') {
            (self.current, self.next) = (self.next, self.next + 1);
        }
        conversion.replace('<', "")
    }
}
