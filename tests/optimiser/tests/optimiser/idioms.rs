//! Common ways of writing a loop get the code that a plainer way would, and the same result.

use crate::common::{Case, SMALL_GPU, with_assignments};
use updraft_ir::{Space, Target};
use updraft_outline::{Options, Program};

fn agrees(body: &str, n: i32, k: i32) -> Program {
    let head = "function t(n: i32, k: i32) {\n global a: i32[n]\n global b: i32[n]\n private own: i32[40]";
    let case = Case::new(&format!("{head}\n {body}\n }}"), &[n, k]);
    let expected = case.expected().unwrap();
    case.assert_gives(&expected, &Target::CPU, &Options::default());
    case.assert_gives(&expected, &SMALL_GPU, &Options::default())
}

fn explains(program: &Program, wanted: &str) -> bool {
    program.explanation.iter().any(|line| line.contains(wanted))
}

fn code(program: &Program) -> String {
    program.kernels.iter().map(|kernel| format!("{kernel:#}")).collect()
}

#[test]
fn setting_the_counter_to_its_limit_is_a_break() {
    for trip in [
        "exit again (s < 99 ? j : k) + 1, s < 99 ? s + v : s",
        "p: i32, q: i32 = if s < 99 { w = load a[j]\n yield j, s + w } else { yield k, s }\n exit again p + 1, q",
    ] {
        let body = format!(
            "for parallel i in 0..n {{ v = load a[i]\n r: i32 = block out {{ loop again with j = 0, s = 0 {{
                if k <= j {{ exit out s + j }}\n {trip} }}\n unreachable }}\n store b[i], r }}"
        );
        assert!(code(&agrees(&body, 64, 20)).contains(" for "), "{trip}");
    }
}

#[test]
fn a_long_is_narrowed_only_if_its_high_half_is_unused() {
    for (output, is_narrow) in [("f32(t & 65535L)", true), ("f32(i32(t))", true), ("f32((t >>> 20) & 65535L)", false)] {
        let body = format!(
            "for parallel i in 0..n {{ u, r = for j in 0..k with s = i64(i), f = 0.0f {{
                t = (s * 25214903917L + 11L) & 281474976710655L\n yield t, f + {output} }}\n store b[i], i32(r) + i32(u) }}"
        );
        assert_eq!(!code(&agrees(&body, 64, 20)).contains("25214903917"), is_narrow, "{output}");
    }
}

#[test]
fn byte_offsets_that_are_multiples_of_the_size_become_indices() {
    for (counter, is_divided) in
        [("0L..i64(n) * 4L step 8L", true), ("k..n * 4 step 4", true), ("0..n * 4 step 6", false)]
    {
        let body = format!(
            "for at in {counter} {{ index = i32(i64(at) >> 2)\n v = load a[index]\n store b[index], v + (i32(at) & 3) }}"
        );
        assert_eq!(!code(&agrees(&body, 640, 6)).contains("& 3"), is_divided, "{counter}");
    }
}

#[test]
fn a_long_expression_of_earlier_results_is_not_repeated_by_every_thread() {
    let steps: String = (0..40).map(|at| format!("h{} = (h{at} ^ (h{at} >>> 7)) * 48271\n", at + 1)).collect();
    let body = format!("h0 = load b[k]\n {steps} for parallel i in 0..n {{ v = load a[i]\n store b[i], v + h40 }}");
    let program = agrees(&body, 1 << 14, 20);
    let mixes: Vec<bool> = program.kernels.iter().map(|kernel| format!("{kernel:#}").contains("48271")).collect();
    assert_eq!(mixes, [true, false]);
}

#[test]
fn a_root_that_is_only_compared_is_not_taken() {
    for (limit, is_dropped) in
        [("1.0f", true), ("0.3f", true), ("f32(k) / 7.0f", true), ("0.0f", false), ("-1.0f", false)]
    {
        // The floats around the square of the limit, and some that are negative, infinite or not a number.
        let near = format!("bitcast.f32(bitcast.i32(({limit}) * ({limit})) + i - 8)");
        let root = format!("sqrt(i < 16 ? {near} : f32(i - 18) / f32(i & 1))");
        let bits =
            ["r < l", "r <= l", "l < r", "l <= r"].iter().zip(0..).map(|(test, bit)| format!("(i32({test}) << {bit})"));
        let bits = bits.collect::<Vec<_>>().join(" + ");
        let body = format!("for parallel i in 0..n {{ r = {root}\n l = {limit}\n store b[i], {bits} }}");
        assert_eq!(!code(&agrees(&body, 24, 20)).contains("sqrt"), is_dropped, "{limit}");
    }
}

