//! Compiles tasks written in the IR's text form, and compares programs with them in the interpreter.

use std::sync::Arc;
use updraft_ir::interpret::{Array, Grid, Interpreter, Stop};
use updraft_ir::{Element, Evaluator, Function, Scalar, Target, parse, verify};
use updraft_outline::{Arguments, BufferFacts, Dispatch, Memory, Options, Program, compile};

/// A GPU so small that test sizes fill it, and so get the schedules that large sizes get on a real one.
pub const SMALL_GPU: Target = Target { compute_units: 1, cache: 0, ..Target::H100 };

/// A task with its arguments.
pub struct Case {
    pub task: Function,
    pub arguments: Arguments,
    /// The most loop trips that the task, or one launch, may take.
    pub fuel: u64,
    /// Whether it is fine for every nest to decline a forced schedule.
    pub may_decline: bool,
}

impl Case {
    /// The programs for the first choice of shape and for each of its rivals, which must all give `expected`.
    pub fn shapes_that_give(&self, expected: &[Array], target: &Target) -> Vec<Program> {
        let count = self.compile(target, &Options::default()).choices.first().copied().unwrap_or(1);
        (0..count)
            .map(|choice| self.assert_gives(expected, target, &Options { choices: vec![choice], ..Options::default() }))
            .collect()
    }

    /// Every load and store of `text` gets its bounds check.
    pub fn new(text: &str, sizes: &[i32]) -> Case {
        let mut task = parse(text).unwrap_or_else(|error| panic!("{error} in\n{text}"));
        let mut body = std::mem::take(&mut task.body);
        add_checks(&mut task, &mut body);
        task.body = body;
        verify(&task).unwrap();
        let scalars = task.params.iter().zip(sizes).map(|(&ty, &size)| Scalar::I32(size).convert(ty)).collect();
        let buffers = task.global_buffers().map(|_| BufferFacts::default()).collect();
        Case { task, arguments: Arguments { scalars, buffers, grid: None }, fuel: u64::MAX, may_decline: false }
    }

    pub fn compile(&self, target: &Target, options: &Options) -> Program {
        let program = compile(&self.task, &self.arguments, target, options).unwrap();
        assert!(program.accepts(&self.arguments), "a program must accept what it was made for");
        // A nest that declines a schedule runs plainly, which would be right whatever the steps do.
        if let Some(steps) = options.schedule.as_deref().filter(|steps| steps.contains("tile") && !self.may_decline) {
            let follows = |line: &String| line.split_once("run as: ").is_some_and(|(_, own)| own.starts_with(steps));
            assert!(program.explanation.iter().any(follows), "no nest follows `{steps}`: {:#?}", program.explanation);
        }
        for kernel in &program.kernels {
            verify(kernel).unwrap_or_else(|error| panic!("{error} in {:?}\n{kernel:#}", program.explanation));
        }
        program
    }

    /// Seeded contents. Integers are small and not negative. Floats round at every step, unless they are reduced.
    pub fn arrays(&self) -> Vec<Array> {
        let (mut random, mut evaluator) = (fastrand::Rng::with_seed(7), Evaluator::new(&self.arguments.scalars));
        let reduces = self.task.buffers.values().any(|data| data.reduce);
        let array = |buffer| {
            let data = &self.task.buffers[buffer];
            let length = evaluator.eval(&self.task.values, data.length.unwrap()).as_int().unwrap();
            let whole = reduces || data.element.ty().is_int();
            let number = |_| Scalar::F32(if whole { random.u8(..16).into() } else { random.f32() + 0.25 });
            Array::new(data.element, (0..length).map(number).map(|number| number.convert(data.element.ty())))
        };
        self.task.global_buffers().map(array).collect()
    }

    /// What the task gives when it runs in order.
    pub fn expected(&self) -> Result<Vec<Array>, Stop> {
        let (arrays, mut interpreter) = (self.arrays(), Interpreter::new(&self.task));
        (interpreter.finds_races, interpreter.fuel) = (false, self.fuel);
        let bytes: Vec<_> = arrays.iter().map(Array::bytes).collect();
        match self.arguments.grid {
            None => interpreter.run(&self.arguments.scalars, &bytes)?,
            Some(grid) => {
                let size = grid.local.unwrap_or([1; 3]);
                interpreter.launch(
                    &self.arguments.scalars,
                    &bytes,
                    Grid::new([0, 1, 2].map(|axis| grid.global[axis] / size[axis]), size),
                )?
            }
        };
        Ok(arrays)
    }

    /// What `dispatches` of `program` give. Races and accesses out of bounds stop them.
    pub fn run(&self, program: &Program, dispatches: Option<Vec<Dispatch>>) -> Result<Vec<Array>, Stop> {
        self.observe(program, dispatches, true).map(|(arrays, _)| arrays)
    }

