//! Saves the stores to arrays that only pass values between fused tasks.
//!
//! A user may still ask for such an array. Its unit is then run again with the stores, which gives the same contents
//! because nothing has changed its inputs on the device, and the graph stores everything from then on.

use super::Shared;
use super::arrays::Arrays;
use super::commands::{Addresses, Commands, Purpose, Scratch};
use super::failure::FailureRecords;
use super::storage::State;
use super::unit::{Shape, Task, Unit};
use crate::Result;
use crate::compile::in_parallel;
use crate::host::{Memory, TaskCode};
use updraft_outline::Arguments;

/// Tells each fused unit which of its buffers nothing else uses. Units come with the positions of their arrays.
pub fn mark(shared: &Shared, arrays: &Arrays, units: &mut [(Shape, Vec<usize>)]) {
    if units.iter().all(|(shape, _)| shape.members.len() == 1) {
        return;
    }
    let mut users = vec![0; arrays.entries.len()];
    units.iter().flat_map(|(_, positions)| positions).for_each(|&array| users[array] += 1);
    let on_one_device = units.windows(2).all(|pair| pair[0].0.port == pair[1].0.port);
    let mut written_later = vec![false; arrays.entries.len()];
    for (shape, positions) in units.iter_mut().rev().filter(|_| on_one_device) {
        // An array that travels may be the host's own memory, which the user is free to change.
        let in_place = shared.works_on_host_memory(&shape.context);
        let stays_put = |&array: &usize| {
            let (entry, modes) = (&arrays.entries[array], arrays.entries[array].modes);
            let is_alone = !modes.shared && shared.residency.storage_of(entry.view).views.len() == 1;
            is_alone && !written_later[array] && !(in_place && (modes.upload_always || modes.download_always))
        };
        if shape.members.len() > 1 && positions.iter().all(stays_put) {
            let uses = |buffer| shape.members.iter().filter(|(_, buffers)| buffers.contains(&buffer)).count();
            let is_internal = |&buffer: &usize| {
                let entry = &arrays.entries[positions[buffer]];
                let is_wanted = entry.modes.kept
                    || entry.modes.download_always
                    || matches!(entry.info().memory, Memory::Field | Memory::Message);
                !is_wanted && users[positions[buffer]] == 1 && uses(buffer) > 1
            };
            shape.recipe.options.discard = (0..positions.len()).filter(is_internal).collect();
        }
        for (code, buffers) in &shape.members {
            for (index, &buffer) in buffers.iter().enumerate() {
                written_later[positions[buffer]] |= may_write(code, index);
            }
        }
    }
}

fn may_write(code: &TaskCode, position: usize) -> bool {
    let TaskCode::Translated(function) = code else { return true };
    let buffer = function.global_buffers().nth(position);
    function.body.any_effect(|effect| effect.writes() == buffer)
}

/// The positions among the graph's arrays of those that a unit's work leaves out.
pub fn skipped(unit: &Unit) -> impl Iterator<Item = usize> {
    let discard = unit.shape.recipe.options.discard.iter();
    discard.filter(|&&buffer| unit.work.access[buffer] == Default::default()).map(|&buffer| unit.arrays[buffer])
}

/// What a unit's last execution did not store, and the arguments that it ran with.
pub struct Debt {
    pub arguments: Arguments,
    pub arrays: Vec<usize>,
}

/// Runs a unit again to store what it owes.
pub fn repay(shared: &mut Shared, arrays: &Arrays, tasks: &[Task], unit: &Unit, debt: &Debt) -> Result<()> {
    let mut shape = unit.shape.clone();
    shape.recipe.options.discard.clear();
    let (port, mut again) = (shape.port, Unit::new(shape));
    again.arguments = debt.arguments.clone();
    in_parallel(vec![&mut again], Unit::compile_variant)?;
    again.bind()?;
    Unit::build_kernels([(&again, &*again.bound.dispatches)].into_iter())?;
    again.work = again.new_work(tasks)?;

    let (mut scratch, mut commands) = (Scratch::default(), Commands::default());
    scratch.reserve(&again)?;
    let mut failures = FailureRecords::new(&again.shape.context, vec![0])?;
    let buffers = unit.arrays.iter().map(|&array| shared.residency.pointer(arrays.entries[array].view, port));
    let addresses = Addresses::new(0, buffers.collect(), &scratch, Some(&failures));
    again.work.calls().for_each(|call| _ = commands.push(Purpose::of_call(0, call), addresses.launch(call)));
    let queue = &mut shared.ports[port];
    failures.clear(queue)?;
    // SAFETY: the unit's arrays are where it last ran, and everything else outlives the wait.
    unsafe { commands.submit(queue, &shared.journal) }.and(queue.wait())?;
    for &array in &debt.arrays {
        let storage = shared.residency.view(arrays.entries[array].view).storage;
        shared.residency.storage_mut(storage).changed_on(port, State::Newer);
    }
    Ok(())
}
