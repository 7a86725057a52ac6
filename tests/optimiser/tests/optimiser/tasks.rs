//! What the optimiser makes of whole tasks: guards, dependences, grids, host programs and chunks.

use crate::common::{Case, SMALL_GPU};
use updraft_ir::interpret::Stop;
use updraft_ir::{FloatMode, Target};
use updraft_outline::{Error, Grid, Options, Program, compile, concatenate};

/// A task over two arrays of `n` ints, with another parameter `k`.
fn task(body: &str, n: i32, k: i32) -> Case {
    Case::new(&format!("function t(n: i32, k: i32) {{\n global a: i32[n]\n global b: i32[n]\n{body}\n}}"), &[n, k])
}

fn agrees(case: &Case) -> Program {
    case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &Options::default())
}

#[test]
fn a_program_is_right_for_all_arguments_that_it_accepts() {
    let mut reused = 0;
    for body in [
        "for parallel i in 0..n { v = load a[i + k]\n store b[i], v }",
        "for parallel i in 0..k { v = load a[i * k % n]\n store b[i], v }",
        "for parallel i in 0..n { v = load a[i / k + i % k]\n store b[i], v }",
        "for parallel i in 0..k { v = load a[i + k]\n store a[i], v }",
        "for parallel i in 0..n - 8 { v = load a[i + k]\n store a[i], v + 1 }",
        "for parallel i in 0..4 { for j in 0..8 { v = load a[i * k + j]\n store a[i * k + j], v * v + i } }",
        "for parallel i in 0..k { for parallel j in 0..i { v = load a[i * (i - 1) / 2 + j]\n store b[i * k + j], v } }",
        "for parallel i in 0..n { v = load a[i > k ? i - k : min(i * 1073741824, n - 1)]\n store b[i], v }",
    ] {
        let sizes = || [64, 100, 257].into_iter().flat_map(|n| [-3, 0, 1, 4, 8, 16, 50].map(|k| (n, k)));
        let sizes = || sizes().filter(|&(_, k)| k != 0 || !body.contains("/ k"));
        let cases: Vec<_> = sizes().map(|(n, k)| task(body, n, k)).map(|case| (case.expected(), case)).collect();
        for (_, made_for) in &cases {
            let program = made_for.compile(&SMALL_GPU, &Options::default());
            for (expected, case) in cases.iter().filter(|(_, case)| program.accepts(&case.arguments)) {
                reused += usize::from(case.arguments != made_for.arguments);
                match (expected, case.run(&program, None)) {
                    (Ok(expected), Ok(actual)) if *expected == actual => {}
                    (Err(Stop::Thrown(_)), Err(Stop::Thrown(_))) => {}
                    (_, actual) => panic!(
                        "{body}\nmade for {:?}, run on {:?}: {:?}",
                        made_for.arguments,
                        case.arguments,
                        actual.err()
                    ),
                }
            }
        }
    }
    assert!(reused > 100, "programs served only {reused} other arguments");
}

#[test]
fn checks_are_proved_through_divisions_masks_and_branches() {
    for index in [
        "i / k",
        "i % k",
        "i & 63",
        "n - 1 - i",
        "i >> 1",
        "(i + 1) % n",
        "i < k ? i + k : i - k",
        "i % k * (n / k) + i / k",
        "abs(i - k)",
    ] {
        let program =
            agrees(&task(&format!("for parallel i in 0..n {{ v = load a[{index}]\n store b[i], v }}"), 100, 5));
        assert!(!program.can_fail(), "{index}");
    }
}

#[test]
fn the_host_follows_loops_around_nests() {
    let body = "last: i32 = loop again with half = n / 2 {
        if half > 0 {
            for parallel i in 0..half { x = load a[i]\n y = load a[i + half]\n store a[i], x + y }
            exit again half / 2
        }
        yield half
    }";
    let case = task(body, 256, 0);
    let launches = |program: Program| (program.bind(&case.arguments).unwrap().dispatches.len(), program.notices.len());
    assert_eq!(launches(agrees(&case)), (1, 0), "one group takes all the steps of so small a task");
    assert_eq!(launches(case.compile(&Target::CPU, &Options::default())), (8, 0));
}

fn with_grid(body: &str, global: u32, local: u32) -> Case {
    let mut case = task(&format!("local tile: i32[64]\n id = group_id.x * local_size.x + local_id.x\n{body}"), 200, 0);
    case.arguments.grid = Some(Grid { global: [global, 1, 1], local: Some([local, 1, 1]), offset: [0; 3] });
    case
}

