//! The other schedules of a variant, and the memory of which was fastest.

use super::{Compiler, Family, Variant, in_parallel};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::sync::{Arc, OnceLock};
use updraft_outline::{Arguments, Options};

/// The magnitude of each whole-number argument. Arguments that agree in it are taken to favour the same schedule.
type Scale = Vec<u8>;

fn scale(arguments: &Arguments) -> Scale {
    let sizes = arguments.grid.iter().flat_map(|grid| grid.global).map(i64::from);
    let numbers = arguments.scalars.iter().filter_map(|scalar| scalar.as_int()).chain(sizes);
    numbers.map(|number| number.unsigned_abs().leading_zeros() as u8).collect()
}

/// What a variant that the cost model chose knows of the other candidates.
pub struct Rivals {
    /// Candidates from 1 on. `None` is one that did not compile.
    variants: Vec<OnceLock<Option<Arc<Variant>>>>,
    winners: Mutex<FxHashMap<Scale, u32>>,
}

impl Rivals {
    pub fn new(options: &Options, candidates: u32) -> Self {
        let is_favourite = options.candidate == 0 && options.schedule.is_none();
        let variants = (1..candidates).filter(|_| is_favourite).map(|_| OnceLock::new()).collect();
        Self { variants, winners: Mutex::default() }
    }
}

impl Variant {
    pub fn has_untried_rivals(&self, arguments: &Arguments) -> bool {
        !self.rivals.variants.is_empty() && !self.rivals.winners.lock().contains_key(&scale(arguments))
    }
}

impl Family {
    /// The rival of `favourite` that won for such arguments, in this process or an earlier one, or else `favourite`.
    pub fn remembered_winner(
        &self,
        compiler: &Compiler,
        favourite: Arc<Variant>,
        arguments: &Arguments,
    ) -> Arc<Variant> {
        if favourite.rivals.variants.is_empty() {
            return favourite;
        }
        let known = favourite.rivals.winners.lock().get(&scale(arguments)).copied();
        let winner = known.or_else(|| {
            let stored = compiler.disk.get(&[&self.key(compiler, &favourite, arguments)])?;
            let winner = u32::from_le_bytes(stored.try_into().ok()?);
            favourite.rivals.winners.lock().insert(scale(arguments), winner);
            Some(winner)
        });
        winner.and_then(|winner| self.rival(compiler, &favourite, winner, arguments)).unwrap_or(favourite)
    }

    pub fn remember_winner(&self, compiler: &Compiler, favourite: &Variant, winner: &Variant, arguments: &Arguments) {
        favourite.rivals.winners.lock().insert(scale(arguments), winner.options.candidate);
        compiler.disk.put(&[&self.key(compiler, favourite, arguments)], &winner.options.candidate.to_le_bytes());
    }

    /// The rivals of `favourite` that are ready to run. One that fails to build is simply left out.
    pub fn build_rivals(
        &self,
        compiler: &Compiler,
        favourite: &Variant,
        arguments: &Arguments,
        follows_failure: bool,
        is_wanted: impl Fn() -> bool + Sync,
    ) -> Vec<Arc<Variant>> {
        let build = |candidate| {
            let rival = is_wanted().then(|| self.rival(compiler, favourite, candidate, arguments))??;
            let dispatches = rival.program.bind(arguments).ok()?.dispatches;
            for ((kernel, follows), dispatch) in rival.forms(&dispatches, follows_failure).zip(&dispatches) {
                is_wanted().then(|| rival.build(compiler, &self.recipe, kernel, follows))?.ok()?;
                let limit = rival.built(kernel, follows)?.kernel.properties().max_group_size;
                (dispatch.group_size.iter().product::<u32>() <= limit).then_some(())?;
            }
            Some(rival)
        };
        let ready = Mutex::new(Vec::new());
        let outcome = in_parallel((1..favourite.program.candidates).collect(), |candidate| {
            let rival = build(candidate);
            ready.lock().extend(rival);
            Ok(())
        });
        outcome.map(|()| ready.into_inner()).unwrap_or_default()
    }

    fn rival(
        &self,
        compiler: &Compiler,
        favourite: &Variant,
        candidate: u32,
        arguments: &Arguments,
    ) -> Option<Arc<Variant>> {
        let slot = favourite.rivals.variants.get(candidate.checked_sub(1)? as usize)?;
        let compile = || self.compile(compiler, arguments, Options { candidate, ..favourite.options.clone() }).ok();
        // Batches depend on being able to cut the work, and overlapped copies gain more than any schedule.
        let can_be_cut = |variant: &Variant| variant.program.chunks(arguments, 1).is_some();
        let rival = slot.get_or_init(compile).clone().filter(|rival| rival.program.accepts(arguments));
        rival.filter(|rival| can_be_cut(rival) || !can_be_cut(favourite))
    }

    /// The explanation stands for the compiler's build: it changes when the favourite or its rivals do.
    fn key(&self, compiler: &Compiler, favourite: &Variant, arguments: &Arguments) -> Vec<u8> {
        let (device, program) = (compiler.device.info(), &favourite.program);
        let schedule = (&favourite.options, program.candidates, &program.explanation);
        let key = ("winner", env!("CARGO_PKG_VERSION"), device.label(), &device.driver_version, schedule);
        format!("{key:?} {:?} {}", scale(arguments), self.function).into_bytes()
    }
}