#[test]
fn a_grid_stride_loop_is_one_loop() {
    let body = "for parallel id in 0..k { for i in id..n step k { v = load a[i]\n store b[i], v + i } }";
    assert!(explains(&agrees(body, 300, 32), "300 iterations"));
}

#[test]
fn butterflies_of_any_width_are_one_loop() {
    let body = "loop again with h = 1 { if h < n {
        for parallel g in 0..n / (2 * h) { for j in g * 2 * h..g * 2 * h + h {
            x = load a[j]\n y = load a[j + h]\n store a[j], x + y\n store a[j + h], x - y } }
        exit again h * 2 } }";
    let (program, case) = (agrees(body, 256, 0), Case::new("function t(n: i32, k: i32) {}", &[256, 0]));
    let dispatches = program.bind(&case.arguments).unwrap().dispatches;
    assert_eq!(dispatches.len(), 8);
    assert!(dispatches.iter().all(|it| it.groups == dispatches[0].groups));
}

#[test]
fn a_loop_whose_stride_is_an_argument_is_shared() {
    let body = "for parallel id in 0..k { r = for i in id..n step k with s = 0 { v = load a[i]\n yield s * 3 + v }\n store b[id], r }";
    assert!(explains(&agrees(body, 401, 5), "cooperate"));
}

#[test]
fn a_loop_up_to_and_including_another_counter_has_a_plain_limit() {
    let body = "block done { loop rows with i = 0 { if k <= i { exit done }
        r: i32 = block out { loop again with j = 0, s = 0 { if i < j { exit out s }\n v = load a[j]\n exit again j + 1, s * 3 + v }
        unreachable }\n store b[i], r\n exit rows i + 1 } }";
    assert!(!code(&agrees(body, 90, 40)).contains("2147483646"));
}

#[test]
fn a_batch_of_trips_that_may_leave_loads_first() {
    let body = "for parallel i in 0..n - k { r: i32 = block out { t = for j in 0..k with s = 0 { v = load a[i + j]
        if s + v > 150 { exit out j }\n yield s + v }\n yield t }\n store b[i], r }";
    let code = code(&agrees(body, 300, 32));
    let first_batch = &code[..code.find("exit").unwrap()];
    assert!(first_batch.matches("load").count() >= 4, "{code}");
}

#[test]
fn limits_may_be_loaded() {
    let sizes = "rows = load a[0]\n columns = load a[1]";
    let image = "for parallel y in 0..rows + 5 { for parallel x in 0..columns * 9 { store b[y * 150 + x], x + y } }";
    agrees(&format!("{sizes}\n {image}"), 3200, 0);
    let sums = "for parallel y in 0..rows + 5 { r = for x in 0..k with s = 0 { v = load a[y + x]\n yield s + v }\n store b[y], r }";
    assert!(explains(&agrees(&format!("{sizes}\n {sums}"), 90, 40), "91 iterations run as"));
}

#[test]
fn small_tiles_are_stacked_in_a_group() {
    let body = "for parallel z in 0..n / 64 { for y in 0..8 { for x in 0..8 { v = load a[z * 64 + x * 8 + y]\n store b[z * 64 + y * 8 + x], v } } }";
    let [width, height, depth] = agrees(body, 64 * 101, 0).kernels[0].group_size.unwrap();
    assert!(depth > 1 && width * height * depth == 64);
}

#[test]
fn a_gather_of_rows_runs_along_them() {
    let body = "for parallel i in 0..4 { m = load a[i]\n for e in 0..m { row = load a[e]\n for j in 0..k {
        v = load a[row * k + j]\n s = load b[i * k + j]\n store b[i * k + j], s * 3 + v } } }";
    assert!(explains(&agrees(body, 640, 40), "4 x 40 iterations"));
}

