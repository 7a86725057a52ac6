//! A nest on its way to becoming kernels, and the steps that only concern a kernel as a whole.

use super::bind::Border;
use super::cache::Cached;
use super::peel::Interior;
use super::pipeline::StripLoop;
use super::privatise::Privatised;
use super::tile::Tiles;
use super::{Coarsen, Declined, Level, Rewrite, Schedule, Step, require};
use crate::text::Field;
use crate::{Estimate, Kernel, Nest, Reversible};
use updraft_analysis::{Context, Footprint, Profile, barrier};
use updraft_ir::{Buffer, Region, Space, Stmt};

/// The local memory that the lowering may need for itself.
const RESERVED_BYTES: u32 = 1024;

/// What the steps so far have made of a nest.
pub(crate) struct Draft<'a> {
    /// The axes, and the code of one point.
    pub nest: Nest,
    /// What was measured of the nest, and which of its updates are contended, before any step.
    pub profile: &'a Profile,
    pub privatised: &'a Privatised,
    /// The positions of the axes that suit `x` and `y`.
    pub sides: Vec<usize>,
    /// Whether the first axis is still the task's outermost loop.
    pub has_outer_axis: bool,
    /// Whether its tests for the borders have become selections and clamps.
    pub is_predicated: bool,
    pub block: Coarsen,
    pub tiles: Option<Tiles>,
    pub resident_groups: Option<u32>,
    /// The most groups to launch, if they are to be few.
    pub group_limit: Option<u32>,
    /// The code of a point away from the borders, if that has its own.
    pub interior: Option<Interior>,
    /// What the points now read from local memory.
    pub cached: Option<Cached>,
    /// What a thread does for one tile, once the blocks are mapped, and the threads of a group.
    pub code: Region,
    pub group_size: [u32; 3],
    /// Set if `code` only serves the blocks that are whole and in the interior.
    pub border: Option<Border>,
    /// The loops of `code` that can still be pipelined.
    pub strip_loops: Vec<StripLoop>,
    /// The kernels that are finished.
    pub kernels: Vec<Kernel>,
}

impl<'a> Draft<'a> {
    pub fn new(nest: &Nest, profile: &'a Profile, privatised: &'a Privatised) -> Draft<'a> {
        Draft {
            nest: nest.clone(),
            profile,
            privatised,
            sides: profile.tiled.clone(),
            has_outer_axis: true,
            is_predicated: false,
            block: Coarsen::default(),
            tiles: None,
            resident_groups: None,
            group_limit: None,
            interior: None,
            cached: None,
            code: Region::default(),
            group_size: [1; 3],
            border: None,
            strip_loops: Vec::new(),
            kernels: Vec::new(),
        }
    }

    /// The kernels that a [completed](Schedule::completed) schedule gives, or the position of the step that declines.
    pub fn follow(
        mut self,
        cx: &mut Context,
        schedule: &Schedule,
        time: Estimate,
    ) -> Result<Vec<Kernel>, (usize, Declined)> {
        for (position, step) in schedule.0.iter().enumerate() {
            self.suits_block(step).map_err(|reason| (position, reason))?;
            step.apply(cx, &mut self).and_then(|()| self.fits(cx)).map_err(|reason| (position, reason))?;
            let next = schedule.0.get(position + 1);
            if step.level() < Level::Kernel && next.is_none_or(|next| next.level() == Level::Kernel) {
                self.assemble(cx, time);
            }
        }
        Ok(self.kernels)
    }

    /// The tiles, for the steps that come after `tile`.
    pub fn tiles(&self) -> &Tiles {
        self.tiles.as_ref().expect("`tile` comes first")
    }

    /// Whether a group's threads can meet at barriers.
    pub fn require_one_layer(&self) -> Result<(), Declined> {
        require(self.tiles().group[2] == 1, "its groups have several layers")
    }

    /// For a mapping that writes the code of a tile from that of a point as it is.
    pub fn require_plain_points(&self, cx: &Context) -> Result<(), Declined> {
        require(!self.nest.has_private_array(cx), "each iteration has an array of its own")?;
        self.require_plain_tiles()
    }

    pub fn require_plain_tiles(&self) -> Result<(), Declined> {
        require(self.interior.is_none() && self.cached.is_none(), "only `bind` can follow `peel` or a cache")?;
        self.require_one_layer()
    }

    /// Only threads that keep to themselves can take a pack such as a whole row of 7 points.
    fn suits_block(&self, step: &Step) -> Result<(), Declined> {
        let takes_any = match step {
            Step::Tile(tile) => !tile.align,
            _ => matches!(step, Step::Occupancy(_) | Step::Peel(_) | Step::Bind(_) | Step::Unroll(_)),
        };
        require(takes_any || self.block.pack[0].is_power_of_two(), "its packs are no power of two")
    }

    fn fits(&self, cx: &Context) -> Result<(), Declined> {
        let threads: u32 = self.group_size.iter().product();
        require(threads <= cx.target.max_group_size, "its groups are too large for the device")?;
        require(fits_local_memory(cx, local_bytes(cx, &self.code.stmts)), "it does not fit in local memory")
    }

    /// Makes a kernel that runs the code for each of its group's tiles.
    fn assemble(&mut self, cx: &mut Context, time: Estimate) {
        let (code, tiles) = (std::mem::take(&mut self.code), self.tiles());
        let mut stmts = match &self.border {
            Some(border) => border.surround(cx, self, code),
            None => code.stmts,
        };
        // The next tile uses the same local memory.
        stmts.extend((tiles.map.direct.contains(&false) && local_bytes(cx, &stmts) > 0).then(barrier));
        let body = self.nest.prologue.iter().cloned().chain(tiles.map.wrap(cx, tiles.place, stmts));
        self.kernels.push(Kernel {
            body: Region::new(body.collect()),
            group_size: self.group_size,
            groups: tiles.map.groups,
            dimensions: self.nest.axes.len().min(3) as u8,
            resident_groups: self.resident_groups,
            outer: tiles.outer.filter(|_| self.has_outer_axis),
            reversible: if self.privatised.order_matters() { Reversible::Groups } else { Reversible::Tiles },
            estimate: Some(time),
            ..Kernel::single_group(cx, Vec::new(), 1)
        });
    }
}

