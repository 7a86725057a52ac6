//! Every form of a batch's item gives what the item gives as written: in rounds, in strips, in one pass or in registers.

use crate::common::{Case, SMALL_GPU, with_assignments};
use updraft_ir::interpret::Stop;
use updraft_ir::{Speeds, Target};
use updraft_outline::Options;

/// A few items keep it as busy as many keep a real GPU, and its launches cost next to nothing.
const GPU: Target = Target {
    cache: 1 << 20,
    scratch: 1 << 12,
    speeds: Speeds { operations: 32, latency: 1, launch_nanos: 1, ..Speeds::H100 },
    ..SMALL_GPU
};

fn task(arrays: &str, body: &str, sizes: &[i32]) -> Case {
    let arrays: String = arrays.split(", ").map(|array| format!("{array}\n")).collect();
    Case::new(&format!("function t(items: i32, n: i32) {{\n{arrays}{}}}", with_assignments(body)), sizes)
}

/// Runs the forms that explain themselves with `phrase`, and tells whether there were any.
fn has_form(case: &Case, phrase: &str) -> bool {
    let (expected, count) = (case.expected().unwrap(), case.compile(&GPU, &Options::default()).choices);
    let forms =
        (0..count.first().copied().unwrap_or(1)).map(|choice| Options { choices: vec![choice], ..Options::default() });
    let forms: Vec<Options> =
        forms.filter(|form| case.compile(&GPU, form).explanation.join("\n").contains(phrase)).collect();
    forms.iter().for_each(|form| _ = case.assert_gives(&expected, &GPU, form));
    !forms.is_empty()
}

fn assert_first_on_h100(case: &Case, phrase: &str) {
    let report = case.compile(&Target::H100, &Options::default()).explanation.join("\n");
    assert!(report.contains(phrase), "{report}");
}

#[test]
fn the_levels_of_a_transform_share_rounds() {
    let in_place = |h: i32| {
        format!(
            "for t in 0..128 {{ k = t % {h}\n i = 2 * (t - k) + k
                u = load x[i]\n v = load x[i + {h}]\n r = load w[k + {h}]
                store x[i], u + v * r\n store x[i + {h}], u - v * r }}\n"
        )
    };
    let between_two = |h: i32| {
        let [from, to] = if h.ilog2().is_multiple_of(2) { ["x", "y"] } else { ["y", "x"] };
        format!(
            "for t in 0..128 {{ k = t % {h}\n i = 2 * (t - k) + k
                u = load {from}[t]\n v = load {from}[t + 128]\n r = load w[k + {h}]
                store {to}[i], u + v * r\n store {to}[i + {h}], u - v * r }}\n"
        )
    };
    for level in [&in_place as &dyn Fn(i32) -> String, &between_two] {
        let levels: String = (0..8).map(|bit| level(1 << bit)).collect();
        let body = format!(
            "for parallel b in 0..items {{
                for i in 0..256 {{\n x[i] <- a[b * 256 + i]\n }}
                {levels}
                for i in 0..256 {{\n a[b * 256 + i] <- x[i] * 0.5f\n }}
            }}"
        );
        let arrays = "global a: f32[items * 256], global w: f32[256], private x: f32[256], private y: f32[256]";
        assert!(has_form(&task(arrays, &body, &[2, 0]), "several levels"), "{body}");
    }
}

#[test]
fn the_rows_of_a_recurrence_pass_through_local_memory() {
    let body = "for parallel b in 0..items {
        store kept[0], 1.0f
        for k in 1..n {\n kept[k] <- kept[k - 1] * 0.5f + a[b * n + k]\n }
        first = for j in 0..n with t = 2.0f {
            own = load kept[n - 1 - j]
            store out[b * n + n - 1 - j], own - t * 0.25f
            yield own - t * 0.25f
        }
    }";
    let arrays = "global a: f32[items * n], global out: f32[items * n], private kept: f32[250]";
    for sizes in [[64, 64], [45, 75]] {
        assert!(has_form(&task(arrays, body, &sizes), "pass through local memory"), "{sizes:?}");
    }
    assert_first_on_h100(&task(arrays, body, &[200_000, 128]), "pass through local memory");
}

