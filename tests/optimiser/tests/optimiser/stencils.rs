//! Stencils are tiled in time, however they are spelt, and keep their bits.

use crate::common::{Case, SMALL_GPU, with_assignments};
use updraft_ir::{Speeds, Target};
use updraft_outline::Options;

/// Its groups are so small that test sizes need several tiles, and its memory is slow enough for tiles to pay.
const GPU: Target = Target {
    max_group_size: 64,
    registers: 96,
    speeds: Speeds { bandwidth: 4, launch_nanos: 20_000, resident_threads: 256, ..Speeds::H100 },
    ..SMALL_GPU
};

/// A task on `n` rows of `m` cells.
fn task(arrays: &[(&str, &str)], body: &str, sizes: [i32; 3]) -> Case {
    let mut text = "function t(n: i32, m: i32, steps: i32) {\n".to_string();
    for (names, kind) in arrays {
        text.extend(names.split(' ').map(|name| format!("global {name}: {kind}\n")));
    }
    let body = body
        .replace("INSIDE", "for parallel i in 1..n - 1 { for parallel j in 1..m - 1 {\n c = i * m + j\n")
        .replace("EVERYWHERE", "for parallel i in 0..n { for parallel j in 0..m {\n c = i * m + j\n");
    Case::new(&format!("{text}{}}}", with_assignments(&body)), &sizes)
}

/// Asserts the results, and tells whether the favourite shape is tiles.
fn is_tiled(case: &Case) -> bool {
    case.assert_all_shapes(&GPU).explanation.iter().any(|line| line.contains(" tiles of "))
}

/// A loop whose iterations are `step` from `a` to `b`, and the same back.
fn there_and_back(step: &str) -> String {
    let [there, back] = [["a", "b"], ["b", "a"]].map(|[from, to]| step.replace("FROM", from).replace("TO", to));
    format!("for t in 0..steps {{\n {there}\n {back}\n }}")
}

const AVERAGE: &str = "INSIDE TO[c] <- (FROM[c] + FROM[c - 1] + FROM[c + 1] + FROM[c - m] + FROM[c + m]) * 0.2";

#[test]
fn an_average_takes_several_steps_in_each_launch() {
    for sizes in [[45, 70, 7], [33, 37, 2], [5, 131, 3]] {
        let case = task(&[("a b", "f64[n * m]")], &there_and_back(&format!("{AVERAGE}\n }}}}")), sizes);
        assert!(is_tiled(&case));
        let launches = case.compile(&GPU, &Options::default()).bind(&case.arguments).unwrap().dispatches.len();
        assert!(launches < 2 * sizes[2] as usize, "{launches}");
    }
}

#[test]
fn a_program_serves_other_numbers_of_steps() {
    let step = "for parallel j in 1..m - 1 {\n TO[j] <- (FROM[j - 1] + FROM[j + 1]) * 0.5\n }";
    let case = |steps| task(&[("a b", "f64[n * m]")], &there_and_back(step), [1, 700, steps]);
    let program = case(6).compile(&GPU, &Options::default());
    assert!(program.explanation.iter().any(|line| line.contains("tiled in time")));
    for other in [2, 3, 13].map(case) {
        assert!(program.accepts(&other.arguments));
        assert!(other.run(&program, None).unwrap() == other.expected().unwrap());
    }
    assert!(!program.accepts(&task(&[("a b", "f64[n * m]")], "", [1, 600, 6]).arguments));
}

#[test]
fn fields_on_staggered_grids_are_updated_in_place() {
    let body = "for t in 0..steps {
        for parallel j in 0..m {\n ey[j] <- source[t]\n }
        for parallel i in 1..n { for parallel j in 0..m {
            ey[i * m + j] <- ey[i * m + j] - (hz[i * m + j] - hz[(i - 1) * m + j]) * 0.5f\n }}
        for parallel i in 0..n { for parallel j in 1..m {
            ex[i * (m + 1) + j] <- ex[i * (m + 1) + j] - (hz[i * m + j] - hz[i * m + j - 1]) * 0.5f\n }}
        EVERYWHERE hz[c] <- hz[c] - (ex[c + i + 1] - ex[c + i] + ey[c + m] - ey[c]) * 0.7f\n }}
        hz[7 * m + 9] <- hz[7 * m + 9] + source[t]
        trace[2 * t] <- hz[31 * m + 40]
        trace[2 * t + 1] <- ey[m] * hz[0]
    }";
    let arrays = [
        ("hz", "f32[n * m]"),
        ("ex", "f32[n * (m + 1)]"),
        ("ey", "f32[(n + 1) * m]"),
        ("source", "f32[steps]"),
        ("trace", "f32[2 * steps]"),
    ];
    assert!(is_tiled(&task(&arrays, body, [38, 52, 9])));
}

