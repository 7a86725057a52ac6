//! Gives each item one thread, and finds the best place for the item's arrays: registers, local memory or private memory.
//!
//! Many small items need no sharing to fill the device, and a group would leave most of its lanes idle on them.

use super::levels::{Batch, has_atomics};
use super::placement::{Placed, RESERVE};
use super::roles::unmark;
use super::windows::Row;
use super::{estimate, registers, sliding, staging};
use crate::arrays::interleave_on_chip;
use crate::graph::nests::groups;
use crate::steps::tile::{coordinates, points};
use updraft_analysis::{Context, Footprint};
use updraft_ir::{Buffer, Effect, LANES, Region, Space, Stmt};

/// The most elements of an array that unrolling is sure to keep in registers.
const SHORT: u32 = 40;

/// Where an item's arrays are.
enum Home {
    /// Its sums are taken in one pass, which needs few of their elements at a time.
    Sliding,
    Registers,
    Local,
    Private,
}

/// An item for one thread.
pub(super) struct Alone {
    body: Region,
    /// The arrays that no other item uses.
    arrays: Vec<Buffer>,
    home: Home,
}

/// The ways to run an item of `batch` that its schedules would not find, each with its cycles.
pub(super) fn ways(cx: &mut Context, batch: &Batch) -> Vec<(f64, Alone)> {
    let (mut body, mut is_changed) = (batch.unmarked.clone(), false);
    for buffer in Footprint::of(&body.stmts).buffers().into_iter().filter(|buffer| !batch.lasting.contains(buffer)) {
        if let Some(row) = Row::of(cx, &batch.nest.axes, &body, buffer) {
            let data = cx.function.buffers[buffer].clone();
            let array = cx.function.add_array(data.name, Space::Private, data.element, row.length);
            row.redirect(cx, &mut body, array);
            is_changed = true;
        }
    }
    let (fastest, items, mut ways) = (batch.fastest(), batch.items, Vec::new());
    if let Some(body) = sliding::in_one_pass(cx, &body) {
        let mut short = Footprint::of(&body.stmts).buffers();
        short.retain(|&array| !cx.is_global(array) && cx.function.constant_length(array) <= Some(SHORT));
        let cycles = estimate::in_registers(cx, &body, fastest, items, &short);
        ways.push((cycles, Alone { body, arrays: Vec::new(), home: Home::Sliding }));
    }
    let Placed { body: placed, on_chip, has_windows, .. } = &batch.forms[0];
    let has_windows = *has_windows && !placed.any_effect(Effect::is_convergent) && !has_atomics(placed);
    let mut body = if has_windows { placed.clone() } else { body };
    unmark(&mut body);
    let mut arrays = Footprint::of(&body.stmts).buffers();
    arrays.retain(|array| cx.is_private(*array) || on_chip.contains(array));
    let Some(bytes) = bytes_of(cx, &arrays).filter(|&bytes| bytes > 0) else { return ways };
    if let Some(unrolled) = registers::with_constant_indices(cx, &body, &arrays, cx.target.registers) {
        let cycles = estimate::in_registers(cx, &body, fastest, items, &arrays);
        ways.push((cycles, Alone { body: unrolled, arrays, home: Home::Registers }));
        return ways;
    }
    // Staging would find a place for the arrays itself.
    if staging::has_rows_to_stage(cx, batch.nest, &batch.unmarked) {
        return ways;
    }
    let subgroups = cx.target.local_memory.saturating_sub(RESERVE) / bytes.saturating_mul(LANES);
    if subgroups > 0 {
        let resident = LANES * subgroups.min(cx.target.speeds.resident_groups);
        let cycles = estimate::in_local_memory(cx, &body, fastest, items, &arrays, resident);
        ways.push((cycles, Alone { body: body.clone(), arrays: arrays.clone(), home: Home::Local }));
    }
    if is_changed || has_windows {
        let cycles = estimate::by_threads(cx, &body, fastest, items, Some(&arrays));
        ways.push((cycles, Alone { body, arrays, home: Home::Private }));
    }
    ways
}

fn bytes_of(cx: &Context, arrays: &[Buffer]) -> Option<u32> {
    arrays.iter().try_fold(0_u32, |sum, &array| {
        sum.checked_add(cx.function.constant_length(array)?.checked_mul(cx.element_bytes(array))?)
    })
}

impl Alone {
    /// The statements that run all items of `batch`.
    pub fn build(self, cx: &mut Context, batch: &Batch) -> Vec<Stmt> {
        let text = match self.home {
            Home::Sliding => "takes its sums in one pass, with their terms in registers",
            Home::Registers => "keeps its arrays in registers",
            Home::Local => "gets a thread, with its arrays in local memory",
            Home::Private => "gets a thread, with arrays of its own",
        };
        cx.explain(batch.nest.loc, format_args!("each iteration {text}"));
        if matches!(self.home, Home::Local) {
            return self.in_local_memory(cx, batch);
        }
        self.arrays.iter().for_each(|&array| cx.function.buffers[array].space = Space::Private);
        vec![batch.over_items(cx, self.body)]
    }

    fn in_local_memory(mut self, cx: &mut Context, batch: &Batch) -> Vec<Stmt> {
        let (count, mut out) = (points(cx, &batch.nest.axes), Vec::new());
        let subgroups = cx.div_ceil(count, LANES);
        groups(cx, &mut out, (subgroups, LANES), batch.nest.loc, |cx, out, group, lane| {
            self.arrays.iter().for_each(|&array| interleave_on_chip(cx, &mut self.body, array, (lane, LANES)));
            let own = cx.linear(&[(group, LANES), (lane, 1)], 0);
            let pairs = [coordinates(cx, &batch.nest.axes, own), vec![(batch.number, own)]].concat();
            out.push(Stmt::when(cx.less(own, count), cx.copy(&self.body, &pairs).stmts));
        });
        out
    }
}
