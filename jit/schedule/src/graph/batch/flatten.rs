//! Moves the sequential loops of a batch's items outside the batch, and gives each of their parts a nest of its own.
//!
//! That suits a few large items, and items that all walk one large array, as the sequences of a recurrent network walk
//! its weights: each step is then a product of matrices. Variables and private arrays pass through device memory.

use super::checks_first::take_checks;
use super::placement::{expand, is_shared};
use super::roles::{Role, role, unmark};
use crate::Nest;
use crate::graph::nests::Rows;
use crate::nest::computed_variables;
use crate::steps::tile::{self, points};
use updraft_analysis::{
    Context, Footprint, Variance, accesses, element_for, escapes, free_variables, store, used_values,
};
use updraft_ir::{Buffer, Effect, For, Region, Stmt, Value};

/// The statements that do what the [marked](super::roles::mark) `nest` does, if it has a sequential loop to move.
pub(super) fn over_the_device(cx: &mut Context, nest: &Nest, number: Value) -> Option<Vec<Stmt>> {
    let (items, mut body) = (points(cx, &nest.axes), nest.body.clone());
    (!body.any_effect(|effect| *effect == Effect::Barrier) && !body.stmts.iter().any(escapes)).then_some(())?;
    let checks = take_checks(cx, &mut body)?;
    let place = tile::number(cx, &nest.axes);
    cx.within(items, 1, 1 << 24).then_some(())?;
    for array in Footprint::of(&body.stmts).buffers() {
        let is_own = |cx: &mut Context| !is_shared(cx, &nest.body, array) && is_in_one_shared_loop(&nest.body, array);
        if cx.is_private(array) && !is_own(cx) {
            expand(cx, &mut body, array, [number, items])?;
        }
    }
    cx.replace(&mut body, &[(number, place)]);
    let per_item = Variance::of(nest.axes.iter().map(|axis| axis.index).chain(computed_variables(&body)));
    let mut flattener = Flattener {
        nest,
        place,
        items,
        whole: Footprint::of(&body.stmts),
        per_item,
        imports: Vec::new(),
        moved: false,
        stranded: false,
    };
    let stmts = flattener.region(cx, &body);
    let checks = if checks.is_empty() { checks } else { for_each_item(cx, nest, checks) };
    (flattener.moved && !flattener.stranded).then(|| [checks, stmts].concat())
}

fn is_in_one_shared_loop(body: &Region, array: Buffer) -> bool {
    let all = accesses(body, array).len();
    body.any(
        &mut |stmt| matches!(stmt, Stmt::For(count) if count.parallel && accesses(&count.body, array).len() == all),
    )
}

struct Flattener<'a> {
    nest: &'a Nest,
    /// The item's number, and how many there are.
    place: Value,
    items: Value,
    whole: Footprint,
    per_item: Variance,
    /// The statements that give a nest the variables of earlier ones.
    imports: Vec<Stmt>,
    moved: bool,
    /// Whether loops that a group could share would be left to one thread.
    stranded: bool,
}

impl Flattener<'_> {
    fn region(&mut self, cx: &mut Context, region: &Region) -> Vec<Stmt> {
        let (mut out, mut serial, visible) = (Vec::new(), Vec::new(), self.imports.len());
        for (position, stmt) in region.stmts.iter().enumerate() {
            let later = Region { stmts: region.stmts[position..].to_vec(), end: region.end.clone() };
            match (role(cx, stmt), stmt) {
                (Role::Shared(count, _), _) if count.params.is_empty() => {
                    self.stage(cx, &mut out, std::mem::take(&mut serial), &later);
                    self.stage(cx, &mut out, vec![stmt.clone()], &Region::default());
                }
                (Role::Control, Stmt::For(count)) if self.is_common(cx, count) => {
                    let cells: Vec<Buffer> = count.params.iter().map(|&param| self.cell(cx, param)).collect();
                    self.whole.written.extend(&cells);
                    serial.extend(self.keep(cx, &cells, &count.inits));
                    self.stage(cx, &mut out, std::mem::take(&mut serial), &later);
                    let mut body = Region::new(vec![cx.fetch(cells.iter().copied(), self.place, &count.params)]);
                    body.stmts.extend(count.body.stmts.iter().cloned().chain(self.keep(
                        cx,
                        &cells,
                        count.body.end.args(),
                    )));
                    let body = Region::new(self.region(cx, &body));
                    out.push(Stmt::For(For {
                        loc: count.loc,
                        ..For::sequential(count.index, [count.start, count.end, count.step], body)
                    }));
                    serial.push(cx.fetch(cells, self.place, &count.results));
                    self.moved = true;
                }
                (role, _) => {
                    self.stranded |= matches!(role, Role::Control);
                    serial.push(stmt.clone());
                }
            }
        }
        self.stage(cx, &mut out, serial, &Region::default());
        self.imports.truncate(visible);
        out
    }

    /// Whether all items run the same iterations of a loop.
    fn is_common(&mut self, cx: &Context, count: &For) -> bool {
        let is_same = |limit: &Value| !self.per_item.varies(cx, *limit);
        [count.start, count.end, count.step].iter().all(is_same) && count.runs_to_the_end()
    }

    fn cell(&self, cx: &mut Context, like: Value) -> Buffer {
        cx.add_scratch("variable", element_for(cx.ty(like)), self.items)
    }

    fn keep(&self, cx: &mut Context, cells: &[Buffer], values: &[Value]) -> Vec<Stmt> {
        cells.iter().zip(values).map(|(&cell, &value)| store(cell, self.place, cx.widened(value))).collect()
    }

    /// Appends a nest in which every item runs `stmts`, whose results `later` may use.
    fn stage(&mut self, cx: &mut Context, out: &mut Vec<Stmt>, mut stmts: Vec<Stmt>, later: &Region) {
        let (mut body, needed) = (self.imports.clone(), used_values(cx, later));
        let mut kept = Vec::new();
        for stmt in &stmts {
            let own = |used: &Value| stmts.iter().any(|it| it.results().contains(used));
            let is_imported = |used: &Value| self.imports.iter().any(|it| it.results().contains(used));
            if self.whole.can_repeat(&cx.function, stmt)
                && free_variables(cx, stmt).iter().all(|used| !own(used) || is_imported(used))
            {
                self.imports.push(stmt.clone());
                continue;
            }
            let passed: Vec<Value> = stmt.results().iter().copied().filter(|result| needed.contains(result)).collect();
            let cells: Vec<Buffer> = passed.iter().map(|&result| self.cell(cx, result)).collect();
            kept.extend(self.keep(cx, &cells, &passed));
            self.imports.push(cx.fetch(cells, self.place, &passed));
        }
        // Only a loop that carries nothing can be an axis.
        for stmt in stmts.iter_mut().filter(|stmt| !matches!(stmt, Stmt::For(count) if count.params.is_empty())) {
            let mut region = Region::new(vec![stmt.clone()]);
            unmark(&mut region);
            *stmt = region.stmts.remove(0);
        }
        body.extend(stmts.into_iter().chain(kept));
        if Footprint::of(&body).written.is_empty() {
            return;
        }
        out.extend(for_each_item(cx, self.nest, body));
    }
}

fn for_each_item(cx: &mut Context, nest: &Nest, body: Vec<Stmt>) -> Vec<Stmt> {
    Rows { axes: nest.axes.clone(), earlier: Vec::new() }.around(cx, body, nest.loc)
}
