//! The `HalfFloat[]` and `Half2[]` that a work-group shares. Their memory holds the objects' bits, so a store copies an
//! object and a load makes a new one.

use super::super::state::*;
use super::super::{Evaluator, Flow};
use crate::ClassId;
use crate::class::{HALF, Invocation, Primitive};
use updraft_ir::{BinaryOp, Space, Value};

const PAIR: &str = "uk/ac/manchester/tornado/api/types/vectors/Half2";

impl Evaluator<'_> {
    pub(super) fn allocate_halves(&mut self, class: ClassId, length: u32) -> Flow<AllocationId> {
        let lanes = if self.is_pairs(class) { 2 } else { 1 };
        let id = self.allocate(class, Space::Local, Primitive::Short, length.saturating_mul(lanes))?;
        (self.allocations[id].length, self.allocations[id].primitive) = (length, None);
        Ok(id)
    }

    fn is_pairs(&self, class: ClassId) -> bool {
        self.class_name(class).contains(PAIR)
    }

    pub fn holds_halves(&self, array: &Ref) -> bool {
        array.cases.iter().any(|case| matches!(case.1, Referent::Array(id) if self.allocations[id].primitive.is_none()))
    }

    /// Pushes the element at an index that is in range.
    pub fn load_halves(&mut self, array: &Ref, index: Value) -> Flow {
        self.dispatch(array, |this, referent| {
            let Referent::Array(id) = referent else {
                return this.read_element(&referent.into(), index).map(|element| this.push(element));
            };
            if !this.is_pairs(this.allocations[id].class) {
                return this.load_half(id, index);
            }
            this.begin_construction(PAIR)?;
            for lane in 0..2 {
                let index = this.lane_index(index, lane);
                this.load_half(id, index)?;
            }
            this.invoke_library(Invocation::Special, PAIR, "<init>", &format!("(L{HALF};L{HALF};)V"))
        })
    }

    fn lane_index(&mut self, index: Value, lane: i64) -> Value {
        let first = self.function.values.binary_imm(BinaryOp::Mul, index, 2);
        self.function.values.binary_imm(BinaryOp::Add, first, lane)
    }

    fn begin_construction(&mut self, class: &str) -> Flow {
        let owner = self.library_class(class)?;
        self.new_object(owner, class)?;
        self.duplicate_top()
    }

    fn load_half(&mut self, id: AllocationId, index: Value) -> Flow {
        self.begin_construction(HALF)?;
        let bits = self.load(self.allocations[id].buffer, index, None);
        self.push(bits);
        self.invoke_library(Invocation::Special, HALF, "<init>", "(S)V")
    }

    /// Stores an element at an index that is in range.
    pub fn store_halves(&mut self, array: &Ref, index: Value, element: Val) -> Flow {
        self.dispatch(array, |this, referent| {
            let Referent::Array(id) = referent else { return this.write_element(&referent.into(), index, &element) };
            this.push(element.clone());
            if !this.is_pairs(this.allocations[id].class) {
                return this.store_half(id, index);
            }
            this.duplicate_top()?;
            for (lane, getter) in (0..).zip(["getX", "getY"]) {
                this.invoke_library(Invocation::Virtual, PAIR, getter, &format!("()L{HALF};"))?;
                let index = this.lane_index(index, lane);
                this.store_half(id, index)?;
            }
            Ok(())
        })
    }

    fn store_half(&mut self, id: AllocationId, index: Value) -> Flow {
        self.invoke_library(Invocation::Virtual, HALF, "getHalfFloatValue", "()S")?;
        let bits = self.pop_int()?;
        self.store(self.allocations[id].buffer, index, &bits.into(), None)
    }
}
