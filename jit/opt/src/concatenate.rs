//! Joins consecutive tasks into one, so that their loops can be fused.

use std::sync::Arc;
use updraft_ir::{
    BinaryOp, Buffer, BufferData, Effect, End, For, Function, Label, Loc, LocData, Loop, Node, Site, SiteData,
    SourceMap, Space, Stmt, Value,
};

/// The place that a task is likely to take in a fused kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fusibility {
    /// None.
    Alone,
    /// The first: it is parallel loops with sequential ones inside, such as a matrix product.
    Producer,
    /// Any: it is nothing but parallel loops around a few statements.
    Elementwise,
    /// The last, after element-wise tasks: it takes the items of a batch through many steps, as a transform does.
    Consumer,
}

impl Fusibility {
    /// Judges a task as the front end gives it.
    pub fn of(task: &Function) -> Fusibility {
        let is_parallel = |stmt: &Stmt| {
            matches!(stmt, Stmt::Loop(Loop { parallel: true, .. }) | Stmt::For(For { parallel: true, .. }))
        };
        let is_sequential = |stmt: &Stmt| matches!(stmt, Stmt::Loop(_) | Stmt::For(_)) && !is_parallel(stmt);
        let is_plain = task.body.end == End::default()
            && task.body.any(&mut |stmt| is_parallel(stmt))
            && !task.body.any_effect(Effect::is_special)
            && task.buffers.values().all(|data| !data.reduce && data.space != Space::Local);
        let has_steps = |stmt: &Stmt| is_sequential(stmt) && stmt.any(&mut |inner| is_parallel(inner));
        let is_batch = |stmt: &Stmt| is_parallel(stmt) && stmt.any(&mut |inner| has_steps(inner));
        let has_levels = |stmt: &Stmt| has_steps(stmt) && doubles_a_variable(task, stmt);
        match task.body.any(&mut |stmt| is_sequential(stmt)) {
            _ if !is_plain => Fusibility::Alone,
            _ if task.body.any(&mut |stmt| is_batch(stmt) || has_levels(stmt)) => Fusibility::Consumer,
            _ if task.body.any(&mut |stmt| has_steps(stmt)) => Fusibility::Alone,
            true => Fusibility::Producer,
            false => Fusibility::Elementwise,
        }
    }
}

/// Whether `stmt` is a loop over the levels of a transform, which can move inside a batch.
fn doubles_a_variable(task: &Function, stmt: &Stmt) -> bool {
    let (Stmt::Loop(repeat), mut doubles) = (stmt, false) else { return false };
    repeat.body.walk_uses(&mut |used| {
        doubles |= matches!(task.values[used], Node::Binary(BinaryOp::Mul | BinaryOp::Shl, level, by)
            if repeat.params.contains(&level) && task.values.as_int(by).is_some());
    });
    doubles
}

/// One task that runs `parts` in order, and takes all their parameters in that order. It is named after the first.
///
/// Each part comes with the position in the whole of each of its global buffers. The positions must have no gap.
pub fn concatenate(parts: &[(&Function, &[usize])]) -> Function {
    let mut whole = Function::new(parts.first().map_or("", |part| &part.0.name));
    let mut shared: Vec<(usize, _)> = parts
        .iter()
        .flat_map(|(part, positions)| {
            positions.iter().copied().zip(part.global_buffers().map(|buffer| &part.buffers[buffer]))
        })
        .collect();
    shared.sort_by_key(|&(position, _)| position);
    shared.dedup_by_key(|&mut (position, _)| position);
    let globals: Vec<Buffer> =
        shared.into_iter().map(|(_, data)| whole.buffers.push(BufferData { length: None, ..data.clone() })).collect();
    let mut source = SourceMap::default();
    for (part, positions) in parts {
        append(&mut whole, &mut source, part, &mut positions.iter().map(|&position| globals[position]));
    }
    whole.source = Arc::new(source);
    whole
}

fn append(whole: &mut Function, source: &mut SourceMap, part: &Function, globals: &mut dyn Iterator<Item = Buffer>) {
    let (first_param, first_label) = (whole.params.len() as u32, whole.labels.len() as u32);
    let (first_loc, first_site) = (source.locs.len() as u32, source.sites.len() as u32);
    let loc = |loc: Option<Loc>| loc.map(|loc| Loc::from_u32(first_loc + loc.as_u32()));
    let label = |label: &mut Label| *label = Label::from_u32(first_label + label.as_u32());
    whole.params.extend(&part.params);
    part.labels.keys().for_each(|_| _ = whole.new_label());
    part.source
        .locs
        .values()
        .for_each(|data| _ = source.locs.push(LocData { caller: loc(data.caller), ..data.clone() }));
    for data in part.source.sites.values() {
        let site = |site: &Site| Site::from_u32(first_site + site.as_u32());
        let (cause, suppressed) = (data.cause.as_ref().map(site), data.suppressed.iter().map(site).collect());
        source.sites.push(SiteData { loc: loc(data.loc), cause, suppressed, ..data.clone() });
    }

    let mut values: Vec<Value> = Vec::new();
    for number in 0..part.values.count() as u32 {
        let node = match part.values[Value::from_u32(number)] {
            Node::Param(index, ty) => Node::Param(first_param + index, ty),
            node => node.map(|operand| values[operand.as_u32() as usize]),
        };
        values.push(whole.values.intern(node));
    }
    let value = |value: Value| values[value.as_u32() as usize];
    let buffer = |data: &BufferData| {
        // A global buffer that has no position is the task's own scratch.
        let argument = if data.space == Space::Global { globals.next() } else { None };
        let buffer = argument.unwrap_or_else(|| whole.buffers.push(BufferData { length: None, ..data.clone() }));
        whole.buffers[buffer].length = whole.buffers[buffer].length.or(data.length.map(value));
        buffer
    };
    let buffers: Vec<Buffer> = part.buffers.values().map(buffer).collect();

    let mut body = part.body.clone();
    body.map_uses(&mut |used| value(used));
    body.walk_mut(&mut |stmt| {
        stmt.params_mut().into_iter().for_each(|param| *param = value(*param));
        stmt.results_mut().iter_mut().for_each(|result| *result = value(*result));
        for region in stmt.regions_mut() {
            if let End::Exit(target, _) = &mut region.end {
                label(target);
            }
        }
        match stmt {
            Stmt::Op(op) => {
                op.loc = loc(op.loc);
                op.effect.map_buffers(|own| buffers[own.as_u32() as usize]);
                if let Effect::Check(site) = &mut op.effect {
                    *site = Site::from_u32(first_site + site.as_u32());
                }
            }
            Stmt::Block(block) => label(&mut block.label),
            Stmt::Loop(repeat) => {
                label(&mut repeat.label);
                repeat.loc = loc(repeat.loc);
            }
            Stmt::For(count) => count.loc = loc(count.loc),
            Stmt::If(_) => {}
        }
    });
    whole.body.stmts.extend(body.stmts);
}
