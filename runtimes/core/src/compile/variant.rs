//! The compiled forms of one function.

use super::slices::{make_sliceable, may_run_long};
use super::{Built, Compiler};
use crate::{Error, Result};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use updraft_codegen::{SoftDouble, may_lock};
use updraft_ir::{Effect, For, Function, Loop, Op, Stmt};
use updraft_outline::{Arguments, Options, Program};

/// After this many variants, a function's arguments are evidently changing, and the next one serves many of them.
const SPECIALISED_VARIANTS: usize = 4;

/// Sizes of local arrays are always compiled in, so a function can need any number of variants.
const KEPT_VARIANTS: usize = 64;

/// All that decides how a function is compiled, but for its arguments and its device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Recipe {
    pub options: Options,
    /// The user's flags for the driver's compiler.
    pub driver_flags: String,
    pub soft_double: Option<&'static SoftDouble>,
    /// Whether launches must be short, as under a watchdog, so that an execution can be stopped.
    pub is_stoppable: bool,
}

impl Recipe {
    /// The options for emitting a kernel.
    pub fn emitting(&self, follows_failure: bool) -> updraft_codegen::Options {
        let (float_mode, soft_double) = (self.options.floats, self.soft_double);
        updraft_codegen::Options { follows_failure, float_mode, source_lines: true, soft_double }
    }
}

/// A function with the variants that have been compiled of it.
pub struct Family {
    pub function: Arc<Function>,
    pub recipe: Recipe,
    variants: Mutex<Vec<Arc<Variant>>>,
    /// How many variants arguments have needed. It is held while compiling, so that equal tasks wait for one result.
    compiling: Mutex<usize>,
    reported: Mutex<Vec<String>>,
    pub leave: Mutex<Option<Leave>>,
}

/// A time in which a function is left to the JVM, because its data has made one thread do its work.
pub struct Leave {
    pub until: Instant,
    /// How much sooner the JVM is expected to finish arguments of this scale.
    pub gain: Duration,
    pub scale: Vec<u8>,
    pub cause: String,
}

/// A function compiled for the arguments that pass some guards.
pub struct Variant {
    pub program: Program,
    pub options: Options,
    /// For each kernel, whether it has a check, or otherwise needs the failure flag.
    pub can_fail: Vec<bool>,
    /// For each kernel, whether its grid can run a part at a time.
    pub(super) is_sliceable: Vec<bool>,
    /// For each kernel and each of its global buffers, whether it is used in a loop or atomically.
    pub(super) busy_buffers: Vec<Vec<bool>>,
    /// Each kernel as it is when no kernel before it can fail, and when one can.
    kernels: Vec<[OnceLock<Arc<Built>>; 2]>,
    /// The scale of the arguments that its schedules were chosen for.
    pub(super) scale: Vec<u8>,
    /// Whether it has been the fastest of its rivals.
    pub(super) has_won: AtomicBool,
    explained: AtomicBool,
}

impl Family {
    pub(super) fn new(function: Arc<Function>, recipe: Recipe) -> Self {
        let (variants, compiling, reported, leave) = Default::default();
        Self { function, recipe, variants, compiling, reported, leave }
    }

    /// The variant for `arguments`, if there is one already. Older ones are more specialised, so they go first.
    pub fn find(&self, arguments: &Arguments) -> Option<Arc<Variant>> {
        let accepts = |variant: &&Arc<Variant>| variant.program.accepts(arguments);
        self.find_winner(arguments).or_else(|| self.variants.lock().iter().find(accepts).cloned())
    }

    /// The latest variant that has been found fastest for such arguments.
    pub fn find_winner(&self, arguments: &Arguments) -> Option<Arc<Variant>> {
        let variants = self.variants.lock();
        variants.iter().rev().find(|it| it.is_tuned_for(arguments) && it.program.accepts(arguments)).cloned()
    }

    pub fn find_or_compile(&self, compiler: &Compiler, arguments: &Arguments) -> Result<Arc<Variant>> {
        let mut needed = self.compiling.lock();
        if let Some(variant) = self.find(arguments) {
            return Ok(variant);
        }
        let generalise = *needed >= SPECIALISED_VARIANTS;
        let favourite = self.compile(compiler, arguments, Options { generalise, ..self.recipe.options.clone() })?;
        *needed += 1;
        self.keep(&favourite);
        Ok(self.recall_winner(compiler, &favourite, arguments).unwrap_or(favourite))
    }

