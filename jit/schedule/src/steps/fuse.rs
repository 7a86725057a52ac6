//! Makes one axis of several, so that tiles need not end where rows do.

use super::{Declined, Draft, Rewrite, require, tile};
use crate::nest::Axis;
use updraft_analysis::{Context, Poly};
use updraft_ir::Type;

/// Numbers all the points of a nest with one counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fuse;

impl Rewrite for Fuse {
    type Found = ();

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<(), Declined> {
        require(draft.nest.axes.len() > 1, "it has only one parallel loop")?;
        require(draft.nest.fits_one_counter(cx), "the host cannot count its iterations in an int")
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, (): ()) {
        let nest = &mut draft.nest;
        let fused = Axis { index: cx.var(Type::I32), start: cx.int(0), end: tile::points(cx, &nest.axes) };
        let last = cx.exact(fused.end).offset(-1);
        cx.learn_range(fused.index, &Poly::default(), &last);
        let counters = tile::coordinates(cx, &nest.axes, fused.index);
        (nest.body, nest.axes) = (cx.copy(&nest.body, &counters), vec![fused]);
        cx.learn_counters(&nest.body);
        (draft.sides, draft.has_outer_axis) = (vec![0], false);
    }
}