#[test]
fn flat_copies_and_loops_over_the_borders_are_part_of_a_step() {
    let body = "for t in 0..steps {
        for parallel k in 0..n * m {\n old[k] <- p[k]\n }
        INSIDE p[c] <- (old[c + 1] + old[c - 1] + old[c + m] + old[c - m] - b[c]) * 0.25\n }}
        for parallel i in 0..n {\n p[i * m] <- p[i * m + 1]\n p[i * m + m - 1] <- p[i * m + m - 2]\n }
        for parallel j in 0..m {\n p[j] <- p[m + j]\n p[(n - 1) * m + j] <- 0.0\n }
    }";
    for sizes in [[41, 41, 9], [34, 66, 6]] {
        assert!(is_tiled(&task(&[("p old b", "f64[n * m]")], body, sizes)));
    }
}

#[test]
fn borders_may_be_clamped_mirrored_or_tested() {
    for sides in [
        "FROM[max(i - 1, 0) * m + min(j + 2, m - 1)] + FROM[min(i + 1, n - 1) * m + max(j - 1, 0)]",
        "FROM[abs(i - 1) * m + j] + FROM[i * m + m - 1 - abs(m - 2 - j)]",
        "FROM[j == 0 ? c : c - 1] + FROM[i < n - 1 ? c + m : c]",
    ] {
        let step = format!("EVERYWHERE TO[c] <- ({sides}) * power[c] * 0.4f\n }}}}");
        assert!(is_tiled(&task(&[("a b power", "f32[n * m]")], &there_and_back(&step), [37, 70, 4])), "{sides}");
    }
    let step = "EVERYWHERE if i == 0 | j == 0 | j == m - 1 {\n TO[c] <- FROM[c]\n } else {
        TO[c] <- (FROM[c - m] + FROM[c - 1] + FROM[c + 1]) * 0.3f\n }}}";
    assert!(is_tiled(&task(&[("a b", "f32[n * m]")], &there_and_back(step), [37, 70, 4])));
}

#[test]
fn a_grid_of_bytes_may_wrap_around() {
    let step = "EVERYWHERE s = for dy in -1..2 with sum = 0 {
            r = for dx in -1..2 with row = sum { e = load FROM[(i + dy + n) % n * m + (j + dx + m) % m]\n yield row + e }
            yield r }
        if (s & 3) == 1 {\n TO[c] <- s * 37\n } else {\n TO[c] <- FROM[c] + t\n }}}";
    for sizes in [[40, 64, 4], [37, 53, 3]] {
        assert!(is_tiled(&task(&[("a b", "i8[n * m]")], &there_and_back(step), sizes)));
    }
}

#[test]
fn ghost_cells_may_be_copied_from_the_other_side() {
    let ghosts =
        "for parallel i in 0..n {\n FROM[i * m] <- FROM[i * m + m - 2]\n FROM[i * m + m - 1] <- FROM[i * m + 1]\n }
        for parallel j in 0..m {\n FROM[j] <- FROM[(n - 2) * m + j]\n FROM[(n - 1) * m + j] <- FROM[m + j]\n }\n";
    assert!(is_tiled(&task(
        &[("a b", "f32[n * m]")],
        &there_and_back(&format!("{ghosts}{AVERAGE}f\n }}}}")),
        [42, 66, 4]
    )));
}

#[test]
fn three_time_levels_rotate_for_any_number_of_steps() {
    let [first, second, third] = [["a", "b", "d"], ["b", "d", "a"], ["d", "a", "b"]].map(|[old, now, new]| {
        format!("INSIDE {new}[c] <- {now}[c] - {old}[c] + speed[c] * ({now}[c - 1] - {now}[c + m])\n }}}}")
    });
    let body = format!(
        "r = for t in 0..steps with tag = 0 {{
            if tag == 0 {{\n {first}\n }} else {{ if tag == 1 {{\n {second}\n }} else {{\n {third}\n }} }}
            yield tag == 2 ? 0 : tag + 1 }}"
    );
    for steps in [12, 13, 14] {
        assert!(is_tiled(&task(&[("a b d speed", "f32[n * m]")], &body, [30, 68, steps])));
    }
}

#[test]
fn the_parity_of_the_time_may_choose_the_array() {
    let step =
        "INSIDE a[(t + 1) % 2 * n * m + c] <- a[t % 2 * n * m + c - 1] - a[(t & 1) * n * m + c + m] * f32(t)\n }}";
    for steps in [8, 11] {
        assert!(is_tiled(&task(
            &[("a", "f32[2 * n * m]")],
            &format!("for t in 0..steps {{\n {step}\n }}"),
            [30, 68, steps]
        )));
    }
}