    pub(super) fn keep(&self, variant: &Arc<Variant>) {
        let mut variants = self.variants.lock();
        if !variants.iter().any(|kept| Arc::ptr_eq(kept, variant)) {
            if variants.len() == KEPT_VARIANTS {
                variants.remove(KEPT_VARIANTS / 2);
            }
            variants.push(variant.clone());
        }
    }

    /// Compiles a variant that the family does not keep.
    pub fn compile(&self, compiler: &Compiler, arguments: &Arguments, options: Options) -> Result<Arc<Variant>> {
        let mut target = compiler.device.info().target.clone();
        target.watchdog |= self.recipe.is_stoppable;
        let program = updraft_outline::compile(&self.function, arguments, &target, &options);
        let mut program = program.map_err(|error| self.misuse(&error))?;
        program.notices.extend(compiler.notice_of_soft_double(&program.kernels));
        let is_sliceable: Vec<bool> = program.kernels.iter().map(|it| target.watchdog || may_run_long(it)).collect();
        program.kernels.iter_mut().zip(&is_sliceable).filter(|(_, is)| **is).for_each(|(it, _)| make_sliceable(it));
        let has_check = |kernel: &Function| {
            kernel.body.any_effect(|effect| matches!(effect, Effect::Check(_) | Effect::Notice(_)))
                || may_lock(kernel, &target)
        };
        Ok(Arc::new(Variant {
            can_fail: program.kernels.iter().map(has_check).collect(),
            is_sliceable,
            busy_buffers: program.kernels.iter().map(busy_buffers).collect(),
            kernels: program.kernels.iter().map(|_| Default::default()).collect(),
            scale: program.scale(arguments),
            has_won: AtomicBool::new(false),
            explained: AtomicBool::new(false),
            program,
            options,
        }))
    }

    pub fn misuse(&self, error: &updraft_outline::Error) -> Error {
        let message = format!("Cannot run {}: {error}", self.function.name);
        // The task is right as it is, so the JVM can take it.
        if matches!(error, updraft_outline::Error::TooManyLaunches) {
            Error::Refused(message)
        } else {
            Error::Misuse(message)
        }
    }

    /// The variant's notices that the user has not seen for this function.
    pub fn new_notices(&self, variant: &Variant) -> Vec<String> {
        variant.program.notices.iter().filter(|line| self.is_new_notice(line)).cloned().collect()
    }

    /// Whether the user has not seen `notice` for this function. From now on they count as having seen it.
    pub fn is_new_notice(&self, notice: &str) -> bool {
        let mut reported = self.reported.lock();
        let is_new = !reported.iter().any(|seen| seen == notice);
        reported.extend(is_new.then(|| notice.to_owned()));
        is_new
    }
}

fn busy_buffers(kernel: &Function) -> Vec<bool> {
    let mut busy = FxHashSet::default();
    kernel.body.walk(&mut |stmt| match stmt {
        Stmt::Op(Op { effect: Effect::Atomic(_, buffer), .. }) => _ = busy.insert(*buffer),
        Stmt::Loop(Loop { body, .. }) | Stmt::For(For { body, .. }) => {
            body.walk_ops(|op| busy.extend(op.effect.reads().into_iter().chain(op.effect.writes())));
        }
        _ => {}
    });
    kernel.global_buffers().map(|buffer| busy.contains(&buffer)).collect()
}

impl Variant {
    pub fn built(&self, kernel: usize, follows_failure: bool) -> Option<&Arc<Built>> {
        self.kernels[kernel][usize::from(follows_failure)].get()
    }

    pub fn build(&self, compiler: &Compiler, recipe: &Recipe, kernel: usize, follows_failure: bool) -> Result<()> {
        let options = recipe.emitting(follows_failure);
        let built = compiler.kernel(&self.program.kernels[kernel], options, &recipe.driver_flags)?;
        self.kernels[kernel][usize::from(follows_failure)].get_or_init(|| built);
        Ok(())
    }

    /// The lines of `-Dupdraft.explain`, the first time that they are asked for.
    pub fn take_explanation(&self) -> Option<&[String]> {
        (!self.explained.swap(true, Relaxed)).then_some(&self.program.explanation)
    }
}
