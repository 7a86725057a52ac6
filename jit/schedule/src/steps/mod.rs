//! The steps that a schedule is a list of.
//!
//! A schedule works its way down the device's [levels](Level). It says which points make a *block*, which blocks make
//! a group's *tile*, and who runs a block: a thread, a team of threads, or a subgroup's tensor cores. The steps after
//! that rewrite the threads' code. No step changes the order of the operations that make one result.

pub(crate) mod balance;
pub(crate) mod bind;
mod bins;
mod bisection;
pub(crate) mod block;
pub(crate) mod cache;
pub(crate) mod chase;
pub(crate) mod coalesce;
pub(crate) mod coarsen;
pub(crate) mod cooperate;
pub(crate) mod cycles;
pub(crate) mod deinterleave;
mod draft;
pub(crate) mod filter;
pub(crate) mod flatten;
pub(crate) mod fuse;
pub(crate) mod lockstep;
pub(crate) mod peel;
pub(crate) mod pipeline;
pub(crate) mod predicate;
pub(crate) mod privatise;
pub(crate) mod probe;
pub(crate) mod stage;
pub(crate) mod summary;
pub(crate) mod team;
pub(crate) mod tensorize;
pub(crate) mod tile;
pub(crate) mod transpose;
pub(crate) mod unroll;
pub(crate) mod write_combine;

pub(crate) use balance::Balance;
pub(crate) use bind::Bind;
pub(crate) use cache::{Broadcast, Cache};
pub(crate) use coalesce::Coalesce;
pub(crate) use coarsen::Coarsen;
pub(crate) use cooperate::Cooperate;
pub(crate) use cycles::SkipCycles;
pub(crate) use deinterleave::Deinterleave;
pub(crate) use draft::{Draft, Occupancy, Privatise, Throttle, fits_local_memory};
pub(crate) use filter::Filter;
pub(crate) use flatten::Flatten;
pub(crate) use fuse::Fuse;
pub(crate) use lockstep::Lockstep;
pub(crate) use peel::Peel;
pub(crate) use pipeline::Pipeline;
pub(crate) use predicate::Predicate;
pub(crate) use stage::{Stage, totals_in_registers};
pub(crate) use tensorize::Tensorize;
pub(crate) use tile::Tile;
pub(crate) use transpose::Transpose;
pub(crate) use unroll::Unroll;
pub(crate) use write_combine::WriteCombine;

use crate::text::Field;
use updraft_analysis::Context;

/// Why a step does not apply, in words that follow "because". It is never an error.
pub(crate) type Declined = &'static str;

/// Declines for this `reason` unless a condition `holds`.
pub(crate) fn require(holds: bool, reason: Declined) -> Result<(), Declined> {
    if holds { Ok(()) } else { Err(reason) }
}

/// What a step does. Its default value is what its name alone stands for.
pub(crate) trait Rewrite: Default {
    /// What the legality test finds out, and the rewrite needs.
    type Found;

    /// The settings, under their names in the text form.
    fn fields(&mut self) -> Vec<Field<'_>> {
        Vec::new()
    }

    /// The legality test.
    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<Self::Found, Declined>;

    /// The rewrite, which cannot fail.
    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, found: Self::Found);
}

/// What a step works on. The steps of a schedule come in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    /// The points of the nest.
    Points,
    /// Makes the tiles. There is one such step.
    Tiling,
    /// What a group does with its tile.
    Group,
    /// Hands the blocks to threads. There is one such step.
    Mapping,
    /// The code of a thread.
    Thread,
    /// The whole kernel.
    Kernel,
}

macro_rules! steps {
    ($($level:ident $name:literal $step:ident,)*) => {
        /// Any step.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Step { $($step($step),)* }

        $(impl From<$step> for Step {
            fn from(step: $step) -> Step { Step::$step(step) }
        })*

        impl Step {
            /// Each kind of step with its default settings, in the usual order.
            pub fn all() -> Vec<Step> { vec![$($step::default().into(),)*] }

            pub fn name(&self) -> &'static str { match self { $(Step::$step(_) => $name,)* } }

            pub fn level(&self) -> Level { match self { $(Step::$step(_) => Level::$level,)* } }

            pub fn fields(&mut self) -> Vec<Field<'_>> { match self { $(Step::$step(step) => step.fields(),)* } }

            /// Tests the step, and carries it out if it is legal.
            pub fn apply(&self, cx: &mut Context, draft: &mut Draft) -> Result<(), Declined> {
                match self { $(Step::$step(step) => step.check(cx, draft).map(|found| step.rewrite(cx, draft, found)),)* }
            }
        }
    };
}

steps! {
    Points "predicate" Predicate,
    Points "stage" Stage,
    Points "write-combine" WriteCombine,
    Points "transpose" Transpose,
    Points "deinterleave" Deinterleave,
    Points "filter" Filter,
    Points "fuse" Fuse,
    Points "coarsen" Coarsen,
    Points "throttle" Throttle,
    Tiling "tile" Tile,
    Group "occupancy" Occupancy,
    Group "peel" Peel,
    Group "cache" Cache,
    Group "broadcast" Broadcast,
    Mapping "bind" Bind,
    Mapping "cooperate" Cooperate,
    Mapping "balance" Balance,
    Mapping "flatten" Flatten,
    Mapping "lockstep" Lockstep,
    Mapping "tensorize" Tensorize,
    Thread "pipeline" Pipeline,
    Thread "skip-cycles" SkipCycles,
    Thread "unroll" Unroll,
    Thread "coalesce" Coalesce,
    Kernel "privatise" Privatise,
}

/// A list of steps.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Schedule(pub Vec<Step>);

impl Schedule {
    /// This schedule with `step` in its usual place, instead of any other of its kind.
    pub fn with(mut self, step: impl Into<Step>) -> Schedule {
        let (step, usual) = (step.into(), Step::all());
        let place = |step: &Step| usual.iter().position(|kind| kind.name() == step.name());
        self.0.retain(|other| other.name() != step.name());
        self.0.insert(self.0.partition_point(|other| place(other) < place(&step)), step);
        self
    }

    /// [`Schedule::with`], if a condition `holds`.
    pub fn with_if(self, holds: bool, step: impl Into<Step>) -> Schedule {
        if holds { self.with(step) } else { self }
    }

    /// Adds the steps that no schedule can do without, where they are missing.
    pub fn completed(self, needs_privatising: bool) -> Schedule {
        let [tiling, mapping, kernel] =
            [Level::Tiling, Level::Mapping, Level::Kernel].map(|level| self.0.iter().all(|step| step.level() != level));
        self.with_if(tiling, Tile::default()).with_if(mapping, Bind).with_if(kernel && needs_privatising, Privatise)
    }
}
