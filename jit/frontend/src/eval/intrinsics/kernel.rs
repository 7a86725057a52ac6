//! Off-heap arrays, and the operations of `dev.updraft.kernel.Intrinsics`.

use super::super::arrays::ELEMENTS;
use super::super::state::*;
use super::super::{Evaluator, Flow, throw};
use super::Call;
use crate::class::{Member, Primitive, class_of_descriptor, simple_name};
use updraft_ir::{Builtin, Effect, Space, Value};

const KERNEL_CONTEXT: &str = "uk/ac/manchester/tornado/api/KernelContext";

impl Evaluator<'_> {
    pub(super) fn elements(&mut self, call: &Call<'_>) -> Flow<bool> {
        match (call.name, &call.signature.parameters[..]) {
            ("length", []) => {
                let array = self.pop_non_null()?;
                self.length(&array).map(|length| self.push(length))?;
            }
            ("allocate", ["C", "I"]) => {
                let (length, code) = (self.pop_int()?, self.pop_int()?);
                let code = self.constant_int(code)?.and_then(|code| char::from_u32(code as u32));
                let Some(primitive) = code.and_then(|code| Primitive::of(&code.to_string())) else {
                    return self.malformed("an off-heap array has no type");
                };
                let (length, class) = (self.constant_length(length, "off-heap array")?, self.library_class(ELEMENTS)?);
                self.new_private(class, primitive, length).map(|id| self.push(Referent::Array(id)))?;
            }
            (name, ["I"]) if name.starts_with("get") => {
                self.array_load(Primitive::of(call.signature.result), &throw::INDEX)?;
            }
            (name, ["I", _]) if name.starts_with("set") => self.array_store(call.primitive(1), &throw::INDEX)?,
            _ => return self.refuse("it uses the memory segment of an off-heap array", "Use the array's get and set."),
        }
        Ok(true)
    }

    /// The value of one of `KernelContext`'s fields, which on the host are all zero.
    pub fn intrinsic_field(&mut self, member: &Member) -> Option<Val> {
        if &*member.class != KERNEL_CONTEXT {
            return None;
        }
        let (stem, axis) = member.name.split_at_checked(member.name.len().checked_sub(1)?)?;
        let axis = "xyz".find(&axis.to_ascii_lowercase())? as u8;
        let stem = match stem {
            "globalGroupSize" => "globalSize",
            "localGroupSize" => "localSize",
            id => id,
        };
        let value = self.grid_value(stem, axis)?;
        Some(self.create(Shape::Boxed(Primitive::Int), vec![value.into()]).into())
    }

    fn grid_value(&mut self, name: &str, axis: u8) -> Option<Value> {
        if self.groups.is_some() {
            return self.place_in_groups(name, axis);
        }

        self.note_grid();
        let values = &mut self.function.values;
        Some(match name {
            "localId" => values.builtin(Builtin::LocalId(axis)),
            "groupId" => values.builtin(Builtin::GroupId(axis)),
            "localSize" => values.builtin(Builtin::LocalSize(axis)),
            "globalId" => {
                let (id, offset) = (values.global_id(axis), values.builtin(Builtin::GlobalOffset(axis)));
                values.add(id, offset)
            }
            "globalSize" => {
                let [count, size] = [Builtin::GroupCount, Builtin::LocalSize].map(|it| values.builtin(it(axis)));
                values.mul(count, size)
            }
            _ => return None,
        })
    }

    pub(super) fn kernel_intrinsic(&mut self, call: &Call<'_>) -> Flow<bool> {
        match call.name {
            // The structure marks a loop of the calling method. In Scala the loop is in a method that calls that one.
            "parallel" => self.loops.last_mut().into_iter().for_each(|innermost| innermost.is_parallel = true),
            "globalId" | "localId" | "groupId" | "globalSize" | "localSize" => {
                let axis = self.pop_selector("axis", 3)?;
                self.grid_value(call.name, axis as u8).into_iter().for_each(|value| self.push(value));
            }
            "localBarrier" | "globalBarrier" => self.emit(Effect::Barrier, &[], &[]),
            "launch" => self.launch_groups()?,
            "printf" => self.print()?,
            name if name.starts_with("shared") => self.shared_array(class_of_descriptor(call.signature.result))?,
            name if name.starts_with("atomic") || name.starts_with("compareAndExchange") => self.array_atomic(call)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Pops an `int` that must be a constant from 0 to below `count`.
    pub(super) fn pop_selector(&mut self, what: &str, count: usize) -> Flow<usize> {
        let selector = self.pop_int()?;
        match self.constant_int(selector)?.and_then(|n| usize::try_from(n).ok()) {
            Some(selector) if selector < count => Ok(selector),
            _ => self.refuse(format!("an {what} is not a constant from 0 to {}", count - 1), "Make it one."),
        }
    }

    fn shared_array(&mut self, name: &str) -> Flow {
        let (length, class) = (self.pop_int()?, self.library_class(name)?);
        let length = self.constant_length(length, &format!("local {}", simple_name(name)))?;
        let id = match Primitive::in_array(name) {
            Some(primitive) => self.allocate(class, Space::Local, primitive, length)?,
            None => self.allocate_halves(class, length)?,
        };
        self.push(Referent::Array(id));
        Ok(())
    }

    fn print(&mut self) -> Flow {
        let (operands, format) = (self.pop_non_null()?, self.pop_non_null()?);
        let (Some(Referent::Virtual(operands)), Some(format)) = (operands.only(), format.only()) else {
            return self.refuse("the format or the number of values to print varies", "Pass a literal format.");
        };
        let format = format!("tornado[%d,%d,%d]> {}", self.fixed_text(format)?);
        let mut args: Vec<_> = (0..3).filter_map(|axis| self.grid_value("globalId", axis)).collect();
        for operand in self.object(operands).fields.clone() {
            let operand = self.non_null(self.reference(operand)?)?;
            let Some(primitive) = Primitive::in_box(&self.class_name_of(operand.cases[0].1)?) else {
                return self.refuse("it prints an object", "Print numbers, and put text in the format.");
            };
            args.push(self.unbox(operand, primitive)?);
        }
        self.emit(Effect::Print(format.into()), &args, &[]);
        Ok(())
    }
}
