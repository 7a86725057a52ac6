//! Writes the loop that runs the items of a batch, once their level is chosen.

use super::distribute::{Group, distribute};
use super::levels::Batch;
use super::{barriers, columns, owners, packing, prefetch, registers, table};
use crate::graph::nests::groups;
use crate::steps::tile::{coordinates, points};
use updraft_analysis::{Context, Poly};
use updraft_ir::{Effect, For, LANES, Region, Space, Stmt, Type};
use updraft_opt::simplify::{simplify_region, unroll_small_loops};

impl Batch<'_> {
    /// The groups that give so many `threads` to each item, and take so many items `together`.
    pub fn build(mut self, cx: &mut Context, form: usize, threads: u32, together: u32) -> Stmt {
        let (nest, thread, mut placed) = (self.nest, cx.var(Type::I32), self.forms.swap_remove(form));
        cx.learn_range(thread, &Default::default(), &Poly::constant(threads - 1));
        registers::in_shared_loops(cx, &mut placed.body, threads);
        let (steady, group) = (prefetch::steady_arrays(cx, &placed.body, &placed.on_chip), Group { thread, threads });
        distribute(cx, &mut placed.body, group, &placed.on_chip);
        placed.settle(cx, Space::Local);
        unroll_short_loops(cx, &mut placed.body);
        owners::keep_in_registers(cx, &mut placed.body, group, &placed.on_chip);
        barriers::remove_needless(cx, &mut placed.body);
        simplify_region(cx, &mut placed.body);
        prefetch::load_steps_ahead(cx, &mut placed.body, &steady);
        let (shape, kilobytes) = (nest.shape(cx), placed.bytes.div_ceil(1024));
        if threads < LANES {
            cx.explain(
                nest.loc,
                format_args!("{shape} iterations each get {threads} lanes of a group, with {kilobytes} KB on chip"),
            );
            return self.in_subgroups(cx, placed.body, group);
        }
        let text = match cx.target.units_of_group(threads) {
            1 => format!("{shape} iterations each get a group of {threads} threads, with {kilobytes} KB on chip"),
            units => format!("its steps are one kernel, in a cluster of {units} compute units and {threads} threads"),
        };
        cx.explain(nest.loc, text);
        if together > 1 {
            return columns::interleave(cx, (nest, self.number), placed.body, (thread, threads), together);
        }
        cx.passed_through.insert(self.number, placed.whole);
        placed.body.stmts.insert(0, Stmt::op(Effect::Threads(threads), &[], &[thread]));
        self.over_items(cx, placed.body)
    }

    /// The loop over subgroups whose lanes run `body` for several items, each as a `group` of its own.
    fn in_subgroups(&self, cx: &mut Context, mut body: Region, group: Group) -> Stmt {
        let (count, each, mut out) = (points(cx, &self.nest.axes), LANES / group.threads, Vec::new());
        assert!(cx.assume.multiple(&cx.function.values, count, each), "only such widths are offered");
        let subgroups = cx.div_rem(count, each).0;
        groups(cx, &mut out, (subgroups, LANES), self.nest.loc, |cx, out, subgroup, lane| {
            let (slot, thread) = cx.div_rem(lane, group.threads);
            packing::share_subgroup(cx, &mut body, group.threads, slot);
            let number = cx.linear(&[(subgroup, each), (slot, 1)], 0);
            let pairs = [coordinates(cx, &self.nest.axes, number), vec![(self.number, number), (group.thread, thread)]];
            out.extend(cx.copy(&body, &pairs.concat()).stmts);
        });
        out.remove(0)
    }

    pub fn build_for_threads(mut self, cx: &mut Context, form: usize) -> Stmt {
        let mut placed = self.forms.swap_remove(form);
        table::fill_alone(cx, &mut placed.body, &placed.on_chip);
        placed.settle(cx, Space::Private);
        self.over_items(cx, placed.body)
    }

    /// The parallel loop whose iterations run `body` for one item each.
    pub fn over_items(&self, cx: &mut Context, mut body: Region) -> Stmt {
        let (nest, pairs) = (self.nest, coordinates(cx, &self.nest.axes, self.number));
        cx.replace(&mut body, &pairs);
        let range = [cx.int(0), points(cx, &nest.axes), cx.int(1)];
        Stmt::For(For { parallel: true, loc: nest.loc, ..For::sequential(self.number, range, body) })
    }
}

fn unroll_short_loops(cx: &mut Context, body: &mut Region) {
    simplify_region(cx, body);
    std::mem::swap(&mut cx.function.body, body);
    unroll_small_loops(&mut cx.function);
    std::mem::swap(&mut cx.function.body, body);
}