#[test]
fn the_sums_of_an_autocorrelation_take_one_pass() {
    let body = "for parallel b in 0..items {
        for i in 0..240 {\n x[i] <- w[i] * a[b * 16 + i]\n }
        for lag in 0..6 {
            r = for i in lag..240 with s = 0.0f {
                u = load x[i]\n v = load x[i - lag]
                yield s + u * v
            }
            store sums[lag], r
        }
        for k in 1..6 {\n sums[k] <- sums[k] - sums[k - 1] * 0.5f\n }
        out[b] <- sums[5]
    }";
    let arrays = "global a: f32[items * 16 + 240], global w: f32[240], global out: f32[items], private x: f32[240], private sums: f32[6]";
    assert!(has_form(&task(arrays, body, &[33, 0]), "in one pass"));
    assert_first_on_h100(&task(arrays, body, &[300_000, 0]), "in one pass");
}

/// A distribution that each step widens, as far as `last`.
fn widening(last: &str, sizes: &[i32]) -> Case {
    let body = format!(
        "for parallel b in 0..items {{
            for k in 0..25 {{ store x[k], 0.5f }}
            for i in 0..n {{
                q = load a[b * n + i]
                limit = load limits[b]
                for down in 0 - ({last})..0 {{\n x[0 - down] <- x[0 - down] * 0.5f + x[0 - down - 1] * q\n }}
                x[0] <- x[0] * q
            }}
            own = load limits[b]
            out[b] <- x[own] + x[24]
        }}"
    );
    let arrays = "global a: f32[items * n], global limits: i32[items], global out: f32[items], private x: f32[25]";
    task(arrays, &body, sizes)
}

#[test]
fn a_row_under_moving_limits_stays_in_registers() {
    for last in ["i + 1", "limit + 9"] {
        assert!(has_form(&widening(last, &[33, 24]), "in registers"), "{last}");
    }
    assert_first_on_h100(&widening("i + 1", &[400_000, 24]), "arrays in registers");
}

#[test]
fn a_row_in_registers_still_throws_past_its_end() {
    let case = widening("limit + 11", &[33, 24]);
    let program = case.compile(&GPU, &Options::default());
    assert!(program.explanation.join("\n").contains("arrays in registers"), "{:?}", program.explanation);
    let (Err(Stop::Thrown(thrown)), Err(Stop::Thrown(wanted))) = (case.run(&program, None), case.expected()) else {
        panic!("both should throw");
    };
    assert_eq!((thrown.site, thrown.operands[0]), (wanted.site, wanted.operands[0]));
}

#[test]
fn a_costly_factor_that_items_share_is_tabulated() {
    let arrays = "global a: f64[items * n], global w: f64[n], global at: i32[n], global out: f64[items * 3]";
    for (start, factor, is_tabulated) in [
        ("0", "r = load w[i]", true),
        // The table also has the entries whose indices are out of range.
        ("k + 1", "r: f64 = if k < i { e = load w[i - k - 1]\n yield e } else { yield 1.0 }", true),
        ("0", "j = load at[i]\n r = load w[j + 3]", true),
        ("0", "r = load a[b * n + i]", false),
        ("0", "r = load out[b * 3]", false),
    ] {
        let body = format!(
            "for parallel b in 0..items {{ for k in 0..3 {{
                total = for i in {start}..n with s = 0.0 {{
                    {factor}
                    x = load a[b * n + i]
                    yield s + x * sqrt(r / f64(i + k + 1))
                }}
                store out[b * 3 + k], total
            }} }}"
        );
        assert_eq!(has_form(&task(arrays, &body, &[9, 40]), "looked up in a table"), is_tabulated, "{factor}");
    }
}

#[test]
fn a_search_by_index_needs_no_check() {
    let body = "for parallel b in 0..items {
        found = for i in 1..n with best = 0 {
            x = load a[b * n + i]\n y = load a[b * n + best]
            yield x < y ? i : best
        }
        store out[b], found
    }";
    let case = task("global a: f32[items * n], global out: i32[items]", body, &[5, 70]);
    let program = case.assert_all_shapes(&GPU);
    let has_check = |kernel: &updraft_ir::Function| format!("{kernel:#}").contains("check");
    assert!(!program.kernels.iter().any(has_check), "{:?}", program.explanation);
}

