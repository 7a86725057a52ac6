//! Cuts a task into kernels and the host program that launches them.
//!
//! Each parallel nest is a kernel. The code between nests runs once, on one thread or in one group. Control flow
//! around nests stays on the host where the host can follow it, and is otherwise steered by the device.

use crate::pieces::{Piece, Work, piece_of};
use crate::program::{Launch, Memory, Program};
use crate::{Error, access, chunks, crossing, discard, divide, extract, on_chip, pieces};
use rustc_hash::FxHashMap;
use updraft_analysis::Context;
use updraft_ir::{Buffer, Effect, Function, Op, Region, Stmt, Value};
use updraft_opt::Threads;
use updraft_opt::simplify::simplify_region;
use updraft_schedule::{self as schedule, Kernel, Nest};

/// Fills in all of a program but its guards and reports. The task's global buffers come before any scratch.
pub(crate) fn outline(cx: &mut Context, threads: Option<Threads>) -> Result<Program, Error> {
    let arguments: Vec<Buffer> = cx.function.global_buffers().take(cx.arguments.buffers.len()).collect();
    let mut body = std::mem::take(&mut cx.function.body);
    let mut access: Vec<_> = arguments.iter().map(|&buffer| access::summarise(cx, &body, buffer)).collect();
    discard::discard(cx, &mut body, &arguments, &mut access);
    body.walk_ops(|op| {
        if let Effect::Check(site) = op.effect {
            let site = cx.function.source.sites[site].clone();
            cx.explain(site.loc.or(op.loc), format_args!("the check for {} remains", site.exception));
        }
    });
    let mut builder = Builder {
        numbers: FxHashMap::default(),
        program: Program { access, candidates: 1, ..Program::default() },
        memory: arguments.iter().enumerate().map(|(position, &buffer)| (buffer, Memory::Argument(position))).collect(),
    };
    if threads.is_some() || cx.options.sanitize {
        let kernel = match threads {
            Some(threads) => schedule::as_written(cx, body, threads),
            None => Kernel::single_group(cx, body.stmts, 1),
        };
        builder.program.host = Region::new(builder.launch(cx, kernel).into_iter().collect());
        return Ok(builder.program);
    }
    let (mut host, mut pieces) = pieces::cut(cx, body);
    crossing::connect(cx, &mut pieces);
    pieces::join_serial(cx, &host, &mut pieces);
    let is_one_nest = pieces.iter().filter(|piece| piece.has_effects()).count() == 1
        && host.stmts.iter().all(|stmt| piece_of(stmt).is_some());
    let chunked = (cx.options.chunked && is_one_nest).then_some(&arguments[..]);
    let mut launches = Vec::new();
    for piece in pieces {
        let kernels = builder.kernels(cx, piece, chunked)?;
        launches.push(kernels.into_iter().filter_map(|kernel| builder.launch(cx, kernel)).collect());
    }
    builder.fill_in(cx, &mut host, &mut launches);
    builder.program.host = host;
    Ok(builder.program)
}

struct Builder {
    program: Program,
    memory: FxHashMap<Buffer, Memory>,
    /// The position of each of the program's kernels.
    numbers: FxHashMap<Function, usize>,
}

impl Builder {
    /// Schedules a piece. With the task's arrays as `chunked`, it also prepares for running the piece in parts.
    fn kernels(&mut self, cx: &mut Context, piece: Piece, chunked: Option<&[Buffer]>) -> Result<Vec<Kernel>, Error> {
        if !piece.has_effects() {
            return Ok(Vec::new());
        }
        let Piece { prologue, condition, work } = piece;
        let chunked = chunked.filter(|_| matches!(work, Work::Nest(_)));
        let mut nest = match work {
            Work::Serial(stmts) => return Ok(vec![schedule::one_thread(cx, prologue, condition, stmts)]),
            Work::Shared(stmts) => Nest::of_one_point(cx, prologue, stmts),
            Work::Nest(count) => Nest::new(cx, prologue, count),
        };
        let (reductions, mut kernels) = (nest.split_off_reductions(cx), Vec::new());
        nest.collapse_loops(cx);
        for nest in [&nest].into_iter().chain(&reductions) {
            let (scheduled, candidates) = schedule::schedule(cx, nest)?;
            kernels.extend(scheduled);
            self.program.candidates = self.program.candidates.max(candidates);
        }
        if let Some(arguments) = chunked {
            self.program.chunking = chunks::prepare(cx, &nest, &mut kernels, arguments);
        }
        // A branch around the whole kernel leaves the nest's limits to the host, and so every schedule open.
        let is_conditional = condition != cx.always();
        for kernel in kernels.iter_mut().filter(|_| is_conditional) {
            let test = cx.copy(&Region::yielding(nest.prologue.clone(), &[condition]), &[]);
            let work = Stmt::when(test.end.args()[0], std::mem::take(&mut kernel.body.stmts));
            kernel.body.stmts = [test.stmts, vec![work]].concat();
        }
        Ok(kernels)
    }

    /// Replaces the placeholder of each piece by its launches, and notes the cells that the host reads.
    fn fill_in(&mut self, cx: &Context, region: &mut Region, launches: &mut [Vec<Stmt>]) {
        for mut stmt in std::mem::take(&mut region.stmts) {
            if let Some(piece) = piece_of(&stmt) {
                region.stmts.append(&mut launches[piece]);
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

    /// Adds a kernel to the program, and gives the host's statement for it, unless it does nothing.
    fn launch(&mut self, cx: &mut Context, mut kernel: Kernel) -> Option<Stmt> {
        simplify_region(cx, &mut kernel.body);
        if kernel.body.stmts.is_empty() {
            return None;
        }
        if !cx.options.sanitize {
            if schedule::aggregate_appends(cx, &mut kernel) {
                simplify_region(cx, &mut kernel.body);
            }
            on_chip::keep_private_arrays(cx, &mut kernel);
            schedule::vectorise(cx, &mut kernel.body);
            schedule::sink_stores(cx, &mut kernel.body);
            schedule::skip_costly_arms(cx, &mut kernel.body, kernel.group_size);
            schedule::batch_divisions(cx, &mut kernel.body);
        }
        let direction = schedule::make_reversible(cx, &mut kernel);
        divide::by_multiplication(cx, &mut kernel.body);
        let extracted = extract::extract(cx, &kernel, direction);
        let kernels = &mut self.program.kernels;
        let number = *self.numbers.entry(extracted.function).or_insert_with_key(|function| {
            kernels.push(function.clone());
            kernels.len() - 1
        });
        let buffers = extracted.buffers.iter().map(|&buffer| self.place(cx, buffer)).collect();
        self.program.launches.push(Launch {
            kernel: number,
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
