//! Tells the user what was compiled: notices, explanations, listings, files and events.

use super::Shared;
use super::journal::EventKind;
use super::spec::{GraphOptions, GraphSpec};
use super::unit::{Task, Unit};
use crate::compile::{Built, Variant, announce, dump, in_parallel};
use crate::{Error, Result};
use std::collections::BTreeSet;
use std::fmt::Display;
use std::mem::take;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;
use updraft_ir::Target;

/// Remembers what a graph has reported, so that everything is said once.
#[derive(Default)]
pub struct Reporter {
    /// The variant of each unit at the last report.
    variants: Vec<Weak<Variant>>,
    timed: Seen,
    printed: Seen,
    announced: Seen,
}

#[derive(Default)]
struct Seen(rustc_hash::FxHashMap<usize, Weak<Built>>);

impl Seen {
    fn is_new(&mut self, kernel: &Arc<Built>) -> bool {
        self.0.insert(Arc::as_ptr(kernel).addr(), Arc::downgrade(kernel)).is_none()
    }
}

impl Reporter {
    pub fn report(
        &mut self,
        shared: &mut Shared,
        (spec, options): (&GraphSpec, &GraphOptions),
        tasks: &mut [Task],
        units: &mut [Unit],
    ) -> Result<()> {
        self.variants.resize_with(units.len(), Weak::new);
        for (position, unit) in units.iter_mut().enumerate() {
            let first_task = unit.shape.tasks.start;
            let compile_time = take(&mut unit.compile_time) + take(&mut tasks[first_task].translation_time);
            let name = || format!("{}.{}", spec.name, spec.task_names[first_task]);
            record(shared, unit, EventKind::Compile, compile_time);
            if let Some(variant) = &unit.variant
                && self.variants[position].as_ptr() != Arc::as_ptr(variant)
            {
                self.variants[position] = Arc::downgrade(variant);
                describe_variant(shared, unit, variant, &name())?;
            }
            if !(options.observed || options.print_kernels || options.debug) {
                continue;
            }
            for kernel in unit.work.calls().map(|call| &call.kernel) {
                if options.observed && self.timed.is_new(kernel) {
                    record(shared, unit, EventKind::Emit, kernel.emit_time);
                    record(shared, unit, EventKind::Build, kernel.build_time);
                }
                let Some(module) = &kernel.module else { continue };
                if options.debug && self.announced.is_new(kernel) {
                    shared.host.print(&announce(&shared.flags.temp_folder, &name(), module))?;
                }
                if options.print_kernels && self.printed.is_new(kernel) {
                    shared.host.print_kernel(&(module.listing() + "\n"))?;
                }
            }
        }
        Ok(())
    }
}

fn record(shared: &mut Shared, unit: &Unit, kind: EventKind, duration: Duration) {
    if !duration.is_zero()
        && let Some(event) = shared.journal.record(kind, shared.journal.now().saturating_sub(duration))
    {
        (event.task, event.duration) = (Some(unit.label()), duration);
    }
}

fn describe_variant(shared: &Shared, unit: &Unit, variant: &Variant, name: &str) -> Result<()> {
    for notice in unit.family.iter().flat_map(|family| family.new_notices(variant)) {
        shared.host.notice(&notice)?;
    }
    if shared.flags.explain
        && let Some(lines) = variant.take_explanation()
    {
        let fused = match unit.shape.tasks.len() - 1 {
            0 => String::new(),
            others => format!(" and the {others} after it"),
        };
        let device = unit.shape.context.device().info().label();
        let heading = format!("Task {name} ({}){fused} on {device}:\n", unit.name());
        shared.host.print(&lines.iter().fold(heading, |text, line| text + "  " + line + "\n"))?;
    }
    let Some(folder) = &shared.flags.dump_folder else { return Ok(()) };
    for (kernel, follows) in variant.forms(&unit.bound.dispatches, unit.follows_failure).collect::<BTreeSet<_>>() {
        let module = variant.built(kernel, follows).and_then(|built| built.module.as_ref());
        module.map_or(Ok(()), |module| dump(folder, None, &variant.program.kernels[kernel], module))?;
    }
    for (name, target) in &shared.flags.dump_targets {
        match in_parallel(vec![unit], |unit| dump_for_target(folder, (name, target), unit, variant)) {
            Err(Error::Refused(cause)) => shared.host.notice(&format!("No code for {name} was written: {cause}"))?,
            other => other?,
        }
    }
    Ok(())
}

/// Writes what a GPU that this machine need not have would be given.
fn dump_for_target(folder: &Path, (name, target): (&str, &Target), unit: &Unit, variant: &Variant) -> Result<()> {
    let Some(family) = &unit.family else { return Ok(()) };
    let refuse = |cause: &dyn Display| Error::Refused(format!("Cannot compile {}: {cause}", unit.name()));
    let options = updraft_outline::Options { candidates: Vec::new(), choices: Vec::new(), ..variant.options.clone() };
    let program =
        updraft_outline::compile(&family.function, &unit.arguments, target, &options).map_err(|e| refuse(&e))?;
    let options = family.recipe.emitting(false);
    program.kernels.iter().try_for_each(|kernel| {
        let module = updraft_codegen::emit(kernel, target, &options).map_err(|cause| refuse(&cause))?;
        dump(folder, Some(name), kernel, &module)
    })
}
