//! Decides which tasks are compiled together.

use super::Shared;
use super::arrays::Arrays;
use super::overlap;
use super::spec::GraphOptions;
use super::unit::{Shape, Task};
use crate::compile::Recipe;
use crate::host::TaskCode;
use std::sync::Arc;
use updraft_ir::FloatMode;
use updraft_outline::Fusibility;

/// Longer runs save little more and compile slowly.
const MAX_FUSED_TASKS: usize = 32;

/// Keeps a fused kernel's arguments well within every device's limit.
const MAX_FUSED_ARGUMENTS: usize = 96;

/// Cuts a graph into units. Each comes with the position among `arrays` of each of its buffers.
pub fn form_units(
    shared: &mut Shared,
    options: &GraphOptions,
    tasks: &[Task],
    arrays: &Arrays,
) -> Vec<(Shape, Vec<usize>)> {
    let recipe = Recipe {
        options: updraft_outline::Options {
            floats: options.floats,
            checks: options.checks,
            schedule: shared.flags.schedule.clone(),
            print_after: shared.flags.print_after.clone(),
            races: shared.flags.races,
            sanitize: shared.flags.sanitize,
            finds_filled: arrays.entries.iter().any(|entry| entry.modes.acts_as_call),
            ..Default::default()
        },
        driver_flags: options.driver_flags.clone(),
        soft_double: options.soft_double,
        is_stoppable: options.is_stoppable,
    };
    let fusion = shared.flags.fusion && !options.observed && tasks.len() > 1;
    let fusible = |task: &Task| match &task.binding().code {
        TaskCode::Translated(function) if fusion && task.grid.is_none() && !task.binding().is_inexact => {
            Fusibility::of(function)
        }
        _ => Fusibility::Alone,
    };
    let fusible: Vec<Fusibility> = tasks.iter().map(fusible).collect();
    let weight = |index: usize| tasks[index].binding().scalars.len() + tasks[index].binding().buffers.len();

    let mut units = Vec::new();
    let mut start = 0;
    while start < tasks.len() {
        let context = options.devices[start].clone();
        let mut arguments = weight(start);
        let joins = |&next: &usize| {
            arguments += weight(next);
            let is_compatible = match (fusible[start], fusible[next - 1], fusible[next]) {
                (Fusibility::Alone, ..) | (_, Fusibility::Consumer, _) => false,
                (first, _, Fusibility::Consumer) => first == Fusibility::Elementwise,
                (.., own) => own == Fusibility::Elementwise,
            };
            is_compatible && Arc::ptr_eq(&options.devices[next], &context) && arguments <= MAX_FUSED_ARGUMENTS
        };
        let end = start + 1 + (start + 1..tasks.len().min(start + MAX_FUSED_TASKS)).take_while(joins).count();
        let mut buffers = Vec::new();
        let member = |task: &Task| {
            let position = |buffer: &crate::host::HostBuffer| {
                let array = arrays.position(&*buffer.array);
                let known = buffers.iter().position(|&other| other == array).filter(|_| end - start > 1);
                known.unwrap_or_else(|| {
                    buffers.push(array);
                    buffers.len() - 1
                })
            };
            (task.binding().code.clone(), task.binding().buffers.iter().map(position).collect())
        };
        let members = tasks[start..end].iter().map(member).collect();
        let port = shared.ports.open(&context);
        let mut recipe = recipe.clone();
        if tasks[start].binding().is_inexact {
            recipe.options.floats = FloatMode::Fast;
        }
        units.push((Shape { tasks: start..end, port, context, recipe, members }, buffers));
        start = end;
    }

    let overlaps =
        !options.observed && matches!(&units[..], [(only, _)] if overlap::is_worthwhile(shared, &only.context, arrays));
    if overlaps || super::batch::size(options, arrays).is_some() {
        units.iter_mut().for_each(|(shape, _)| shape.recipe.options.chunked = true);
    }
    units
}