#[test]
fn an_array_keeps_its_zeros_where_they_can_be_read() {
    for (first, step) in
        [("0", "x[k + 1] <- x[k] + a[b]"), ("1", "x[k + 1] <- x[k] + a[b]"), ("0", "x[k + 1] <- x[k + 1] + a[b]")]
    {
        let body = format!(
            "for parallel b in 0..items {{
                for z in 0..300 {{ store x[z], 3.0f }}
                x[{first}] <- a[b]
                for k in 0..n {{\n {step}\n }}
                out[b] <- x[n] + x[299 - b]
            }}"
        );
        for n in [299, 297] {
            task("global a: f32[items], global out: f32[items], private x: f32[300]", &body, &[3, n])
                .assert_all_shapes(&GPU);
        }
    }
}

#[test]
fn a_small_matrix_that_no_lanes_can_share_stays_with_its_thread() {
    let body = "for parallel b in 0..items {
        for z in 0..256 { store l[z], 0.0f }
        for i in 0..16 { for j in 0..i + 1 {
            first = load a[b * 16 + i - j]
            rest = for k in 0..j with s = first {
                x = load l[i * 16 + k]\n y = load l[j * 16 + k]
                yield s - x * y * 0.125f
            }
            store l[i * 16 + j], rest
        } }
        pick = load at[b]
        out[b] <- l[255] + l[pick * 16 + 1]
    }";
    let case = task(
        "global a: f32[items * 16], global at: i32[items], global out: f32[items], private l: f32[256]",
        body,
        &[15, 0],
    );
    assert!(has_form(&case, "arrays in local memory") && has_form(&case, "arrays of its own"));
}

#[test]
fn a_group_computes_the_terms_of_an_ordered_sum_together() {
    let body = "for parallel b in 0..items {
        for z in 0..64 { store w[z], 0.5f }
        for t in 0..3 {
            total = for i in 0..n with s = 0.0f {
                j = load at[i]\n x = load a[b * n + i]\n y = load w[j + i % 48]
                yield s * 0.5f + sqrt(x / y)
            }
            for k in 0..64 {\n w[k] <- w[k] + total * a[k]\n }
        }
        out[b] <- w[b]
    }";
    let arrays = "global a: f32[items * n], global at: i32[n], global out: f32[items], private w: f32[64]";
    for n in [128, 150] {
        let case = task(arrays, body, &[2, n]);
        let program = case.assert_gives(&case.expected().unwrap(), &Target::H100, &Options::default());
        assert!(
            program.kernels.iter().any(|kernel| kernel.buffers.values().any(|data| data.name == "terms")),
            "{:?}",
            program.explanation
        );
    }
}

#[test]
fn a_textbook_transform_has_no_order_left() {
    for (top, is_reversal) in [(32, true), (16, false)] {
        let body = format!(
            "for parallel b in 0..items {{
                last = for i in 1..64 with j = 0 {{
                    kept: i32, free: i32 = block found {{
                        loop carry with rest = j, bit = {top} {{
                            if (rest & bit) == 0 {{ exit found rest, bit }}
                            exit carry rest ^ bit, bit >> 1
                        }}
                        unreachable
                    }}
                    if i < (kept ^ free) {{
                        x = load a[b * 64 + i]\n y = load a[b * 64 + (kept ^ free)]
                        store a[b * 64 + i], y\n store a[b * 64 + (kept ^ free)], x
                    }}
                    yield kept ^ free
                }}
                re, im = for k in 0..32 with c = 1.0f, s = 0.0f {{
                    u = load a[b * 64 + k]\n v = load a[b * 64 + k + 32]
                    store a[b * 64 + k], u + v * c\n store a[b * 64 + k + 32], u - v * s
                    yield c * 0.8f - s * 0.6f, c * 0.6f + s * 0.8f
                }}
            }}"
        );
        let program = task("global a: f32[items * 64]", &body, &[9, 0]).assert_all_shapes(&GPU);
        let report = program.explanation.join("\n");
        assert!(report.contains("looked up in a table") || !is_reversal, "{report}");
        assert_eq!(report.contains("the check for"), !is_reversal, "{report}");
    }
}

