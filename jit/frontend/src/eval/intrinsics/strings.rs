//! The methods of `String` and `StringBuilder` that switches and messages need.

use super::super::{Evaluator, Flow, throw};
use super::Call;
use crate::class::Primitive;
use std::collections::BTreeMap;
use updraft_ir::{CompareOp, Type};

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
            ("format", ["Ljava/lang/String;", _]) | ("formatted", _) => self.format()?,
            ("charAt", [_]) => self.char_at()?,
            ("indexOf", ["I"]) => self.index_of()?,
            _ => return self.strings_unsupported(),
        }
        Ok(true)
    }

    fn index_of(&mut self) -> Flow {
        let (wanted, string) = (self.pop_int()?, self.pop_non_null()?);
        let found = self.map_cases_to(Type::I32, &string, |this, string| {
            let text = this.fixed_text(string)?;
            this.spend(text.len())?;
            // A surrogate is found both by itself and as part of its code point.
            let mut firsts = BTreeMap::new();
            let mut at = 0;
            for point in text.chars() {
                firsts.entry(point as i64).or_insert(at);
                for &mut unit in point.encode_utf16(&mut [0; 2]) {
                    firsts.entry(unit.into()).or_insert(at);
                    at += 1;
                }
            }
            let absent = this.int(-1);
            Ok(firsts.into_iter().fold(absent, |otherwise, (code, at)| {
                let (at, values) = (this.int(at), &mut this.function.values);
                let matches = values.compare_imm(CompareOp::Eq, wanted, code);
                values.select(matches, at, otherwise)
            }))
        })?;
        self.push(found);
        Ok(())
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
            let bytes: Vec<_> = this.fixed_text(string)?.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let count = bytes.len() / 2;
            this.spend(count / 8)?;
            let length = this.int(count as i32);
            this.check_index(index, length, &throw::STRING_INDEX)?;
            let space = updraft_ir::Space::Constant(bytes.into());
            let table = this.function.add_array("string", space, Primitive::Char.element(), count as u32);
            let unit = this.load(table, index, None);
            this.push(unit);
            Ok(())
        })
    }

    /// `String.format`, with `?` for each conversion that is more than `%s`, `%d` or `%c`.
    fn format(&mut self) -> Flow {
        let (operands, format) = (self.pop_non_null()?, self.pop_non_null()?);
        let Some(format) = format.only() else { return self.strings_unsupported() };
        let (format, slot) = (self.fixed_text(format)?, self.state.slots.stack.len());
        self.push(operands);
        self.push_literal("");
        let (mut rest, mut position) = (&format[..], 0);
        while let Some((text, after)) = rest.split_once('%') {
            let end = after.find(|c: char| c.is_ascii_alphabetic() || c == '%').map_or(after.len(), |at| at + 1);
            let conversion;
            (conversion, rest) = after.split_at(end);
            self.push_literal(text);
            self.join_strings()?;
            match conversion {
                "%" => self.push_literal("%"),
                "n" => self.push_literal("\n"),
                "s" | "d" | "c" => {
                    let index = self.int(position);
                    self.state.slots.stack.extend_from_within(slot..=slot);
                    self.push(index);
                    self.array_load(None, &throw::ARRAY_INDEX)?;
                    self.stringify("Ljava/lang/Object;")?;
                }
                _ => self.push_unknown_text(),
            }
            position += i32::from(!matches!(conversion, "%" | "n"));
            self.join_strings()?;
        }
        self.push_literal(rest);
        self.join_strings()?;
        self.state.slots.stack.remove(slot);
        Ok(())
    }
}
