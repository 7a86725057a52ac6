//! Makes a function of each scheduled kernel, and the host program that launches them.

use crate::inspections::Inspecting;
use crate::prefetch::Prefetcher;
use crate::program::{Launch, Memory, Program};
use crate::report::{self, Report};
use crate::{Error, access, chunks, discard, divide, extract, on_chip};
use rustc_hash::FxHashMap;
use updraft_analysis::Context;
use updraft_ir::{Buffer, Effect, Function, Op, Region, Stmt, Value};
use updraft_opt::Threads;
use updraft_opt::simplify::simplify_region;
use updraft_schedule::{self as schedule, Graph, Kernel, Nest, Scheduled, stage_of};

/// Fills in all of a program but its guards and reports. The task's global buffers come before any scratch.
///
/// If steps have reshaped the task, its accesses are judged `as_written`.
pub(crate) fn outline(
    cx: &mut Context,
    threads: Option<Threads>,
    as_written: Option<Region>,
) -> Result<Program, Error> {
    let arguments: Vec<Buffer> = cx.function.global_buffers().take(cx.arguments.buffers.len()).collect();
    let mut body = std::mem::take(&mut cx.function.body);
    as_written.iter().for_each(|original| cx.learn_counters(original));
    let judged = as_written.as_ref().unwrap_or(&body);
    let mut access: Vec<_> = arguments.iter().map(|&buffer| access::summarise(cx, judged, buffer)).collect();
    if as_written.is_none() {
        discard::discard(cx, &mut body, &arguments, &mut access);
    }
    body.walk_ops(|op| {
        if let Effect::Check(site) = op.effect {
            let site = cx.function.source.sites[site].clone();
            cx.explain(site.loc.or(op.loc), format_args!("the check for {} remains", site.exception));
        }
    });
    let sizes = sizes(cx, &body, &arguments);
    let inputs = Prefetcher::inputs(cx, &arguments, &body);
    let Graph { mut host, mut stages, candidates } = schedule::schedule_task(cx, body, threads)?;
    let mut builder = Builder {
        numbers: FxHashMap::default(),
        reports: Vec::new(),
        prefetcher: Prefetcher::new(inputs, &host),
        program: Program { access, candidates, sizes, ..Program::default() },
        memory: arguments.iter().enumerate().map(|(position, &buffer)| (buffer, Memory::Argument(position))).collect(),
    };
    let mut busy = stages.iter_mut().filter(|stage| !stage.kernels.is_empty());
    if let (Some(Scheduled { nest: Some(nest), kernels }), None) = (busy.next(), busy.next())
        && cx.options.chunked
        && host.stmts.iter().all(|stmt| stage_of(stmt).is_some())
    {
        builder.program.chunking = chunks::prepare(cx, nest, kernels, &arguments);
    }
    let launch = |(number, Scheduled { mut nest, kernels }): (usize, Scheduled)| {
        kernels.into_iter().filter_map(|kernel| builder.launch(cx, number, nest.take(), kernel)).collect()
    };
    let mut launches: Vec<Vec<Stmt>> = stages.into_iter().enumerate().map(launch).collect();
    builder.fill_in(cx, &mut host, &mut launches);
    builder.program.host = host;
    let tested = cx.inspecting.iter().filter_map(|buffer| match builder.memory.get(buffer)? {
        Memory::Scratch(position) => Some(*position),
        Memory::Argument(_) => None,
    });
    builder.program.inspecting = Inspecting::new(tested.collect(), &builder.program.kernels);
    report::tell_all(cx, &mut builder.program, &builder.reports);
    Ok(builder.program)
}

