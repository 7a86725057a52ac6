//! Takes the levels of an item's transform several at a time, as a transform of a higher radix does, with every
//! element's operations unchanged.
//!
//! It serves any spelling whose indices permute bits: in place or between two arrays (Stockham), with or without a
//! reversal, and the copies to and from device memory at either end.

mod phase;
mod round;

use super::placement::Placed;
use crate::arrays::move_accesses;
use crate::graph::flatten::tentatively;
use phase::Phase;
use round::Round;
use updraft_analysis::{Context, Footprint};
use updraft_ir::{BinaryOp, Buffer, LANES, Region, Stmt, Target, Value};

/// The fewest levels that a form must save.
const MIN_SAVED: usize = 3;
/// The bytes that the banks of local memory hold side by side.
pub(super) const BANK_BYTES: u32 = 4 * Target::BANKS;

/// The item with its levels in rounds whose results fill so many `registers` of a thread, and the threads that it needs.
pub(super) fn in_rounds(cx: &mut Context, placed: &Placed, registers: u32) -> Option<(Placed, u32)> {
    let moves_data = |stmt: &&Stmt| matches!(stmt, Stmt::For(count) if count.parallel);
    (placed.body.stmts.iter().filter(moves_data).count() > MIN_SAVED && !cx.options.generalise).then_some(())?;
    tentatively(cx, |cx| {
        let runs = runs(cx, placed);
        let mut plans: Vec<Vec<Round>> = runs.iter().map(|run| rounds(cx, &run.phases, registers)).collect();
        let fused = || plans.iter().flatten().filter(|round| round.phases.len() > 1);
        (fused().map(|round| round.phases.len() - 1).sum::<usize>() >= MIN_SAVED).then_some(())?;
        let bits = fused().map(|round| round.threads.len()).min()?;
        (1 << bits <= cx.target.max_group_size).then_some(())?;
        plans.iter_mut().flatten().for_each(|round| round.threads.truncate(bits));

        let padded: Vec<Padded> = placed.on_chip.iter().map(|&array| Padded::new(cx, array, &runs)).collect();
        let mut body = Region::default();
        for (number, (run, plan)) in runs.iter().zip(&plans).enumerate() {
            let mut others = Region::new(run.before.clone());
            padded.iter().for_each(|it| move_accesses(&mut others, it.array, it.copy, |index| it.index(cx, index)));
            body.stmts.extend(others.stmts);
            let mut later = Footprint::of(runs[number + 1..].iter().flat_map(|run| &run.before)).read;
            later.extend(runs[number + 1..].iter().flat_map(|run| &run.phases).flat_map(|it| &it.footprint.read));
            let mut done = 0;
            for round in plan {
                done += round.phases.len();
                let mut live = placed.on_chip.clone();
                live.retain(|&array| is_read(array, &run.phases[done..]).unwrap_or(later.contains(&array)));
                body.stmts.extend(round.build(cx, &live, |cx, array, index| {
                    let padded = padded.iter().find(|it| it.array == array).expect("it is on the chip");
                    (padded.copy, padded.index(cx, index))
                }));
            }
        }
        let used = Footprint::of(&body.stmts).buffers();
        let on_chip: Vec<Buffer> = padded.iter().map(|it| it.copy).filter(|copy| used.contains(copy)).collect();
        let placed = placed.with(cx, body, on_chip)?;
        Some((placed, LANES.max(1 << bits)))
    })
}

/// Statements that are no phases, and then some that are.
#[derive(Default)]
struct Run {
    before: Vec<Stmt>,
    phases: Vec<Phase>,
}

