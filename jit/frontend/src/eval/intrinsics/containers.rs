//! Copies the numbers in a stream's containers to and from an array, for `dev.updraft.kernel.Containers`.

use super::super::state::*;
use super::super::{Evaluator, Flow};
use updraft_ir::{BinaryOp, Type, Value};

/// The most numbers that a container may hold.
const NUMBERS: usize = 64;

/// A field or an element of a virtual object, and the number in it.
type Leaf = (VirtualId, usize, Value);

impl Evaluator<'_> {
    pub(super) fn container_method(&mut self, name: &str) -> Flow<bool> {
        let array = match name {
            "holdsFloats" | "sizeOf" => None,
            "save" | "load" => Some((self.pop_int()?, self.pop_ref()?)),
            _ => return Ok(false),
        };
        let (fresh, container, mut leaves) = (self.pop_ref()?, self.pop_ref()?, Vec::new());
        let is_plain = self.find_leaves(&container, &fresh, &mut Vec::new(), &mut leaves) && leaves.len() <= NUMBERS;
        if name == "holdsFloats" {
            let holds = is_plain && leaves.iter().any(|leaf| self.function.values.ty(leaf.2).is_float());
            self.push_answer(holds);
            return Ok(true);
        } else if !is_plain {
            return self.refuse("a stream's container changes its shape", "Keep numbers in it.");
        }
        let Some((start, array)) = array else {
            let size = self.int(leaves.len() as i32);
            self.push(size);
            return Ok(true);
        };
        for (offset, (id, position, number)) in (0..).zip(leaves) {
            let (ty, index) =
                (self.function.values.ty(number), self.function.values.binary_imm(BinaryOp::Add, start, offset));
            if name == "save" {
                let bits = self.function.values.bitcast(ty.bits_type(), number);
                let bits = self.function.values.convert(Type::I64, bits);
                self.write_element(&array, index, &bits.into())?;
            } else {
                let bits = self.read_element(&array, index)?;
                let bits = self.function.values.convert(ty.bits_type(), self.scalar(&bits, Type::I64)?);
                let number = self.function.values.bitcast(ty, bits);
                self.update(id, position, number.into(), None)?;
            }
        }
        Ok(true)
    }

    /// Lists the numbers in the objects that `part` leads to and `fresh` does not. Tells whether both lead to trees of
    /// virtual objects that have the same shapes.
    fn find_leaves(&self, part: &Ref, fresh: &Ref, seen: &mut Vec<VirtualId>, leaves: &mut Vec<Leaf>) -> bool {
        let (Some(Referent::Virtual(id)), Some(Referent::Virtual(other))) = (part.only(), fresh.only()) else {
            return part == fresh;
        };
        if id == other {
            return true;
        } else if seen.contains(&id) || seen.contains(&other) || self.object(id).shape != self.object(other).shape {
            return false;
        }
        seen.extend([id, other]);
        self.object(id).fields.iter().zip(&self.object(other).fields).enumerate().all(|(position, pair)| match pair {
            (Val::Ref(part), Val::Ref(fresh)) => self.find_leaves(part, fresh, seen, leaves),
            (&Val::Scalar(number), _) => {
                leaves.push((id, position, number));
                true
            }
            _ => false,
        })
    }
}