/// The lengths and trip counts that the host can compute. The best schedule depends on little else.
fn sizes(cx: &mut Context, body: &Region, arguments: &[Buffer]) -> Vec<Value> {
    let mut sizes: Vec<Value> = arguments.iter().filter_map(|&buffer| cx.function.buffers[buffer].length).collect();
    body.walk(&mut |stmt| {
        if let Stmt::For(count) = stmt {
            let trips = cx.sub(count.end, count.start);
            sizes.push(if cx.is_uniform(trips) { trips } else { count.end });
        }
    });
    sizes.retain(|&size| cx.is_uniform(size) && cx.as_const(size).is_none());
    sizes.sort_unstable();
    sizes.dedup();
    sizes
}

struct Builder {
    program: Program,
    memory: FxHashMap<Buffer, Memory>,
    /// The position of each of the program's kernels.
    numbers: FxHashMap<Function, usize>,
    /// For each launch.
    reports: Vec<Report>,
    prefetcher: Prefetcher,
}

impl Builder {
    /// Replaces the placeholder of each stage by its launches, and notes the cells that the host reads.
    fn fill_in(&mut self, cx: &Context, region: &mut Region, launches: &mut [Vec<Stmt>]) {
        for mut stmt in std::mem::take(&mut region.stmts) {
            if let Some(stage) = stage_of(&stmt) {
                region.stmts.append(&mut launches[stage]);
                continue;
            }
            if let Stmt::Op(Op { effect: Effect::Load(cell), .. }) = stmt
                && let Memory::Scratch(position) = self.place(cx, cell)
            {
                self.program.answers.insert(cell, position);
            }
            stmt.regions_mut().iter_mut().for_each(|inner| self.fill_in(cx, inner, launches));
            region.stmts.push(stmt);
        }
    }

    /// Adds a kernel to the program, and gives the host's statement for it, unless it does nothing. The first
    /// kernel of a stage comes with the `nest` that it runs.
    fn launch(&mut self, cx: &mut Context, stage: usize, nest: Option<Nest>, mut kernel: Kernel) -> Option<Stmt> {
        simplify_region(cx, &mut kernel.body);
        if kernel.body.stmts.is_empty() {
            return None;
        }
        self.reports.push(Report::of(cx, &kernel));
        let ahead = self.prefetcher.ranges(cx, stage, nest.as_ref(), &kernel);
        if !cx.options.sanitize {
            if schedule::aggregate_appends(cx, &mut kernel) {
                simplify_region(cx, &mut kernel.body);
            }
            on_chip::keep_private_arrays(cx, &mut kernel);
            schedule::vectorise(cx, &mut kernel.body);
            schedule::load_before_checks(cx, &mut kernel.body);
            schedule::sink_stores(cx, &mut kernel.body);
            schedule::skip_costly_arms(cx, &mut kernel.body, kernel.group_size);
            schedule::batch_divisions(cx, &mut kernel.body);
        }
        on_chip::evict_from_cluster(cx, &kernel);
        schedule::allow_registers(cx, &mut kernel);
        let direction = schedule::make_reversible(cx, &mut kernel);
        divide::by_multiplication(cx, &mut kernel.body);
        let extracted = extract::extract(cx, &kernel, direction, &ahead);
        let kernels = &mut self.program.kernels;
        let number = *self.numbers.entry(extracted.function).or_insert_with_key(|function| {
            kernels.push(function.clone());
            kernels.len() - 1
        });
        let buffers = extracted.buffers.iter().map(|&buffer| self.place(cx, buffer)).collect();
        self.program.launches.push(Launch {
            kernel: number,
            stage,
            dimensions: kernel.dimensions,
            buffers,
            is_reversible: direction.is_some(),
        });
        let args: Vec<Value> = kernel.groups.into_iter().chain(extracted.scalars).collect();
        Some(Stmt::op(Effect::Launch(self.program.launches.len() as u32 - 1), &args, &[]))
    }

    fn place(&mut self, cx: &Context, buffer: Buffer) -> Memory {
        *self.memory.entry(buffer).or_insert_with(|| {
            let data = &cx.function.buffers[buffer];
            self.program.scratch.push((data.element, data.length.expect("scratch buffers have a length")));
            Memory::Scratch(self.program.scratch.len() - 1)
        })
    }
}