fn runs(cx: &mut Context, placed: &Placed) -> Vec<Run> {
    let (whole, mut runs) = (Footprint::of(&placed.body.stmts), vec![Run::default()]);
    for stmt in &placed.body.stmts {
        let is_shared = matches!(stmt, Stmt::For(count) if count.parallel);
        let run = runs.last_mut().expect("there is one from the start");
        match is_shared.then(|| Phase::of(cx, stmt, &placed.on_chip)).flatten() {
            Some(phase) => {
                // A copy to device memory follows the level that made its data, which then need not be kept.
                let only_copies = placed.on_chip.iter().all(|array| !phase.footprint.written.contains(array));
                let needs = |other: &Phase| !only_copies || other.footprint.conflicts(&cx.function, &phase.footprint);
                let place = run.phases.iter().rposition(needs).map_or(0, |last| last + 1);
                run.phases.insert(place, phase);
            }
            None if run.phases.is_empty() || whole.can_repeat(&cx.function, stmt) => run.before.push(stmt.clone()),
            None => runs.push(Run { before: vec![stmt.clone()], phases: Vec::new() }),
        }
    }
    for Run { phases, .. } in &mut runs {
        for place in (0..phases.len()).rev() {
            let is_lost =
                |array: &Buffer| placed.on_chip.contains(array) && is_read(*array, &phases[place + 1..]) == Some(false);
            if phases[place].footprint.written.iter().all(is_lost) {
                phases.remove(place);
            }
        }
    }
    runs
}

/// Whether `phases` read an array on the chip before they fill it anew, if they do either.
fn is_read(array: Buffer, phases: &[Phase]) -> Option<bool> {
    let first = phases.iter().find(|phase| phase.footprint.buffers().contains(&array))?;
    Some(first.footprint.read.contains(&array))
}

/// Each round takes as many phases as leave work for a subgroup.
fn rounds<'a>(cx: &Context, mut phases: &'a [Phase], registers: u32) -> Vec<Round<'a>> {
    let mut rounds = Vec::new();
    while !phases.is_empty() {
        let fits = |round: &Round| 1 << round.threads.len() >= LANES && round.registers(cx) <= registers.into();
        let longest = (2..=phases.len()).rev().find_map(|count| Round::of(&phases[..count]).filter(fits));
        let round = longest.unwrap_or_else(|| Round::alone(&phases[..1]));
        phases = &phases[round.phases.len()..];
        rounds.push(round);
    }
    rounds
}

/// An array with gaps, so that threads use different banks whichever few adjacent bits of the index they differ in.
struct Padded {
    array: Buffer,
    copy: Buffer,
    /// The low bits of an index that one access covers, and the further ones that choose a bank.
    unit: u32,
    banks: u32,
    bits: u32,
}

impl Padded {
    fn new(cx: &mut Context, array: Buffer, runs: &[Run]) -> Padded {
        let (data, length) = (cx.function.buffers[array].clone(), cx.function.constant_length(array).unwrap_or(1));
        let levels = runs.iter().flat_map(|run| &run.phases).filter(|phase| !phase.is_copy());
        let adjacent =
            levels.filter_map(|phase| phase.stores(array).next()?.iter().position(|bit| bit.source.is_some()));
        let Some(adjacent) = adjacent.min() else { return Padded { array, copy: array, unit: 0, banks: 1, bits: 0 } };
        let unit = (adjacent as u32).min((16 / data.element.bytes()).ilog2());
        let (banks, bits) = ((BANK_BYTES / data.element.bytes().max(4)).ilog2() - unit, length.ilog2());
        let mut padded = Padded { array, copy: array, unit, banks, bits };
        let gaps: u32 = padded.shifts().map(|shift| length >> shift << unit).sum();
        padded.copy = cx.function.add_array(data.name, data.space, data.element, length + gaps);
        padded
    }

    fn shifts(&self) -> impl Iterator<Item = u32> + use<> {
        (self.unit + self.banks..self.bits).step_by(self.banks as usize)
    }

    fn index(&self, cx: &mut Context, index: Value) -> Value {
        self.shifts().fold(index, |padded, shift| {
            let gaps = cx.binary_imm(BinaryOp::UShr, index, shift.into());
            cx.linear(&[(padded, 1), (gaps, 1 << self.unit)], 0)
        })
    }
}
