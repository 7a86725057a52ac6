//! Pure functions that a kernel calls for the operations that its device lacks.
//!
//! Each takes dozens of instructions, and an unrolled kernel may need thousands of them, so they are real calls. A routine
//! has no statements: its body only yields a value.

use super::replace_values;
use cranelift_entity::EntityRef;
use updraft_ir::{Callee, Function, Node, Value, Values};

/// The routines that a kernel calls, already lowered.
#[derive(Default)]
pub struct Routines(pub Vec<Function>);

impl Routines {
    /// A call of the routine with this `name`, which `define` gives if it is new.
    pub fn call(
        &mut self,
        values: &mut Values,
        name: &str,
        args: &[Value],
        define: impl FnOnce() -> Function,
    ) -> Value {
        let number = self.0.iter().position(|routine| routine.name == name).unwrap_or_else(|| {
            self.0.push(Function { name: name.to_owned(), ..define() });
            self.0.len() - 1
        });
        let ty = self.0[number].values.ty(result(&self.0[number]));
        let callee = Callee { number: number as u8, operands: args.len() as u8, ty };
        values.intern(Node::Call(callee, std::array::from_fn(|position| args[position.min(args.len() - 1)])))
    }
}

/// The value that a routine gives.
pub fn result(routine: &Function) -> Value {
    routine.body.end.args()[0]
}

/// What `routine` gives for `args`, with each of its operations made by `make`.
pub fn expand(routine: &Function, args: &[Value], mut make: impl FnMut(Node) -> Value) -> Value {
    let mut copies: Vec<Value> = Vec::new();
    for value in (0..=result(routine).index()).map(Value::new) {
        copies.push(match routine.values[value] {
            Node::Param(position, _) => args[position as usize],
            node => make(node.map(|operand| copies[operand.index()])),
        });
    }
    copies[result(routine).index()]
}

/// Replaces every call in `function` by the operations of its routine.
pub fn inline_all(function: &mut Function, routines: &[&Function]) {
    let mut values = Values::default();
    replace_values(&mut function.body, &function.values, |_, node| match node {
        Node::Call(callee, args) => expand(routines[usize::from(callee.number)], &args, |node| values.intern(node)),
        _ => values.intern(node),
    });
    function.values = values;
}
