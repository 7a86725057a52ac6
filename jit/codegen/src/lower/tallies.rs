//! Finds the small tables whose updates Intel's CPU driver would lose.
//!
//! It vectorises `table[(first + i * step) & 3]++` as if neighbouring iterations had different elements, if the table is
//! a private or local array. It leaves the loop alone if the table's loads are volatile. Loaded indices are safe.

use cranelift_entity::{EntityRef, EntitySet};
use rustc_hash::FxHashSet;
use updraft_ir::{BinaryOp, Buffer, Effect, Function, Node, Space, Target, Value};

/// The arrays whose elements are loaded and stored at an index that a loop's variables give unevenly.
pub fn at_risk(function: &Function, target: &Target) -> FxHashSet<Buffer> {
    let (values, mut found) = (&function.values, FxHashSet::default());
    if !target.quirks.loses_updates {
        return found;
    }
    let (mut counted, mut uneven) = (EntitySet::new(), EntitySet::new());
    function.body.walk(&mut |stmt| counted.extend(stmt.params()));
    for value in (0..values.count()).map(Value::new) {
        let any = |set: &EntitySet<Value>| values[value].operands().iter().any(|&it| set.contains(it));
        let is_even = matches!(
            values[value],
            Node::Convert(..) | Node::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl, ..)
        );
        let [is_counted, is_uneven] = [&counted, &uneven].map(any);
        counted.extend(is_counted.then_some(value));
        uneven.extend((is_uneven || is_counted && !is_even).then_some(value));
    }
    let mut loads = FxHashSet::default();
    function.body.walk_ops(|op| match op.effect {
        Effect::Load(buffer) => _ = loads.insert((buffer, op.args[0])),
        Effect::Store(buffer) if loads.contains(&(buffer, op.args[0])) => {
            let is_own = function.buffers[buffer].space != Space::Global;
            found.extend((is_own && uneven.contains(op.args[0])).then_some(buffer));
        }
        _ => {}
    });
    found
}
