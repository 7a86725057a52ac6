//! The other schedules of a variant, and the memory of which was fastest.

use super::{Compiler, Family, Variant};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use updraft_outline::{Arguments, Options};

/// Sizes whose numbers of bits differ by no more than this are taken to favour the same schedules.
const NEAR_BITS: u8 = 1;

/// Each shape takes several executions to time.
const MOST_SHAPES: usize = 12;

impl Variant {
    /// Whether its schedules were chosen for sizes like these.
    pub fn suits(&self, arguments: &Arguments) -> bool {
        std::iter::zip(self.program.scale(arguments), &self.scale).all(|(now, &then)| now.abs_diff(then) <= NEAR_BITS)
    }

    pub fn is_tuned_for(&self, arguments: &Arguments) -> bool {
        self.has_won.load(Relaxed) && self.suits(arguments)
    }

    /// Whether there may be a better one for these arguments.
    pub fn is_open(&self, arguments: &Arguments) -> bool {
        let has_rivals = self.program.candidates.iter().chain(&self.program.choices).any(|&count| count > 1);
        let has_won = self.has_won.load(Relaxed);
        self.options.schedule.is_none() && ((has_rivals && !has_won) || !self.suits(arguments))
    }

    /// The options that differ from its own in one choice of shape, other than those that are `settled`.
    pub fn other_shapes(&self, settled: &[usize]) -> Vec<Options> {
        let open = self.program.choices.iter().enumerate().filter(|(position, _)| !settled.contains(position));
        let mut changes: Vec<_> =
            open.flat_map(|(position, &count)| (1..count).map(move |it| (it, position))).collect();
        changes.sort_unstable();
        let options = |(alternative, position): (u32, usize)| {
            let mut choices = self.options.choices.clone();
            choices.resize(choices.len().max(position + 1), 0);
            choices[position] = alternative;
            Options { choices, candidates: Vec::new(), ..self.options.clone() }
        };
        changes.into_iter().take(MOST_SHAPES).map(options).collect()
    }

    /// Options that between them give each stage that `matters` each of its other schedules.
    pub fn other_schedules(&self, matters: impl Fn(usize) -> bool) -> Vec<Options> {
        let counts = self.program.candidates.iter().enumerate();
        let counts: Vec<u32> = counts.map(|(stage, &count)| if matters(stage) { count } else { 1 }).collect();
        let options = |candidate| {
            let candidates = counts.iter().map(|&count| if candidate < count { candidate } else { 0 }).collect();
            Options { candidates, ..self.options.clone() }
        };
        (1..counts.iter().copied().max().unwrap_or(1)).map(options).collect()
    }
}

impl Family {
    /// Compiles a variant that can stand in for `favourite`, if these options give one.
    pub fn rival(
        &self,
        compiler: &Compiler,
        favourite: &Variant,
        arguments: &Arguments,
        options: Options,
    ) -> Option<Arc<Variant>> {
        // Batches depend on being able to cut the work, and overlapped copies gain more than any schedule.
        let can_be_cut = |variant: &Variant| variant.program.chunks(arguments, 1).is_some();
        self.compile(compiler, arguments, options).ok().filter(|rival| can_be_cut(rival) || !can_be_cut(favourite))
    }

    /// The rival of `favourite` that won for such arguments in an earlier process.
    pub fn recall_winner(
        &self,
        compiler: &Compiler,
        favourite: &Arc<Variant>,
        arguments: &Arguments,
    ) -> Option<Arc<Variant>> {
        favourite.is_open(arguments).then_some(())?;
        let numbers: Vec<u32> = bytemuck::pod_collect_to_vec(&compiler.disk.get(&[&self.key(compiler, favourite)])?);
        let (&count, rest) = numbers.split_first()?;
        let (choices, candidates) = rest.split_at_checked(count as usize)?;
        let options = Options { choices: choices.into(), candidates: candidates.into(), ..favourite.options.clone() };
        let winner = match rest.iter().all(|&number| number == 0) {
            true => favourite.clone(),
            false => self.rival(compiler, favourite, arguments, options)?,
        };
        self.crown(&winner);
        Some(winner)
    }

    pub fn remember_winner(&self, compiler: &Compiler, favourite: &Variant, winner: &Arc<Variant>) {
        self.crown(winner);
        let Options { choices, candidates, .. } = &winner.options;
        let numbers = [&[choices.len() as u32][..], choices, candidates].concat();
        compiler.disk.put(&[&self.key(compiler, favourite)], bytemuck::cast_slice(&numbers));
    }

    fn crown(&self, winner: &Arc<Variant>) {
        winner.has_won.store(true, Relaxed);
        self.keep(winner);
    }

    /// The explanation stands for the compiler's build: it changes when the favourite or its rivals do.
    fn key(&self, compiler: &Compiler, favourite: &Variant) -> Vec<u8> {
        let (device, program) = (compiler.device.info(), &favourite.program);
        let schedule = (&favourite.options, &program.choices, &program.candidates, &program.explanation);
        let key = ("winners", env!("CARGO_PKG_VERSION"), device.label(), &device.driver_version, schedule);
        format!("{key:?} {:?} {}", favourite.scale, self.function).into_bytes()
    }
}
