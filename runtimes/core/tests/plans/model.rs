//! Random plans and random uses of them, against a model in which every graph simply has its own vectors.

use crate::device;
use crate::host::{self, Ints, Kernel, Pending, TOUCHED};
use fastrand::Rng;
use std::sync::Arc;
use updraft_runtime::Error;
use updraft_runtime::plan::Role;

const ARRAYS: usize = 4;

#[derive(Clone, Copy, Debug)]
struct Task {
    kernel: Kernel,
    from: usize,
    to: usize,
    amount: i32,
}

#[derive(Clone, Debug, Default, PartialEq)]
enum Contents {
    #[default]
    Empty,
    Shared(Vec<i32>),
    Newer(Vec<i32>),
    Lost,
}

#[derive(Debug)]
struct Graph {
    tasks: Vec<Task>,
    upload: [bool; ARRAYS],
    download: [bool; ARRAYS],
    copies: [Contents; ARRAYS],
    /// Whether each task has kernels of its own, and all are on one device.
    runs_in_turn: bool,
}

#[derive(Debug, PartialEq)]
enum Outcome {
    Done,
    Thrown,
    Lost,
}

impl Graph {
    fn random(random: &mut Rng, fusion: bool) -> Self {
        let task = |random: &mut Rng| {
            let kernel = if random.u8(..5) == 0 { Kernel::Divide } else { Kernel::Add };
            Task { kernel, from: random.usize(..ARRAYS), to: random.usize(..ARRAYS), amount: random.i32(1..50) }
        };
        let tasks = (0..random.usize(1..4)).map(|_| task(random)).collect();
        let [upload, download] = [(); 2].map(|()| [(); ARRAYS].map(|()| random.bool()));
        Self { tasks, upload, download, copies: Default::default(), runs_in_turn: !fusion }
    }

    fn uses(&self, array: usize) -> bool {
        self.tasks.iter().any(|task| task.from == array || task.to == array)
    }

    fn writes(&self, array: usize) -> bool {
        self.tasks.iter().any(|task| task.to == array)
    }

    fn execute(&mut self, host: &mut [Vec<i32>]) -> Outcome {
        let mut values = host.to_vec();
        for array in (0..ARRAYS).filter(|&array| self.uses(array) && !self.upload[array]) {
            match &self.copies[array] {
                Contents::Lost => return Outcome::Lost,
                Contents::Shared(copy) | Contents::Newer(copy) => values[array] = copy.clone(),
                Contents::Empty => {}
            }
        }
        let before = values.clone();
        let mut run = |task: &Task| {
            (0..values[0].len()).try_for_each(|k| {
                let term = match task.kernel {
                    Kernel::Add => values[task.from][k].wrapping_add(task.amount),
                    Kernel::Set => values[task.from][k].wrapping_add(task.amount).wrapping_sub(values[task.to][k]),
                    Kernel::Divide => task.amount.checked_div(values[task.from][k])?,
                };
                values[task.to][k] = values[task.to][k].wrapping_add(term);
                Some(())
            })
        };
        let failed = self.tasks.iter().position(|task| run(task).is_none());
        let (succeeded, failed) = (failed.is_none(), failed.filter(|_| self.runs_in_turn));
        for array in (0..ARRAYS).filter(|&array| self.uses(array)).collect::<Vec<_>>() {
            let stays = !self.upload[array];
            let is_whole = stays && failed.is_some_and(|task| self.tasks[task].to != array);
            let is_untouched = is_whole && self.tasks[..failed.unwrap_or(0)].iter().all(|task| task.to != array);
            let is_newer = stays && matches!(self.copies[array], Contents::Newer(_));
            self.copies[array] = match (succeeded, self.writes(array)) {
                (false, false) if self.upload[array] => Contents::Empty,
                (_, false) => Contents::Shared(before[array].clone()),
                (true, true) if self.download[array] => {
                    host[array] = values[array].clone();
                    Contents::Shared(values[array].clone())
                }
                (true, true) => Contents::Newer(values[array].clone()),
                (false, true) if is_newer && is_whole => Contents::Newer(values[array].clone()),
                (false, true) if is_newer => Contents::Lost,
                (false, true) if is_untouched => Contents::Shared(before[array].clone()),
                (false, true) => Contents::Empty,
            };
        }
        if succeeded { Outcome::Done } else { Outcome::Thrown }
    }

