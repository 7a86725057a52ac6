//! Random tables give what they give in order when they are filled in registers.

use crate::common::{Case, SMALL_GPU, with_assignments};
use fastrand::Rng;
use updraft_ir::Target;
use updraft_ir::interpret::Stop;
use updraft_outline::Options;

const PLACES: [&str; 2] = ["rows at a time in each lane", "rows at a time in its thread"];

fn among<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// One sweep along row `i`, which carries the best cell so far and its place from `best{number}` and `at{number}` on.
fn sweep(random: &mut Rng, number: usize, is_whole: bool, end: &str) -> String {
    let element = |array: &str, column: &str| match array {
        "own" if is_whole => format!("t[(p * 100 + i + 1) * 64 + {column}]"),
        _ if is_whole => format!("t[(p * 100 + i) * 64 + {column}]"),
        _ => format!("{array}[{column}]"),
    };
    let [own, above] = if is_whole { ["own", "above"] } else { [0; 2].map(|_| among(random, &["x", "y"])) };
    let [j, k, next] = [format!("j{number}"), format!("k{number}"), (number + 1).to_string()];
    let start =
        if random.bool() { format!("{} <- i + {}", element(own, "0"), element(above, "1")) } else { String::new() };
    let up = element(above, &format!("{j} + {}", random.i32(-1..=2)));
    let cell = format!("max({} - 1, {up}) / 2 + {k} % 5 + letter * b[{j}]", element(own, &format!("{j} - 1")));
    let store = format!("store {}, cell{number}", element(own, &j));
    let store = if random.u8(..4) == 0 { format!("if cell{number} % 3 != 0 {{ {store} }}") } else { store };
    format!(
        "{start}
        last{number}, best{next}, at{next} = for {j} in 1..{end} with {k} = i, most{number} = best{number}, on{number} = at{number} {{
            held[0] <- {cell}
            cell{number} = load held[0]
            {store}
            yield cell{number} + {k} % 2, max(most{number}, cell{number}), most{number} < cell{number} ? i * 100 + {j} : on{number}
        }}"
    )
}

fn table(random: &mut Rng) -> String {
    let (is_whole, count) = (random.u8(..3) == 0, random.usize(1..=2));
    let end = among(random, &["m", "m", "m - 3", "m - i", "i + 2"]);
    let rows = if end.contains('i') { "min(n, m - 2)" } else { among(random, &["n", "min(n - cut, 90)"]) };
    let sweeps: Vec<String> = (0..count).map(|number| sweep(random, number, is_whole, end)).collect();
    let body = format!(
        "for parallel p in 0..items {{
            for z in 0..64 {{
                x[z] <- b[z] + p
                y[z] <- z
            }}
            cut = load a[p]
            top, place = for i in 0..{rows} with best0 = 0, at0 = -1 {{
                letter = load a[p + i]
                {}
                yield best{count}, at{count}
            }}
            for w in 0..64 {{
                out[p * 64 + w] <- x[w] * 3 + y[w] + top + place
            }}
        }}",
        sweeps.join("\n")
    );
    format!(
        "function table(items: i32, n: i32, m: i32) {{
            global a: i32[items + n]
            global b: i32[64]
            global t: i32[items * 6400]
            global out: i32[items * 64]
            private x: i32[64]
            private y: i32[64]
            private held: i32[1]
            {}
        }}",
        with_assignments(&body)
    )
}

/// The reports of all alternatives. Those that fill the table in registers must give what the task gives.
fn reports(case: &Case, target: &Target) -> String {
    let (expected, count) =
        (case.expected().unwrap(), case.compile(target, &Options::default()).choices.first().map_or(1, |&it| it));
    let report = |choice| {
        let program = case.compile(target, &Options { choices: vec![choice], ..Options::default() });
        let report = program.explanation.concat();
        assert!(!report.contains("in registers") || case.run(&program, None).unwrap() == expected, "{:#}", case.task);
        report
    };
    (0..count).map(report).collect()
}

#[test]
fn random_tables_keep_their_cells_and_their_first_best() {
    let mut seen = [0; 2];
    for seed in 0..6 {
        let random = &mut Rng::with_seed(seed);
        // With few items a subgroup takes each, and a device with room for few threads gives each one of those.
        let target = if seed % 3 == 0 { NARROW_GPU } else { SMALL_GPU };
        let sizes = [if seed % 3 == 0 { 4 } else { 2 }, among(random, &[18, 37, 96]), random.i32(20..62)];
        let reports = reports(&Case::new(&table(random), &sizes), &target);
        seen.iter_mut().zip(PLACES).for_each(|(count, place)| *count += usize::from(reports.contains(place)));
    }
    assert!(seen.iter().all(|&count| count > 0), "{seen:?}");
}

/// A GPU that only counts the instructions that it issues, whatever they wait for.
const NARROW_GPU: Target = Target { speeds: updraft_ir::Speeds { latency: 0, ..SMALL_GPU.speeds }, ..SMALL_GPU };

#[test]
fn a_table_in_registers_throws_what_its_first_row_would() {
    // Row 4 fails at the end of its row, and row 5, which the same lane reaches sooner, at the start of its own.
    let body = "for parallel p in 0..items {
        for z in 0..64 { store x[z], z }
        for i in 0..n {
            for j in 1..60 {
                x[j] <- max(x[j - 1], x[j]) + bonus[i == 4 & j == 59 ? 7 : i == 5 & j == 1 ? 9 : j & 1]
            }
        }
        out[p] <- x[59]
    }";
    let arrays = "global bonus: i32[2]\nglobal out: i32[items]\nprivate x: i32[64]";
    let case =
        Case::new(&format!("function f(items: i32, n: i32) {{\n{arrays}\n{}}}", with_assignments(body)), &[4, 96]);
    let mut reports = String::new();
    for choice in 0..case.compile(&NARROW_GPU, &Options::default()).choices[0] {
        let program = case.compile(&NARROW_GPU, &Options { choices: vec![choice], ..Options::default() });
        if !program.explanation.concat().contains("in registers") {
            continue;
        }
        let (Err(Stop::Thrown(thrown)), Err(Stop::Thrown(wanted))) = (case.run(&program, None), case.expected()) else {
            panic!("both should throw");
        };
        assert_eq!((thrown.site, thrown.operands[0]), (wanted.site, 7), "{:?}", program.explanation);
        reports.extend(program.explanation);
    }
    assert!(PLACES.iter().all(|place| reports.contains(place)), "{reports}");
}