#[test]
fn a_product_before_a_parallel_loop_is_computed_for_all_trips_at_once() {
    let body = "for i in 0..k { t = for j in 0..k with s = 0 { v = load a[i * k + j]\n yield s * 3 + v }
        for parallel j in 0..k { v = load a[i * k + j]\n y = load b[j]\n store b[j], y * 5 + v * t } }";
    assert_eq!(agrees(body, 1600, 40).kernels.len(), 2);
}

#[test]
fn what_a_loop_carries_is_computed_before_the_parallel_loop_that_uses_it() {
    let body = "for parallel i in 0..n / 2048 { last = for t in 0..k with m = 0 { v = load a[i + t]\n top = max(m, v)
        for e in 0..k { w = load a[t * k + e]\n y = load b[i * k + e]\n store b[i * k + e], y * (top - m + 1) + v * w }
        yield top } }";
    let program = agrees(body, 4096, 64);
    assert!(explains(&program, "2 x 64 iterations"), "{:?}", program.explanation);
}

#[test]
fn few_points_are_cut_around_their_heavy_nests() {
    let body = "for parallel h in 0..2 { top = for t in 0..k with m = 0 { v = load a[h + t]\n yield m * 3 + v }
        for i in 0..k { r = for t in 0..k with s = 0 { v = load a[t + i]\n yield s * top + v }\n store b[h * k + i], r } }";
    assert!(explains(&agrees(body, 200, 91), "2 x 91 iterations"));
}

#[test]
fn values_that_pass_between_the_parts_of_an_inner_nest_belong_to_one_point() {
    let body = "for parallel g in 0..n / 100 { for parallel h in 0..n / 100 {
        top = for t in 0..k with m = g { v = load a[h + t]\n yield m * 3 + v }
        for i in 0..k { r = for t in 0..k with s = 0 { v = load a[t + i]\n yield s * top + v }\n store b[(g * 2 + h) * k + i], r } } }";
    assert!(explains(&agrees(body, 299, 64), "2 x 2 x 64 iterations"));
}

#[test]
fn a_long_private_array_whose_loops_can_be_shared_becomes_a_row() {
    let body = "for parallel i in 0..n / k { for j in 0..k { v = load a[i * k + j]\n store long[j], v * j }
        for j in 0..k { v = load long[k - 1 - j]\n store b[i * k + j], v } }";
    let program = agrees(&format!("private long: i32[64]\n {body}"), 640, 64);
    assert!(explains(&program, "the rows of one") && explains(&program, "cooperate"));
}

#[test]
fn many_steps_of_a_small_nest_are_one_kernel() {
    let body = "for t in 0..k { for parallel i in 1..n { v = load a[i - 1]\n store b[i], v + t }
        for parallel i in 0..n { v = load b[n - 1 - i]\n store a[i], v } }";
    assert_eq!(agrees(body, 300, 20).kernels.len(), 1);
}

#[test]
fn a_small_private_array_is_kept_on_chip() {
    let body = "for parallel i in 0..n { for j in 0..40 { store own[j], i * j }\n v = load a[i]\n w = load own[v & 31]\n store b[i], w }";
    let program = agrees(body, 300, 0);
    assert!(program.kernels[0].buffers.values().any(|data| data.space == Space::Local));
}

#[test]
fn an_index_that_wraps_once_needs_no_check_and_no_division() {
    let floor_mod = |index: &str| format!("c = {index}\n r = c % n\n j = ((c ^ n) < 0) & (r != 0) ? r + n : r");
    for (index, is_near) in [
        (floor_mod("i - 1"), true),
        (floor_mod("i + k"), true),
        ("j = (i + n - 1) % n".to_string(), true),
        (floor_mod("i * 3 - 7"), false),
        (floor_mod("i - n - 1"), false),
    ] {
        let program = agrees(&format!("for parallel i in 0..n {{ {index}\n v = load a[j]\n store b[i], v }}"), 50, 20);
        assert!(!program.can_fail(), "{index}");
        assert_eq!(code(&program).contains("mul_high"), !is_near, "{index}");
    }
}