#[test]
fn a_group_searches_for_the_first_best_candidate() {
    for (ty, cell, test) in [
        ("f32", "floor(x * y * 3.0f) * (j % 2 == 0 ? 1.0f : -1.0f) * f32(t)", "cell < best"),
        ("f32", "sqrt(x - y)", "(best < cell) & (i % 3 != 0)"),
        ("i32", "i32(x * y * 4.0f)", "best < cell"),
    ] {
        let body = format!(
            "for parallel b in 0..items {{
                for z in 0..40 {{\n w[z] <- a[b * 40 + z]\n }}
                for t in 0..3 {{
                    top, row, column = for i in 0..n with most = {ty}(t == 2 ? 9 : 1 - t), down = -1, across = -1 {{
                        p, q, r = for j in i % 2..6 with best = most, at = down, on = across {{
                            x = load w[i]\n y = load w[j]\n cell = {cell}
                            yield {test} ? cell : best, {test} ? i : at, {test} ? j : on
                        }}
                        yield p, q, r
                    }}
                    for k in 0..40 {{\n w[k] <- w[k] * 0.9f + f32(row * 7 + column + k) * 0.001f\n }}
                    store out[b * 3 + t], f32(top) + f32(row * 100 + column)
                }}
            }}"
        );
        let case = task("global a: f32[items * 40], global out: f32[items * 3], private w: f32[40]", &body, &[2, 37]);
        let program = case.assert_all_shapes(&Target::H100);
        assert!(program.kernels.iter().any(|kernel| format!("{kernel:#}").contains("fold or")), "{test}");
    }
}

#[test]
fn lanes_that_walk_rows_get_them_padded_or_turned() {
    let body = "for parallel b in 0..items {
        for z in 0..512 {\n own[z] <- a[b + z]\n }
        for z in 0..32 {\n s[z] <- a[z]\n }
        last = for t in 0..n with carried = 0.0f {
            total = for j in 0..32 with sum = carried {
                dot = for k in 0..16 with d = 0.0f {
                    x = load w[j * 16 + k]\n y = load own[j * 16 + k]\n v = load s[k]
                    yield d + x * y * v
                }
                store next[j], dot
                yield sum + dot
            }
            for j in 0..32 { for k in 0..3 {\n own[j * 16 + k] <- own[j * 16 + k] * 0.5f + next[j] / total\n } }
            for j in 0..32 {\n s[j] <- next[j] / total\n }
            yield total * 0.5f
        }
        out[b] <- own[b * 17] + last
    }";
    let arrays = "global a: f32[items + 512], global w: f32[512], global out: f32[items], private own: f32[512], private s: f32[32], private next: f32[32]";
    task(arrays, body, &[2, 3]).assert_all_shapes(&Target::H100);
    let apart = body.replace("yield sum + dot", "yield max(sum, dot)");
    let program = task(arrays, &apart, &[2, 3]).assert_all_shapes(&Target::H100);
    let text: String = program.kernels.iter().map(|kernel| format!("{kernel:#}")).collect();
    assert!(program.kernels.len() == 2 && text.contains("f32[544]"), "{:?}", program.explanation);
}

#[test]
fn each_lane_keeps_the_row_of_its_own_candidate_in_registers() {
    let body = "for parallel b in 0..items {
        least = for c in 0..n with best = 99 {
            loaded = load lengths[c]
            for j in 0..(loaded & 15) + 2 { store row[j], j }
            for i in 1..6 {
                corner = load row[0]\n store row[0], i
                last = for j in 1..(loaded & 15) + 2 with diagonal = corner {
                    up = load row[j]\n left = load row[j - 1]\n x = load a[b + i]\n y = load a[c + j]
                    store row[j], min(min(up, left) + 1, diagonal + i32(x != y))
                    yield up
                }
            }
            distance = load row[(loaded & 15) + 1]
            yield min(best, distance + c % 3)
        }
        store out[b], least
    }";
    let arrays =
        "global a: i32[items + n + 20], global lengths: i32[n], global out: i32[items], private row: i32[17] temporary";
    let program = task(arrays, body, &[2, 40]).assert_all_shapes(&Target::H100);
    let uses_memory = |kernel: &updraft_ir::Function| format!("{kernel:#}").contains("private");
    assert!(!program.kernels.iter().any(uses_memory), "{:?}", program.explanation);
}

#[test]
fn small_items_share_a_subgroup_if_they_keep_in_step() {
    for (steps, is_packed) in [("n", true), ("n - b % 2", false)] {
        let body = format!(
            "for parallel b in 0..items {{
                for z in 0..40 {{\n x[z] <- a[b * 40 + z]\n }}
                for t in 0..{steps} {{
                    most = for i in 0..40 with m = 0.0f {{ e = load x[i]\n yield max(m, e) }}
                    for i in 0..40 {{\n y[i] <- x[(i + 1) % 40] / most + x[39 - i]\n }}
                    y[t] <- y[t + 1] * 2.0f
                    for i in 0..40 {{\n x[i] <- y[(i + 7) % 40]\n }}
                }}
                for z in 0..40 {{\n a[b * 40 + z] <- x[z]\n }}
            }}"
        );
        let case = task("global a: f32[items * 40], private x: f32[40], private y: f32[40]", &body, &[32, 3]);
        let (expected, mut reports) = (case.expected().unwrap(), String::new());
        for program in case.shapes_that_give(&expected, &SMALL_GPU) {
            reports.extend(program.explanation);
        }
        assert_eq!(reports.contains("lanes of a group"), is_packed, "{reports}");
    }
}