    fn download(&mut self, array: usize, host: &mut [Vec<i32>]) -> Outcome {
        if let Contents::Shared(copy) | Contents::Newer(copy) = &self.copies[array] {
            host[array] = copy.clone();
            self.copies[array] = Contents::Shared(copy.clone());
        }
        if self.copies[array] == Contents::Lost { Outcome::Lost } else { Outcome::Done }
    }
}

fn outcome<T>(result: Result<T, Error>) -> Outcome {
    match result {
        Ok(_) => Outcome::Done,
        Err(Error::Thrown(_)) => Outcome::Thrown,
        Err(Error::Misuse(message)) if message.contains("were lost when") => Outcome::Lost,
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn plans_agree_with_the_model() {
    let contexts = [device::open(true).0, device::open(false).0];
    for seed in 0..60 {
        let random = &mut Rng::with_seed(seed);
        let stride = [1, 100, 1000][random.usize(..3)];
        let mut host = vec![vec![1; TOUCHED]; ARRAYS];
        let arrays: Vec<Arc<Ints>> =
            (0..ARRAYS).map(|_| Ints::new(&vec![1; TOUCHED * stride], random.bool())).collect();
        let bind = |task: &Task| task.kernel.on(&arrays[task.from], &arrays[task.to], stride, task.amount);
        let fusion = random.bool();
        let mut graphs = [Graph::random(random, fusion), Graph::random(random, fusion)];
        let spec = |graph: &Graph| {
            let roles = [(Role::UploadAlways, graph.upload), (Role::DownloadAlways, graph.download)];
            let named = roles.iter().flat_map(|&(role, wanted)| arrays.iter().zip(wanted).map(move |a| (role, a)));
            let transfers: Vec<_> =
                named.filter_map(|(role, (array, wanted))| wanted.then_some((role, array))).collect();
            host::graph(graph.tasks.iter().map(bind).collect(), &transfers)
        };
        let mut plan = host::plan(graphs.iter().map(spec).collect(), &contexts[random.usize(..2)], fusion);
        for step in 0..40 {
            let (index, array) = (random.usize(..2), random.usize(..ARRAYS));
            let graph = &mut graphs[index];
            let context = format!("seed {seed}, step {step}, graph {index}: {:?}", graph.tasks);
            match random.u8(..12) {
                0 | 1 => {
                    let (k, value) = (random.usize(..TOUCHED), random.i32(0..3));
                    arrays[array].set(k * stride, value);
                    host[array][k] = value;
                }
                2 => {
                    let actual = outcome(plan.download(index..index + 1, &arrays[array].named()));
                    assert_eq!(actual, graph.download(array, &mut host), "{context}");
                }
                3 => {
                    plan.free_memory(index..index + 1);
                    graph.copies = Default::default();
                }
                4 => {
                    let task = random.usize(..graph.tasks.len());
                    graph.tasks[task].amount = random.i32(1..50);
                    plan.tasks_mut::<Pending>(index).0.push((task, bind(&graph.tasks[task])));
                }
                5 => {
                    let devices: Vec<_> = graph.tasks.iter().map(|_| contexts[random.usize(..2)].clone()).collect();
                    graph.runs_in_turn = !fusion && devices.iter().all(|device| Arc::ptr_eq(device, &devices[0]));
                    plan.configure(index, host::options(devices)).unwrap();
                }
                _ => {
                    let expected = graph.execute(&mut host);
                    assert_eq!(outcome(plan.execute(index..index + 1)), expected, "{context}");
                }
            }
            assert_eq!(arrays.iter().map(|array| array.every(stride)).collect::<Vec<_>>(), host, "{context}");
        }
    }
}