#[test]
fn a_new_array_that_one_loop_both_fills_and_reads_keeps_that_loop_in_order() {
    let text = "function t(n: i32) {\n global a: i32[n * 32]\n global b: i32[n * 32]\n private own: i32[32] temporary
        for parallel r in 0..n { for z in 0..32 { store own[z], 0 }
            for i in 0..32 { v = load a[r * 32 + i]
                s = for j in 0..i with t = v { w = load own[j]\n yield t * 3 - w }
                store own[i], s\n store b[r * 32 + i], s } } }";
    for target in [Target::CPU, SMALL_GPU] {
        Case::new(text, &[40]).assert_all_shapes(&target);
    }
}

#[test]
fn a_search_with_a_stride_keeps_its_start() {
    let search = "r = for i in 1..n step 2 with best = 0 { v = load a[i]\n w = load a[best]\n yield v < w ? i : best }";
    for n in 60..68 {
        agrees(&format!("{search}\n store b[0], r"), n, 0);
    }
}

#[test]
fn a_table_that_no_index_depends_on_is_left_out_of_the_test_of_indices() {
    let body = "for parallel i in 0..n / 16 { p = load a[i]\n for z in 0..40 { store own[z], i }
        for step in 0..k { for z in 0..40 {
            s = for y in 0..40 with t = step { w = load own[y]\n yield t * 3 + w }\n store own[z], s } }
        r = load own[p]\n store b[i * 16 + (p ^ i) % 16 + k - 20], r
        store b[i * 16 + p * p % 17 % 16 + p / 16], r }";
    assert!(explains(&agrees(body, 128, 20), "a test of its indices"));
}

#[test]
fn a_scratch_array_that_is_allocated_once_becomes_each_trips_own() {
    let task = |first_use: &str| {
        let text = format!(
            "function t(n: i32) {{\n global a: i32[n * 20]\n global b: i32[n * 20]\n private own: i32[20] temporary
            for z in 0..20 {{ store own[z], 0 }}
            for r in 0..n {{
                for i in {first_use} {{ v = load a[r * 20 + i]\n store own[i], v * 3 }}
                for j in 0..20 {{ w = load own[19 - j]\n store b[r * 20 + j], w }} }} }}"
        );
        Case::new(&text, &[90]).assert_all_shapes(&SMALL_GPU).explanation.join("\n")
    };
    assert!(task("0..20").contains("its iterations are independent"));
    // Here a trip reads what an earlier one has left.
    assert!(!task("0..20 - r % 3").contains("its iterations are independent"));
}

#[test]
fn the_rows_of_a_red_black_sweep_are_shared_among_threads() {
    for n in [70, 71] {
        let sweep = "for c in 0..2 { for parallel i in 1..n - 1 { for j in 1 + (i + c) % 2..n - 1 step 2 {
            a[i * n + j] <- a[i * n + j - 1] + a[i * n + j + 1] + a[i * n + j - n] + a[i * n + j + n]\n } } }";
        let text = format!("function t(n: i32) {{\n global a: f32[n * n]\n {} }}", with_assignments(sweep));
        let report = Case::new(&text, &[n]).assert_all_shapes(&SMALL_GPU).explanation.join("\n");
        assert!(report.contains("its iterations are independent"), "{report}");
    }
}

#[test]
fn a_short_loop_with_heavy_trips_is_an_axis_where_points_are_few() {
    let text = "function t(n: i32) {\n global a: f32[n + 8]\n global b: f32[12]
        for parallel o in 0..4 { for k in 0..3 {
            s = for i in 0..n with t = 0.0f { v = load a[i + o + k]\n yield t + v }\n store b[o * 3 + k], s } } }";
    let report = Case::new(text, &[5000]).assert_all_shapes(&SMALL_GPU).explanation.join("\n");
    assert!(report.contains("its iterations are independent"), "{report}");
}

#[test]
fn a_point_may_have_copies_of_two_arrays() {
    let text = "function t(n: i32) {\n global b: i32[n * 8]\n global c: i32[n * 8]
        for parallel r in 0..n { for i in 0..50 { v = load b[r * 8 + (i & 7)]\n w = load c[r * 8 + (v & 7)]
            store b[r * 8 + (w & 7)], v + i\n store c[r * 8 + (i & 7)], w * 3 } } }";
    let staged = Options { schedule: Some("stage bytes=256, tile group=32, bind".into()), ..Options::default() };
    let case = Case::new(text, &[700]);
    case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &staged);
}