#[test]
fn a_subgroup_that_walks_a_row_of_shorts_has_sixteen_loads_under_way() {
    let text = "function rows(n: i32, stride: i32) {
        global weights: i16[3 * n]
        global sums: i32[96]
        sum = for j in local_id.x..n step stride with s = 0 {
            weight = load weights[group_id.x * n + j]
            yield s * 3 + weight
        }
        barrier
        store sums[group_id.x * 32 + local_id.x], sum
    }";
    for n in [512, 513, 1023, 1024 + 4 * 32 + 40] {
        let mut case = Case::new(text, &[n, 32]);
        case.arguments.grid = Some(Grid { global: [96, 1, 1], local: Some([32, 1, 1]), offset: [0; 3] });
        let program = case.assert_gives(&case.expected().unwrap(), &Target::H100, &Options::default());
        assert_eq!(program.kernels[0].to_string().matches("= load").count(), 16 + 4 + 1, "{n}");
    }
}

#[test]
fn a_kernel_that_sees_only_global_ids_is_scheduled_as_a_nest() {
    let program = agrees(&with_grid("if id < n { v = load a[id]\n store b[id], v + id }", 256, 64));
    assert!(program.explanation.iter().any(|line| line.contains("run as")) && !program.can_fail());
}

#[test]
fn a_group_that_reads_what_another_writes_gets_a_notice() {
    let notices = |body: &str, global| with_grid(body, global, 64).compile(&Target::H100, &Options::default()).notices;
    let totals = "if local_id.x == 0 { store b[group_id.x + 1], id @writer }
        if id == 0 { s = for i in 1..4 with sum = 0 { v = load b[i] @reader\n yield sum + v }\n store b[0], s }";
    let found = notices(totals, 192);
    assert!(
        matches!(&found[..], [it] if ["reader", "writer", "`b`"].iter().all(|part| it.contains(part))),
        "{found:?}"
    );
    assert_eq!(notices("v = load b[id + 1]\n store b[id], v + 1", 192).len(), 1);

    assert_eq!(notices(totals, 64), [""; 0]);
    let in_group = "store b[id], id\n barrier\n v = load b[group_id.x * 64 + 63 - local_id.x]\n store a[id], v";
    assert_eq!(notices(in_group, 192), [""; 0]);
    assert_eq!(notices("k = load a[id]\n v = load b[k]\n store b[k], v * local_id.x", 192), [""; 0]);
}

#[test]
fn a_kernel_that_sees_its_group_keeps_its_grid() {
    let body = "v = load a[id]\n store tile[local_id.x], v\n barrier\n w = load tile[63 - local_id.x]\n store b[id], w";
    let program = agrees(&with_grid(body, 192, 64));
    assert_eq!((program.kernels[0].group_size, program.can_fail()), (Some([64, 1, 1]), false));
    for (global, local, cause) in [(4096, 2048, "does not fit"), (200, 64, "not a multiple")] {
        let case = with_grid(body, global, local);
        let refusal = compile(&case.task, &case.arguments, &Target::H100, &Options::default()).unwrap_err();
        assert!(matches!(&refusal, Error::Grid(message) if message.contains(cause)), "{refusal}");
    }
}

#[test]
fn chunks_cover_the_work_and_name_what_they_touch() {
    let case = task("for parallel i in 0..n - 2 { v = load a[i + 2]\n store b[i], v }", 10_000, 0);
    let program = case.compile(&SMALL_GPU, &Options { chunked: true, ..Options::default() });
    let chunks = program.chunks(&case.arguments, 2).unwrap();
    let touched: Vec<_> = chunks.iter().map(|chunk| chunk.elements.clone()).collect();
    assert_eq!(touched, [[2..5122, 0..5120], [5122..10_000, 5120..9998]]);
    let backwards = chunks.into_iter().rev().flat_map(|chunk| chunk.dispatches).collect();
    assert!(case.run(&program, Some(backwards)).unwrap() == case.expected().unwrap());
}

#[test]
fn chunks_follow_rows_through_inner_loops_and_clamps() {
    let touched = |text, sizes: &[i32]| {
        let case = Case::new(text, sizes);
        let program = case.compile(&Target::H100, &Options { chunked: true, ..Options::default() });
        program.chunks(&case.arguments, 4).unwrap().swap_remove(1).elements
    };
    let rows = |rows: std::ops::Range<u64>| rows.start * 4096..rows.end * 4096;
    assert_eq!(touched(include_str!("nests/normalise.ir"), &[4096, 4096]), [rows(1024..2048), rows(1024..2048)]);
    assert_eq!(touched(include_str!("nests/blur.ir"), &[4096, 4096, 3]), [rows(1021..2051), 0..49, rows(1024..2048)]);
}