/// Whether a group can have so many `bytes`.
pub(crate) fn fits_local_memory(cx: &Context, bytes: u32) -> bool {
    bytes + RESERVED_BYTES <= cx.target.local_memory
}

/// The size of a local array.
pub(super) fn bytes_of(cx: &Context, array: Buffer) -> u32 {
    cx.function.constant_length(array).unwrap_or(0) * cx.element_bytes(array)
}

fn local_bytes(cx: &Context, stmts: &[Stmt]) -> u32 {
    let local = Footprint::of(stmts).written.into_iter().filter(|&it| cx.function.buffers[it].space == Space::Local);
    local.map(|array| bytes_of(cx, array)).sum()
}

/// Limits the registers of a thread, so that this many groups fit on a compute unit at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Occupancy {
    pub groups: u32,
}

impl Rewrite for Occupancy {
    type Found = ();

    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![("groups", &mut self.groups)]
    }

    fn check(&self, _: &mut Context, _: &Draft) -> Result<(), Declined> {
        require((1..=32).contains(&self.groups), "a compute unit holds between 1 and 32 groups")
    }

    fn rewrite(&self, _: &mut Context, draft: &mut Draft, (): ()) {
        draft.resident_groups = Some(self.groups);
    }
}

/// Launches only so many groups for each compute unit, which then take several tiles each. What those write at one time
/// may then fit in the cache, which joins small stores to whole sectors before they go to memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Throttle {
    pub groups: u32,
}

impl Rewrite for Throttle {
    type Found = ();

    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![("groups", &mut self.groups)]
    }

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<(), Declined> {
        require(draft.privatised.is_empty(), "its reductions decide how many groups it has")?;
        Occupancy { groups: self.groups }.check(cx, draft)
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, (): ()) {
        draft.group_limit = Some(self.groups * cx.target.compute_units);
    }
}

/// Keeps contended updates close to the threads that make them. See [`Privatised`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Privatise;

impl Rewrite for Privatise {
    type Found = ();

    fn check(&self, _: &mut Context, draft: &Draft) -> Result<(), Declined> {
        require(!draft.privatised.is_empty(), "it has no reduction and no histogram")?;
        require(draft.group_size.iter().all(|size| size.is_power_of_two()), "its groups cannot be halved evenly")?;
        draft.require_one_layer()
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, (): ()) {
        let kernel = draft.kernels.pop().expect("the nest's own kernel is the last");
        draft.kernels.extend(draft.privatised.apply(cx, &draft.nest, kernel));
    }
}
