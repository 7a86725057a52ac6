//! The methods of `String` and `StringBuilder` that switches and messages need.

use super::super::imports::Constancy;
use super::super::state::Referent;
use super::super::{Evaluator, Flow, throw};
use super::{Call, OBJECT_ROUTINES};
use updraft_ir::Type;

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
            ("length", []) => self.measure_string(|text| text.encode_utf16().count() as i32)?,
            ("isEmpty", []) => self.measure_string(|text| text.is_empty().into())?,
            ("hashCode", []) => self.measure_string(|text| {
                text.encode_utf16().fold(0i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
            })?,
            ("equals", [_]) => {
                let (other, string) = (self.pop_ref()?, self.pop_non_null()?);
                let equal = self.map_cases_to(Type::Bool, &string, |this, string| {
                    this.map_cases_to(Type::Bool, &other, |this, other| {
                        let equal = this.is_string(other)? && this.fixed_text(other)? == this.fixed_text(string)?;
                        Ok(this.function.values.constant(equal))
                    })
                })?;
                self.push_truth(equal);
            }
            ("format", ["Ljava/lang/String;", _]) | ("formatted", _) => self.format("")?,
            ("format", [_, _, _]) => self.format_in_locale()?,
            ("charAt", [_]) => self.char_at()?,
            _ => {
                let descriptor = call.descriptor.replacen('(', "(Ljava/lang/String;", 1);
                let is_replaced = self.replace(OBJECT_ROUTINES, &Call::new(call.name, &descriptor))?;
                return if is_replaced { Ok(true) } else { self.strings_unsupported() };
            }
        }
        Ok(true)
    }

    fn measure_string(&mut self, measure: fn(&str) -> i32) -> Flow {
        let string = self.pop_non_null()?;
        let result =
            self.map_cases_to(Type::I32, &string, |this, it| this.fixed_text(it).map(|it| this.int(measure(&it))))?;
        self.push(result);
        Ok(())
    }

    fn char_at(&mut self) -> Flow {
        let (index, string) = (self.pop_int()?, self.pop_non_null()?);
        self.dispatch(&string, |this, string| {
            let (table, length) = this.characters(string)?;
            this.check_index(index, length, &throw::STRING_INDEX)?;
            let unit = this.load(table, index, None);
            this.push(unit);
            Ok(())
        })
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