#[test]
fn chunks_follow_shifts_and_quotients() {
    let case = task("for parallel i in 0..n { v = load a[(i >> 2) + i / 8]\n store b[i], v }", 10_240, 0);
    let program = case.compile(&SMALL_GPU, &Options { chunked: true, ..Options::default() });
    assert_eq!(program.chunks(&case.arguments, 2).unwrap()[1].elements, [1920..3839, 5120..10_240]);
}

#[test]
fn an_index_that_wraps_or_is_loaded_may_be_anywhere() {
    for index in ["min(max(v, 0), n - 1)", "min(max(i * k, 0), n - 1)"] {
        let body = format!("for parallel i in 0..n {{ v = load b[i]\n w = load a[{index}]\n store b[i], w }}");
        let case = task(&body, 10_000, 1 << 20);
        let program = case.compile(&SMALL_GPU, &Options { chunked: true, ..Options::default() });
        assert_eq!(program.chunks(&case.arguments, 2).unwrap()[1].elements[0], 0..10_000, "{index}");
    }
}

#[test]
fn a_task_that_changes_nothing_is_one_empty_chunk() {
    let case = task("for parallel i in 0..n { v = load a[i]\n store a[i], v }", 10_000, 0);
    let program = case.compile(&SMALL_GPU, &Options { chunked: true, ..Options::default() });
    let chunks = program.chunks(&case.arguments, 4).unwrap();
    assert!(matches!(&chunks[..], [chunk] if chunk.dispatches.is_empty() && chunk.elements == [0..0, 0..0]));
}

#[test]
fn only_a_store_to_every_element_overwrites() {
    let fill = "for parallel i in 0..n { store b[i], i + t }";
    let sum = "for parallel j in 0..n { u = load a[j]\n v = load b[n - 1 - j]\n store a[j], u + v }";
    let rounds = |trips: &str, nests: [&str; 2]| format!("for t in 0..{trips} {{\n {} }}", nests.join("\n"));
    for (body, overwritten) in [
        ("for parallel i in 0..n { store b[i], i }", true),
        ("for parallel i in 0..k { for j in 0..n / k { store b[j * k + i], i } }", true),
        ("for parallel i in 0..n - 1 { store b[i], i }", false),
        (&rounds("k", [fill, sum]), true),
        (&rounds("k - 20", [fill, sum]), false),
        (&rounds("k", [sum, fill]), false),
        ("for parallel i in 0..n { v = load a[i]\n if v > 3 { store b[i], i } }", false),
    ] {
        assert_eq!(agrees(&task(body, 400, 20)).access[1].overwritten, overwritten, "{body}");
    }
}

#[test]
fn consecutive_tasks_fuse_into_one_kernel() {
    let step = task("for parallel i in 0..n { v = load a[i]\n store b[i], v * k }", 300, 3);
    let mut both = Case { task: concatenate(&[(&step.task, &[0, 1]), (&step.task, &[1, 0])]), ..step };
    both.arguments.scalars = [300, 3, 300, 5].map(Into::into).into();
    assert_eq!(agrees(&both).kernels.len(), 1);
}

#[test]
fn contraction_and_estimates_need_their_mode() {
    let text = "function t(n: i32) {\n global x: f32[n]\n for parallel i in 0..n { v = load x[i]\n store x[i], (v * v + 1.0f) / v } }";
    let code = |floats| {
        format!(
            "{:#}",
            Case::new(text, &[5]).compile(&Target::CPU, &Options { floats, ..Options::default() }).kernels[0]
        )
    };
    let found = [FloatMode::Exact, FloatMode::Contract, FloatMode::Fast]
        .map(|floats| ["fma", "reciprocal"].map(|word| code(floats).contains(word)));
    assert_eq!(found, [[false, false], [true, false], [true, true]]);
}

#[test]
fn a_malformed_schedule_is_refused_with_the_forms_that_work() {
    let case = task("for parallel i in 0..n { store b[i], i }", 9, 0);
    let attempt = |text: &str| {
        compile(
            &case.task,
            &case.arguments,
            &Target::H100,
            &Options { schedule: Some(text.into()), ..Options::default() },
        )
    };
    assert_eq!(attempt(" Tile  group=8X1 ").unwrap().kernels[0].group_size, Some([8, 1, 1]));
    assert!(attempt("tile group=3").unwrap_err().to_string().contains("powers of two"));
}
