//! Runs the cases of `steps.cases`, and random lists of steps.
//!
//! ```text
//! test coarsen pack=2, tile group=4: what the case shows      the steps, as the explanation prints them
//! ; nest product 9 7 33       a file in `nests` and its arguments; the steps must give its results
//! ; check: text               the last kernel has this text, after what the last `check` found
//! ; not: text                 it does not have this text
//! ; barriers 2                it has so many
//! ; declined: reason          in place of all that, the steps are declined for this reason
//! ```

use crate::common::{Case, SMALL_GPU};
use std::collections::BTreeSet;
use updraft_outline::{Options, compile};

fn nest(name_and_sizes: &str) -> Case {
    let (name, sizes) = name_and_sizes.split_once(' ').unwrap();
    let path = format!("{}/tests/optimiser/nests/{name}.ir", env!("CARGO_MANIFEST_DIR"));
    let sizes: Vec<i32> = sizes.split(' ').map(|size| size.parse().unwrap()).collect();
    Case::new(&std::fs::read_to_string(path).unwrap(), &sizes)
}

fn forced(steps: &str) -> Options {
    Options { schedule: Some(steps.into()), ..Options::default() }
}

#[test]
fn each_case_shows_what_it_says() {
    for text in include_str!("steps.cases").split("\ntest ").skip(1) {
        let (steps, directives) =
            (text.split(':').next().unwrap(), text.lines().filter_map(|line| line.strip_prefix("; ")));
        let with = |name: &'static str| directives.clone().filter_map(move |line| line.strip_prefix(name));
        for case in with("nest ").map(nest) {
            if let Some(reason) = with("declined: ").next() {
                let notices = compile(&case.task, &case.arguments, &SMALL_GPU, &forced(steps)).unwrap().notices;
                assert!(notices.iter().any(|notice| notice.contains(reason)), "{text}\n{notices:?}");
                continue;
            }
            let program = case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &forced(steps));
            let kernel = format!("{:#}", program.kernels.last().unwrap());
            with("check: ").fold(&kernel[..], |rest, wanted| {
                rest.split_once(wanted).unwrap_or_else(|| panic!("no `{wanted}` for {text}\n{kernel}")).1
            });
            assert!(with("not: ").all(|unwanted| !kernel.contains(unwanted)), "{text}\n{kernel}");
            assert!(
                with("barriers ").all(|count| count == kernel.matches("barrier").count().to_string()),
                "{text}\n{kernel}"
            );
        }
    }
}

#[test]
fn random_schedules_cover_every_step() {
    let nests =
        ["product 9 7 39", "bytes_product 17 18 40", "attraction 41", "sparse 19", "records 9 17", "blur 9 35 3"];
    let (mut applied, more) =
        (BTreeSet::new(), ["settling 9 70", "frontier 21 3", "padded 2 5 28", "row_statistics 9 41", "zones 5 70"]);
    let lookups = "function lookups(n: i32, m: i32) {
        global keys: i32[m]\n global tables: f32[n * 8]\n global out: f32[n]
        for parallel i in 0..n {
            sum = for j in 0..m with s = 0.0f { k = load keys[j]\n v = load tables[i * 8 + (k & 7)]\n yield s + v }
            store out[i], sum } }";
    let last = [Case::new(lookups, &[9, 70]), nest("buckets 3 20")];
    for (number, case) in (0..).zip(nests.into_iter().chain(more).map(nest).chain(last)) {
        let expected = case.expected().unwrap();
        for seed in 40 * number..40 * (number + 1) {
            let program = case.assert_gives(&expected, &SMALL_GPU, &forced(&format!("random:{seed}")));
            let steps = program.explanation.iter().filter_map(|line| Some(line.split_once("run as: ")?.1));
            applied.extend(steps.flat_map(|steps| steps.split([' ', ','])).map(str::to_string));
        }
    }
    let case = nest("scale 4");
    let message = compile(&case.task, &case.arguments, &SMALL_GPU, &forced("none")).unwrap_err().to_string();
    let all: Vec<&str> = message.split(['[', ']']).nth(1).unwrap().split(", ").collect();
    let missed: Vec<_> = all.iter().filter(|&&step| !applied.contains(step)).collect();
    assert!(all.len() > 10 && missed.is_empty(), "no random schedule had {missed:?}");
}

#[test]
fn steps_out_of_order_and_unknown_settings_are_named() {
    let case = nest("scale 4");
    for (steps, problem) in [
        ("bind, tile", "`tile` cannot follow `bind`"),
        ("tile, bind, cooperate", "`cooperate` cannot follow `bind`"),
        ("tile pack=4", "`pack=4` is no setting of `tile`"),
        ("rank:best", "`best` is no number"),
    ] {
        let message = compile(&case.task, &case.arguments, &SMALL_GPU, &forced(steps)).unwrap_err().to_string();
        assert!(message.contains(problem), "{message}");
    }
    let spelt = compile(&case.task, &case.arguments, &SMALL_GPU, &forced(" Coarsen:PACK=2x1; Tile group=2 ")).unwrap();
    assert!(spelt.explanation.iter().any(|line| line.ends_with("coarsen pack=2, tile group=2, bind")));
}