#[test]
fn red_and_black_cells_take_turns() {
    let relax = "a[c] <- (a[c - 1] + a[c + 1] + a[c - m] + a[c + m]) * 0.25f";
    for sweep in [
        format!("INSIDE if (i + j) % 2 == colour {{\n {relax}\n }}}}}}"),
        format!(
            "for parallel i in 1..n - 1 {{ first = 1 + (i + colour) % 2
                for parallel k in 0..(m - first) / 2 {{ c = i * m + first + 2 * k\n {relax}\n }}}}"
        ),
    ] {
        let body = format!("for t in 0..steps {{ for colour in 0..2 {{\n {sweep}\n }}}}");
        assert!(is_tiled(&task(&[("a", "f32[n * m]")], &body, [50, 70, 6])), "{sweep}");
    }
}

#[test]
fn a_cell_may_have_several_components() {
    for (cell, part) in [("3", "1"), ("1", "n * m")] {
        let [first, second, third] = [(0, "- 1"), (1, "+ m"), (2, "+ 1 - m")].map(|(own, way)| {
            let other = (own + 1) % 3;
            format!("TO[c * {cell} + {own} * {part}] <- FROM[(c {way}) * {cell} + {own} * {part}] - FROM[c * {cell} + {other} * {part}]")
        });
        let step = format!("INSIDE {first}\n {second}\n {third}\n }}}}");
        assert!(is_tiled(&task(&[("a b", "f32[3 * n * m]")], &there_and_back(&step), [30, 44, 4])));
    }
}

#[test]
fn a_row_takes_its_costs_from_a_table_that_changes_with_time() {
    let step =
        "for parallel j in 0..m {\n TO[j] <- wall[t * m + j] + min(FROM[max(j - 1, 0)], FROM[min(j + 1, m - 1)])\n }";
    assert!(is_tiled(&task(&[("a b", "i32[m]"), ("wall", "i32[steps * m]")], &there_and_back(step), [1, 1501, 11])));
}

#[test]
fn heat_spreads_in_three_dimensions() {
    let step = "for parallel k in 1..n - 1 { for parallel i in 1..n - 1 { for parallel j in 1..m - 1 {
        c = (k * n + i) * m + j
        TO[c] <- (FROM[c - 1] + FROM[c + 1] + FROM[c - m] + FROM[c + m] + FROM[c - n * m] + FROM[c + n * m]) * 0.125f\n }}}";
    let case = task(&[("a b", "f32[n * n * m]")], &there_and_back(step), [17, 36, 4]);
    let roomy =
        Target { max_group_size: 256, speeds: Speeds { resident_threads: 2048, ..GPU.speeds }, registers: 160, ..GPU };
    assert!(case.assert_all_shapes(&roomy).explanation.iter().any(|line| line.contains(" tiles of ")));
}

#[test]
fn a_cell_that_data_may_leave_alone_keeps_its_value() {
    let step = "INSIDE x = load FROM[c - 1]\n if x > 0.75f {\n TO[c] <- FROM[c + m] * x\n }}}";
    assert!(is_tiled(&task(&[("a b", "f32[n * m]")], &there_and_back(step), [37, 70, 4])));
}

#[test]
fn nests_with_no_loop_around_them_can_be_fused() {
    let body = "EVERYWHERE b[c] <- a[i * m + max(j - 1, 0)] + a[i * m + min(j + 1, m - 1)]\n }}
        EVERYWHERE d[c] <- b[max(i - 1, 0) * m + j] + b[min(i + 1, n - 1) * m + j]\n }}
        INSIDE e[c] <- d[c - m - 1] - d[c + m + 1] + b[c]\n }}";
    let case = task(&[("a b d e", "f32[n * m]")], body, [70, 132, 0]);
    let fused = case.assert_gives(&case.expected().unwrap(), &GPU, &Options { choices: vec![1], ..Options::default() });
    assert_eq!(fused.kernels.len(), 1);
}

#[test]
fn loads_that_are_not_near_their_cell_are_left_alone() {
    for far in ["FROM[j * m + i]", "FROM[c / 2]", "FROM[i32(FROM[c]) & 7]", "FROM[5]"] {
        let step = format!("EVERYWHERE TO[c] <- FROM[c] * 0.5f + {far}\n }}}}");
        assert!(!is_tiled(&task(&[("a b", "f32[n * m]")], &there_and_back(&step), [24, 24, 4])), "{far}");
    }
}
