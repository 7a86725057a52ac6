//! Every schedule gives what the task gives in order, with no race and no access out of bounds.
//!
//! A file in `nests` is a task. Its comments give `sizes` to run it at, a `large` size with a part of the explanation
//! that an H100 must get for it, and `checked` if a bounds check has to remain.

use crate::common::{Case, SMALL_GPU};
use updraft_ir::Target;
use updraft_outline::Options;

const RANDOM_SCHEDULES: u32 = 8;

fn numbers(text: &str) -> Vec<i32> {
    text.split_whitespace().map(|number| number.parse().unwrap()).collect()
}

fn forced(schedule: &str) -> Options {
    Options { schedule: Some(schedule.into()), ..Options::default() }
}

fn check_nest(text: &str) {
    let directive = |name: &str| text.lines().find_map(|line| line.strip_prefix("; ")?.strip_prefix(name));
    let mut schedules = Vec::new();
    if let Some((sizes, wanted)) = directive("large:").and_then(|line| line.split_once("=>")) {
        let case = Case::new(text, &numbers(sizes));
        let program = case.compile(&Target::H100, &Options::default());
        let report = program.explanation.join("\n");
        assert!(report.contains(wanted.trim()) && !report.contains("declined"), "wanted{wanted}, got\n{report}");
        assert_eq!(program.can_fail(), directive("checked").is_some(), "{report}");
        schedules.extend(report.lines().filter_map(|line| Some(line.split_once("run as: ")?.1.to_string())));
    }
    for (round, sizes) in (0..).zip(directive("sizes:").unwrap().split('|')) {
        // The first sizes are large enough for the steps that the `large` one gets.
        let case = Case { may_decline: round > 0, ..Case::new(text, &numbers(sizes)) };
        let expected = case.expected().unwrap();
        for target in [&SMALL_GPU, &Target::CPU] {
            let candidates = case.assert_gives(&expected, target, &Options::default()).candidates;
            (1..candidates.iter().copied().max().unwrap_or(1)).for_each(|candidate| {
                let candidates = vec![candidate; candidates.len()];
                _ = case.assert_gives(&expected, target, &Options { candidates, ..Options::default() })
            });
        }
        case.assert_gives(&expected, &SMALL_GPU, &Options { generalise: true, ..Options::default() });
        let random =
            (0..RANDOM_SCHEDULES).map(|seed| format!("random:{}", text.len() as u32 + RANDOM_SCHEDULES * round + seed));
        for schedule in schedules.iter().cloned().chain(random) {
            case.assert_gives(&expected, &SMALL_GPU, &forced(&schedule));
        }
    }
}

macro_rules! nests {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            check_nest(include_str!(concat!("nests/", stringify!($name), ".ir")));
        }
    )*};
}

nests!(own_totals strided_filters filter_bank padded_message candidates nearest_other frontier padded bytes_product close_pairs row_statistics sparse around attraction band causal channel_sums filter_in_place others blur bytes column_sums counts escape flat_distances mixed_sums nearest running_sums torus normalise product product_by_rows ragged_rows records relax rounds row_products scale settling stages statistics time_steps transpose triangle zones places buckets);

#[test]
fn a_long_trip_that_cannot_overlap_the_next_has_one_copy() {
    let march = |rounds: usize| {
        let work: String = (0..rounds).map(|it| format!("d{} = sqrt(d{it} * d{it} + {it}.5f)\n", it + 1)).collect();
        let text = format!(
            "function march(n: i32) {{
                global x: f32[n]
                for parallel i in 0..n {{
                    first = load x[i]
                    last: f32 = block hit {{
                        far = for step in 0..64 with d0 = first {{
                            {work} if d{rounds} < 2.0f {{ exit hit d0 }}
                            store x[i], d{rounds}
                            yield d{rounds} * 0.3f
                        }}
                        yield far
                    }}
                    store x[i], last
                }}
            }}"
        );
        let program = Case::new(&text, &[1 << 20]).compile(&Target::H100, &Options::default());
        format!("{:#}", program.kernels[0]).matches("sqrt").count() / rounds
    };
    assert!(march(20) > 1);
    assert_eq!(march(80), 1);
}