#[test]
fn a_group_counts_into_its_own_histogram() {
    let body = "for parallel b in 0..items {
        for z in 0..40 { store h[z], 0 }
        for i in 0..n { key = load a[b * n + i]\n h[key + i % 9] <- h[key + i % 9] + i\n }
        for z in 1..40 {\n h[z] <- h[z] + h[z - 1]\n }
        for i in 0..n { own = load a[b * n + i]\n out[b * n + i] <- h[own]\n }
    }";
    let case = task("global a: i32[items * n], global out: i32[items * n], private h: i32[40]", body, &[2, 150]);
    let program = case.assert_all_shapes(&Target::H100);
    assert!(
        program.kernels.iter().any(|kernel| format!("{kernel:#}").contains("atomic add")),
        "{:?}",
        program.explanation
    );
}

#[test]
fn a_pivot_that_an_item_finds_lies_in_its_own_rows() {
    let body = "for parallel b in 0..items { for k in 0..20 {
        p = for i in k + 1..20 with best = k {
            x = load a[(b * 20 + i) * 20 + k]\n y = load a[(b * 20 + best) * 20 + k]
            yield abs(y) < abs(x) ? i : best
        }
        for j in 0..20 {
            u = load a[(b * 20 + k) * 20 + j]\n v = load a[(b * 20 + p) * 20 + j]
            store a[(b * 20 + p) * 20 + j], 0.1f - u\n store a[(b * 20 + k) * 20 + j], v
        }
    } }";
    let report =
        task("global a: f32[items * 400]", body, &[2, 0]).assert_all_shapes(&Target::H100).explanation.join("\n");
    assert!(report.contains("each get a group") && !report.contains("a test") && !report.contains("check"), "{report}");
}

#[test]
fn a_long_array_that_no_team_shares_stays_with_its_thread() {
    let nest = "for parallel b in 0..items {
        for i in 0..12 { for j in 0..12 { v = load a[b]\n store t[i * 12 + j], v * f32(i + j * j) } }
        r = for i in 0..12 with w = 0.0f {
            s = for j in i..12 with z = 0.0f { d = load t[j * 12 + i]\n yield z + d }
            yield w * 0.5f + s
        }
        store out[b], r
    }";
    let arrays = "global a: f32[items], global out: f32[items], private t: f32[144] temporary";
    // A task that starts groups of its own is compiled in parts.
    for after in ["", "for parallel g in 0..1 { thread: i32 = threads 32\n store a[thread], 1.0f }"] {
        let body = format!("{nest}\n{after}");
        let program = task(arrays, &body, &[200_000, 0]).compile(&Target::H100, &Options::default());
        let report = program.explanation.join("\n");
        assert!(report.contains("the rows of one"), "{report}");
        assert_eq!(program.kernels.iter().map(|kernel| kernel.global_buffers().count()).max(), Some(2), "{report}");
    }
    task(arrays, nest, &[70, 0]).assert_all_shapes(&SMALL_GPU);
}

#[test]
fn a_few_sequences_of_unequal_length_get_groups_although_they_share_weights() {
    let body = "for parallel b in 0..items {
        length = load lengths[b]
        for i in 0..n { store h[i], 0.5f }
        for t in 0..length % 3 {
            for i in 0..n {
                s = for j in 0..n with u = 0.0f { x = load w[i * n + j]\n y = load h[j]\n yield u + x * y }
                store g[i], s
            }
            for i in 0..n {\n h[i] <- g[i] * 0.125f\n }
        }
        for i in 0..n {\n out[b * n + i] <- h[i]\n }
    }";
    let arrays = "global lengths: i32[items], global w: f32[n * n], global out: f32[items * n], \
        private h: f32[160] temporary, private g: f32[160] temporary";
    let case = task(arrays, body, &[3, 160]);
    assert_first_on_h100(&case, "each get a group");
    case.assert_gives(&case.expected().unwrap(), &Target::H100, &Options::default());
}
