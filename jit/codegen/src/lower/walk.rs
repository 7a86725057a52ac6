//! The walks over a kernel's statements and values that the lowering's passes share.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap, packed_option::PackedOption};
use updraft_ir::{Node, Op, Region, Stmt, Value, Values};

/// Replaces each operation, at any depth, by what `rewrite` appends.
pub fn rewrite_ops(region: &mut Region, rewrite: &mut impl FnMut(Op, &mut Vec<Stmt>)) {
    for mut stmt in std::mem::take(&mut region.stmts) {
        if let Stmt::Op(op) = stmt {
            rewrite(op, &mut region.stmts);
        } else {
            stmt.regions_mut().iter_mut().for_each(|inner| rewrite_ops(inner, rewrite));
            region.stmts.push(stmt);
        }
    }
}

/// The values that `body` defines or needs.
pub fn live_values(body: &Region, values: &Values) -> EntitySet<Value> {
    let mut live = EntitySet::new();
    body.walk_uses(&mut |value| _ = live.insert(value));
    body.walk(&mut |stmt| live.extend(stmt.params().into_iter().chain(stmt.results().iter().copied())));
    for value in (0..values.count()).rev().map(Value::new) {
        if live.contains(value) {
            live.extend(values[value].operands());
        }
    }
    live
}

/// Replaces each live value, operands first, by what `replace` makes of it and of its node on the new operands.
pub fn replace_values(body: &mut Region, old: &Values, mut replace: impl FnMut(Value, Node) -> Value) {
    let mut new: SecondaryMap<Value, PackedOption<Value>> = SecondaryMap::with_capacity(old.count());
    for value in live_values(body, old).iter() {
        new[value] = replace(value, old[value].map(|operand| new[operand].unwrap())).into();
    }
    body.map_uses(&mut |value| new[value].unwrap());
    body.walk_mut(&mut |stmt| {
        stmt.params_mut().into_iter().for_each(|param| *param = new[*param].unwrap());
        stmt.results_mut().iter_mut().for_each(|result| *result = new[*result].unwrap());
    });
}

/// Visits `region` and every region inside it, inner ones first.
pub fn each_region(region: &mut Region, visit: &mut impl FnMut(&mut Region)) {
    region.stmts.iter_mut().flat_map(Stmt::regions_mut).for_each(|inner| each_region(inner, visit));
    visit(region);
}