    /// [`Case::run`], which also gives the kernels' notices, and may leave races alone.
    pub fn observe(
        &self,
        program: &Program,
        dispatches: Option<Vec<Dispatch>>,
        finds_races: bool,
    ) -> Result<(Vec<Array>, Vec<Arc<str>>), Stop> {
        let mut notices = Vec::new();
        let (arrays, bound) = (self.arrays(), program.bind(&self.arguments).unwrap());
        let scratch: Vec<Array> =
            bound.scratch.iter().map(|&bytes| Array::new(Element::I8, (0..bytes).map(|_| 0x55))).collect();
        let mut kernels: Vec<Interpreter> = program.kernels.iter().map(Interpreter::new).collect();
        kernels.iter_mut().for_each(|kernel| (kernel.fuel, kernel.finds_races) = (self.fuel, finds_races));
        let (dispatches, mut position, mut fuel) = (dispatches.unwrap_or(bound.dispatches), 0, self.fuel);
        while let Some(dispatch) = dispatches.get(position) {
            let bytes = dispatch.buffers.iter().map(|memory| match *memory {
                Memory::Argument(position) => arrays[position].bytes(),
                Memory::Scratch(position) => scratch[position].bytes(),
            });
            let grid = Grid::new(dispatch.groups, dispatch.group_size);
            // Other tests and devices run the first launch forwards.
            let mut scalars = dispatch.scalars.clone();
            if dispatch.is_reversible {
                scalars[0] = Scalar::I32((position % 2 == 0).into());
            }
            notices.extend(kernels[dispatch.kernel].launch(&scalars, &bytes.collect::<Vec<_>>(), grid)?.notices);
            position += 1;
            let is_set = |answer: usize| scratch[answer] != Array::new(Element::I8, [0; 4]);
            let mut ending = bound.repeats.iter().filter(|repeat| repeat.dispatches.end == position);
            if let Some(repeat) = ending.find(|repeat| is_set(repeat.answer)) {
                (position, fuel) = (repeat.dispatches.start, fuel.checked_sub(1).expect("a loop does not end"));
            }
        }
        Ok((arrays, notices))
    }

    /// Asserts the result of each answer to the first choice of shape, and returns the favourite program.
    pub fn assert_all_shapes(&self, target: &Target) -> Program {
        let expected = self.expected().unwrap();
        let program = self.assert_gives(&expected, target, &Options::default());
        for choice in 1..program.choices.first().copied().unwrap_or(0) {
            self.assert_gives(&expected, target, &Options { choices: vec![choice], ..Options::default() });
        }
        program
    }

    /// Compiles the task, asserts that the program gives `expected`, and returns it.
    pub fn assert_gives(&self, expected: &[Array], target: &Target, options: &Options) -> Program {
        let program = self.compile(target, options);
        let problem = match self.run(&program, None) {
            Ok(arrays) if arrays == expected => return program,
            Ok(_) => "wrong results".to_string(),
            Err(stop) => stop.to_string(),
        };
        let kernels: String = program.kernels.iter().map(|kernel| format!("{kernel:#}\n")).collect();
        panic!(
            "{kernels:.6000}\n{} {:?}: {problem}\n{:#?}",
            self.task.name, self.arguments.scalars, program.explanation
        );
    }
}

/// Spells out each line `a[i] <- ...` of `body`, in which every `b[j]` on the right is a load.
pub fn with_assignments(body: &str) -> String {
    let mut text = String::new();
    for (number, line) in body.lines().enumerate() {
        let Some((element, value)) = line.split_once(" <- ") else {
            text += &format!("{line}\n");
            continue;
        };
        let mut value = value.to_string();
        while let Some(open) = value.rfind('[') {
            let start = value[..open].trim_end_matches(char::is_alphanumeric).len();
            let load = start..=open + value[open..].find(']').unwrap();
            let name = format!("e{number}_{start}");
            text += &format!("{name} = load {}\n", &value[load.clone()]);
            value.replace_range(load, &name);
        }
        text += &format!("store {element}, {value}\n");
    }
    text
}

fn add_checks(task: &mut Function, region: &mut updraft_ir::Region) {
    use updraft_ir::{CompareOp, Effect, SiteData, Stmt};
    for mut stmt in std::mem::take(&mut region.stmts) {
        stmt.regions_mut().iter_mut().for_each(|inner| add_checks(task, inner));
        if let Stmt::Op(op) = &stmt
            && let Some(length) =
                op.effect.reads().or(op.effect.writes()).and_then(|buffer| task.buffers[buffer].length)
        {
            let site = SiteData { exception: "OutOfBounds".into(), implicit: true, ..SiteData::default() };
            let site = Arc::make_mut(&mut task.source).sites.push(site);
            let inside = task.values.compare(CompareOp::ULt, op.args[0], length);
            region.stmts.push(Stmt::op(Effect::Check(site), &[inside, op.args[0], length], &[]));
        }
        region.stmts.push(stmt);
    }
}
