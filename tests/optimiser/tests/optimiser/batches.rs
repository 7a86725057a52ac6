//! Items of a batch that get a work-group each give what they give in order, with no race, whatever the group's size.

use crate::common::{Case, SMALL_GPU};
use updraft_ir::Target;
use updraft_ir::interpret::Stop;
use updraft_outline::Options;

const GROUPS: &str = "each get a group";

/// Runs every alternative at each of `sizes`, one of which must be a group. At the `large` size that must be the first.
fn check(text: &str, sizes: &[&[i32]], large: &[i32]) {
    for sizes in sizes {
        let case = Case::new(text, sizes);
        let expected = case.expected().unwrap();
        let target = Target { compute_units: 4, ..SMALL_GPU };
        let alternatives = case.compile(&target, &Options::default()).choices.first().map_or(1, |&count| count);
        let reports = (0..alternatives).map(|choice| {
            let options = Options { choices: vec![choice], ..Options::default() };
            case.assert_gives(&expected, &target, &options).explanation.join("\n")
        });
        let reports: String = reports.collect();
        assert!(reports.contains(GROUPS), "{sizes:?}: {reports}");
    }
    let report = Case::new(text, large).compile(&Target::H100, &Options::default()).explanation.join("\n");
    assert!(report.contains(GROUPS), "{report}");
}

#[test]
fn butterflies_in_place_along_rows_and_along_columns() {
    for index in ["r * n + @", "(@) * rows + r"] {
        let at = |place: &str| index.replace('@', place);
        let (low, high) = (at("start * 2 * half + k"), at("start * 2 * half + k + half"));
        let text = format!(
            "function transform(rows: i32, n: i32) {{
                global a: f32[rows * n]
                for parallel r in 0..rows {{
                    block done {{
                        loop level with half = 1 {{
                            if n <= half {{ exit done }}
                            for parallel start in 0..n / (2 * half) {{
                                for parallel k in 0..half {{
                                    u = load a[{low}]
                                    v = load a[{high}]
                                    store a[{low}], u + v
                                    store a[{high}], u - v
                                }}
                            }}
                            exit level half * 2
                        }}
                        unreachable
                    }}
                }}
            }}"
        );
        check(&text, &[&[3, 128], &[5, 256]], &[4000, 4096]);
        let case = Case::new(&text, &[6, 256]);
        let programs = case.shapes_that_give(&case.expected().unwrap(), &Target { compute_units: 3, ..SMALL_GPU });
        let takes_columns = programs.iter().any(|it| it.explanation.concat().contains("2 neighbouring columns"));
        assert_eq!(takes_columns, index.ends_with("+ r"));
    }
}

#[test]
fn a_loop_that_fills_a_batch_moves_into_its_groups_if_they_store_all_of_it() {
    for (spare, source, is_fused) in [(0, "x[i]", true), (0, "a[i]", true), (1, "x[i]", false), (0, "b[0]", false)] {
        let text = format!(
            "function smooth(rows: i32, n: i32) {{
                global x: f32[rows * n + {spare}]\n global a: f32[rows * n + {spare}]\n global b: f32[rows * n]
                for parallel i in 0..rows * n + {spare} {{ v = load {source}\n store a[i], v * 0.5f }}
                for parallel r in 0..rows {{ for t in 0..20 {{
                    for parallel j in 0..n {{ y = load a[r * n + (j * 7 + t) % n]\n store b[r * n + j], y + 1.0f }}
                    for parallel k in 0..n {{ z = load b[r * n + n - 1 - k]\n store a[r * n + k], z }}
                }} }}
            }}"
        );
        let program = Case::new(&text, &[3, 80]).assert_all_shapes(&Target { compute_units: 4, ..SMALL_GPU });
        let report = program.explanation.join("\n");
        assert!(report.contains(GROUPS) && report.contains("with the loop after it") == is_fused, "{report}");
    }
}

#[test]
fn a_sequential_loop_around_a_batch_moves_inside_it() {
    let text = "function smooth(rows: i32, n: i32, steps: i32) {
        global a: f32[rows * n]
        global b: f32[rows * n]
        for t in 0..steps {
            for parallel r in 0..rows {
                for parallel j in 0..n {
                    x = load a[r * n + j]
                    y = load a[r * n + (j * 7 + t) % n]
                    store b[r * n + j], x * 0.25f + y * 0.5f
                }
            }
            for parallel r2 in 0..rows {
                for parallel k in 0..n - 1 {
                    z = load b[r2 * n + n - 1 - k]
                    store a[r2 * n + k], z
                }
            }
        }
    }";
    check(text, &[&[3, 45, 20], &[5, 100, 17]], &[2000, 1000, 100]);
}

#[test]
fn a_path_carries_a_minimum_from_step_to_step_and_is_walked_back() {
    let text = "function decode(rows: i32, n: i32) {
        global cost: i32[rows * n * 48]
        global path: i32[rows * n]
        private previous: i32[48]
        private current: i32[48]
        private back: i32[1536]
        for parallel r in 0..rows {
            for z in 0..48 { store previous[z], 0 }
            for y in 0..1536 { store back[y], 0 }
            last = for s in 0..n with floor = 0 {
                least = for d in 0..48 with low = 2147483647 {
                    own = load previous[d]
                    other = load previous[(d + 1) % 48]
                    step = load cost[(r * n + s) * 48 + d]
                    store current[d], min(own, other + 3) + step - floor
                    store back[s * 48 + d], own < other ? d : (d + 1) % 48
                    yield min(low, min(own, other + 3) + step - floor)
                }
                for e in 0..48 {
                    kept = load current[e]
                    store previous[e], kept
                }
                yield least
            }
            first = for u in 0..n with state = last & 31 {
                store path[r * n + u], state
                from = load back[(n - 1 - u) * 48 + state]
                yield from
            }
        }
    }";
    check(text, &[&[2, 19], &[3, 32]], &[900, 32]);
}

#[test]
fn an_elimination_has_a_serial_head_and_a_shrinking_nest() {
    let text = "function eliminate(items: i32, n: i32) {
        global a: f32[items * n * n]
        for parallel m in 0..items {
            for k in 0..n {
                pivot = load a[(m * n + k) * n + k]
                store a[(m * n + k) * n + k], sqrt(abs(pivot)) + 1.0f
                for parallel i in k + 1..n {
                    f = load a[(m * n + i) * n + k]
                    for parallel j in k + 1..n {
                        x = load a[(m * n + i) * n + j]
                        y = load a[(m * n + k) * n + j]
                        store a[(m * n + i) * n + j], x - f * y * 0.125f
                    }
                }
            }
        }
    }";
    check(text, &[&[2, 19], &[3, 33]], &[5000, 48]);
}

#[test]
fn a_table_of_one_row_carries_its_diagonal_and_its_best_score() {
    let text = "function align(pairs: i32, n: i32, m: i32) {
        global a: i32[pairs * n]
        global b: i32[pairs * m]
        global score: i32[pairs * 2]
        private row: i32[1001]
        for parallel p in 0..pairs {
            for z in 0..1001 { store row[z], z & 3 }
            top = for i in 0..n with best = 0 {
                letter = load a[p * n + i]
                corner = load row[0]
                store row[0], i
                last, found = for j in 1..m + 1 with diagonal = corner, most = best {
                    other = load b[p * m + j - 1]
                    up = load row[j]
                    left = load row[j - 1]
                    cell = max(max(up, left) - 1, diagonal + (letter == other ? 5 : -1))
                    store row[j], cell
                    yield up, max(most, cell)
                }
                yield found
            }
            end = load row[m]
            store score[2 * p], top
            store score[2 * p + 1], end
        }
    }";
    check(text, &[&[2, 70, 90], &[1, 33, 200]], &[2000, 1000, 1000]);
}

#[test]
fn a_table_of_two_rows_that_swap() {
    let text = "function warp(pairs: i32, n: i32, m: i32) {
        global a: f32[pairs * n]
        global b: f32[pairs * m]
        global distance: f32[pairs]
        private even: f32[601]
        private odd: f32[601]
        for parallel p in 0..pairs {
            for z in 0..601 {
                store even[z], 9.0f
                store odd[z], 7.0f
            }
            last = for i in 0..n with tag = 0 {
                x = load a[p * n + i]
                if tag == 0 { store odd[0], x } else { store even[0], x }
                for j in 1..m + 1 {
                    y = load b[p * m + j - 1]
                    if tag == 0 {
                        u = load even[j]
                        d = load even[j - 1]
                        l = load odd[j - 1]
                        store odd[j], abs(x - y) + min(min(u, d), l)
                    } else {
                        u2 = load odd[j]
                        d2 = load odd[j - 1]
                        l2 = load even[j - 1]
                        store even[j], abs(x - y) + min(min(u2, d2), l2)
                    }
                }
                yield i32(tag == 0)
            }
            e = load even[m]
            o = load odd[m]
            store distance[p], last == 0 ? e : o
        }
    }";
    check(text, &[&[2, 70, 90], &[1, 67, 150]], &[2000, 601, 600]);
}

#[test]
fn a_tree_shrinks_towards_its_root_and_reads_ahead() {
    let text = "function price(options: i32, n: i32) {
        global spot: f32[options]
        global value: f32[options]
        private node: f32[1001]
        for parallel o in 0..options {
            s = load spot[o]
            for z in 0..1001 { store node[z], f32(z) * s }
            for t in 0..n {
                unused = for j in 0..n - t with price = s + f32(t) {
                    up = load node[j + 1]
                    down = load node[j]
                    store node[j], max(up * 0.49f + down * 0.5f, 40.0f - price)
                    yield price * 1.01f
                }
            }
            root = load node[0]
            store value[o], root
        }
    }";
    check(text, &[&[2, 75], &[1, 130]], &[8192, 1000]);
}

#[test]
fn a_whole_table_in_device_memory_looks_up_and_to_the_right() {
    let text = "function relax(items: i32, n: i32, m: i32) {
        global t: f32[items * n * m]
        for parallel p in 0..items {
            for i in 1..n - 1 {
                for j in 1..m - 1 {
                    left = load t[(p * n + i) * m + j - 1]
                    ahead = load t[(p * n + i - 1) * m + j + 1]
                    below = load t[(p * n + i + 1) * m + j]
                    store t[(p * n + i) * m + j], (left + ahead + below) * 0.3f
                }
            }
        }
    }";
    check(text, &[&[2, 40, 50], &[1, 70, 37]], &[500, 100, 100]);
}

#[test]
fn a_loop_of_small_steps_that_data_ends_is_one_kernel() {
    let text = "function settle(n: i32) {
        global a: i32[n]
        global b: i32[n]
        global rounds: i32[1]
        taken: i32 = block done {
            loop again with round = 0 {
                for parallel i in 0..n {
                    x = load a[(i * 5 + 1) % n]
                    store b[i], x >> 1
                }
                for parallel j in 0..n {
                    y = load b[n - 1 - j]
                    store a[j], y
                }
                first = load a[0]
                if first == 0 { exit done round }
                exit again round + 1
            }
            unreachable
        }
        store rounds[0], taken
    }";
    check(text, &[&[100], &[333]], &[1000]);
}

#[test]
fn a_loop_of_wide_steps_that_data_ends_is_one_kernel_of_a_cluster() {
    let text = "function spread(n: i32) {
        global a: i32[n]\n global b: i32[n]\n global rounds: i32[1]
        block done { loop again with round = 0 {
            for parallel i in 0..n { x = load a[i]\n y = load a[(i * 7 + round) % n]\n store b[i], (x + y) / 2 + 1 }
            for parallel j in 0..n { z = load b[n - 1 - j]\n store a[j], z }
            first = load a[0]
            store rounds[0], round
            if first > 14 { exit done }
            exit again round + 1
        } unreachable }
    }";
    let (case, target) = (Case::new(text, &[2500]), Target { compute_units: 16, local_memory: 9 << 10, ..SMALL_GPU });
    let programs = case.shapes_that_give(&case.expected().unwrap(), &target);
    let in_cluster = programs.iter().find(|it| it.explanation.concat().contains("in a cluster of 8")).unwrap();
    let [kernel] = &in_cluster.kernels[..] else { panic!("{:#?}", in_cluster.explanation) };
    assert_eq!(kernel.group_size, Some([4096, 1, 1]));
    assert!(!format!("{kernel:#}").contains("local b"), "its compute units share no local memory");
}

#[test]
fn a_scan_of_several_rounds_waits_for_its_terms() {
    let text = "function offsets(n: i32) {
        global a: i32[n]\n global b: i32[n]\n global totals: i32[2]
        for t in 0..2 {
            for parallel i in 0..n { x = load a[n - 1 - i]\n store b[i], (x & 7) + t }
            total = for j in 0..n with sum = t { y = load b[j]\n store b[j], sum\n yield sum + y }
            for parallel k in 0..n { z = load b[n - 1 - k]\n store a[k], z }
            store totals[t], total
        }
    }";
    let case = Case::new(text, &[1500]);
    let programs = case.shapes_that_give(&case.expected().unwrap(), &Target { compute_units: 4, ..SMALL_GPU });
    assert!(programs.iter().any(|it| it.explanation.concat().contains(GROUPS)));
}

#[test]
fn a_cluster_scans_more_subgroups_than_a_subgroup_has_lanes() {
    let text = "function offsets(n: i32) {
        global a: i32[n]\n global totals: i32[1]
        total = for i in 0..n with sum = 3 { x = load a[i]\n store a[i], sum\n yield sum + x }
        store totals[0], total
    }";
    let case = Case::new(text, &[12_065]);
    let programs = case.shapes_that_give(&case.expected().unwrap(), &Target::H100);
    assert!(programs.iter().any(|it| it.explanation.concat().contains("in a cluster of 8")));
}

/// Runs every shape of tile, and gives their reports.
fn check_tiles(text: &str, sizes: &[i32]) -> String {
    let (case, mut reports) = (Case::new(text, sizes), String::new());
    let expected = case.expected().unwrap();
    for choice in 0..case.compile(&SMALL_GPU, &Options::default()).choices.first().map_or(1, |&count| count) {
        let options = Options { choices: vec![choice], ..Options::default() };
        let report = case.assert_gives(&expected, &SMALL_GPU, &options).explanation.join("\n");
        assert!(report.contains("filled in tiles"), "{report}");
        reports += &report;
    }
    reports
}

/// A table of `n + 1` by `m + 1` cells, with `loops` around the statements for cell `i, j`.
fn alignment(loops: impl Fn(&str) -> String) -> String {
    let cell = "x = load a[i - 1]
        y = load b[j - 1]
        corner = load t[(i - 1) * (m + 1) + j - 1]
        up = load t[(i - 1) * (m + 1) + j]
        left = load t[i * (m + 1) + j - 1]
        cell = max(max(max(up, left) - 2, corner + (x == y ? 9 : -3)), 0)
        store t[i * (m + 1) + j], cell";
    format!(
        "function align(n: i32, m: i32) {{
            global a: i32[n]
            global b: i32[m]
            global t: i32[(n + 1) * (m + 1)]
            global found: i32[3]
            {}
        }}",
        loops(cell)
    )
}

#[test]
fn one_large_table_is_tiled_and_keeps_its_first_best_cell() {
    let loops = |cell: &str| {
        format!(
            "top, down, across = for i in 1..n + 1 with best = 0, row = -1, column = -1 {{
                p, q, r = for j in 1..m + 1 with most = best, at = row, on = column {{
                    {cell}
                    yield most < cell % 50 ? cell % 50 : most, most < cell % 50 ? i : at, most < cell % 50 ? j : on
                }}
                yield p, q, r
            }}
            store found[0], top
            store found[1], down
            store found[2], across"
        )
    };
    check_tiles(&alignment(loops), &[70, 141]);
}

#[test]
fn a_table_that_is_filled_by_diagonals_is_tiled() {
    let loops = |cell: &str| {
        format!(
            "for d in 2..n + m + 1 {{ for parallel i in max(1, d - m)..min(n, d - 1) + 1 {{\n j = d - i\n {cell} }} }}"
        )
    };
    for sizes in [[100, 131], [128, 70]] {
        let reports = check_tiles(&alignment(loops), &sizes);
        assert!(reports.contains("filled in registers"), "{reports}");
    }
}

#[test]
fn a_sweep_in_place_is_tiled() {
    let text = "function relax(n: i32, m: i32) {
        global t: f32[n * m]
        for i in 1..n - 1 {
            for j in 1..m - 1 {
                left = load t[i * m + j - 1]
                right = load t[i * m + j + 1]
                ahead = load t[(i - 1) * m + j + 1]
                below = load t[(i + 1) * m + j - 1]
                store t[i * m + j], (left + right + ahead + below) * 0.24f
            }
        }
    }";
    check_tiles(text, &[69, 103]);
}

#[test]
fn repeated_sweeps_in_place_follow_each_other() {
    for lean in ["0", "1"] {
        let text = format!(
            "function relax(n: i32, m: i32) {{
                global t: f32[n * m]
                for pass in 2..5 {{
                    for i in 1..n - 1 {{
                        for j in 1..m - 1 {{
                            left = load t[i * m + j - 1]
                            right = load t[i * m + j + 1]
                            above = load t[(i - 1) * m + j + {lean}]
                            below = load t[(i + 1) * m + j - {lean}]
                            store t[i * m + j], (left + right + above + below) / f32(pass + 1)
                        }}
                    }}
                }}
            }}"
        );
        let case = Case::new(&text, &[67, 101]);
        let program = case.assert_all_shapes(&Target { compute_units: 4, ..SMALL_GPU });
        assert!(program.explanation.concat().contains("follows close behind"), "{:#?}", program.explanation);
    }
}

#[test]
fn a_table_of_one_row_that_is_copied_after_each_sweep_is_tiled() {
    let text = "function distance(n: i32, m: i32) {
        global a: i32[n]
        global b: i32[m]
        global last: i32[n]
        private previous: i32[301]
        private current: i32[301]
        for z in 0..301 { store previous[z], z }
        for y in 0..301 { store current[y], 0 }
        for i in 0..n {
            x = load a[i]
            store current[0], i + 1
            for j in 1..m + 1 {
                other = load b[j - 1]
                corner = load previous[j - 1]
                up = load previous[j]
                left = load current[j - 1]
                store current[j], min(min(up, left) + 1, corner + i32(x != other))
            }
            for k in 0..m + 1 {
                kept = load current[k]
                store previous[k], kept
            }
            end = load previous[m]
            store last[i], end
        }
    }";
    check_tiles(text, &[67, 140]);
}

#[test]
fn a_knapsack_reads_behind_the_element_that_it_updates() {
    let text = "function pack(bags: i32, n: i32) {
        global weight: i32[bags * n]
        global worth: i32[bags]
        private best: i32[201]
        for parallel b in 0..bags {
            for z in 0..201 { store best[z], 0 }
            for i in 0..n {
                w = load weight[b * n + i]
                for down in -200..1 - w {
                    without = load best[0 - down]
                    rest = load best[0 - down - w]
                    if without < rest + i % 7 { store best[0 - down], rest + i % 7 }
                }
            }
            last = load best[200]
            store worth[b], last
        }
    }";
    check(text, &[&[2, 40]], &[500, 100]);
}

#[test]
fn the_steps_of_a_recurrent_network_become_products() {
    let text = "function recur(batch: i32, steps: i32) {
        global w: f32[160 * 160]
        global x: f32[batch * steps]
        global y: f32[batch]
        private h: f32[160]
        private next: f32[160]
        for parallel b in 0..batch {
            for z in 0..160 { store h[z], 0.0f }
            total = for t in 0..steps with sum = 0.0f {
                input = load x[b * steps + t]
                for j in 0..160 {
                    s = for k in 0..160 with dot = input {
                        weight = load w[j * 160 + k]
                        state = load h[k]
                        yield dot + weight * state
                    }
                    store next[j], s / (1.0f + abs(s) * 200.0f)
                }
                for c in 0..160 {
                    kept = load next[c]
                    store h[c], kept
                }
                first = load h[0]
                yield sum + first
            }
            store y[b], total
        }
    }";
    let case = Case::new(text, &[3, 2]);
    let shapes = case.shapes_that_give(&case.expected().unwrap(), &Target::H100);
    let report: String = shapes.into_iter().flat_map(|program| program.explanation).collect();
    let large = Case::new(text, &[1024, 100]).compile(&Target::H100, &Options::default()).explanation.join("\n");
    assert!([&report, &large].iter().all(|it| it.contains("each step has the whole device")), "{report}\n{large}");
}

#[test]
fn a_tiled_table_throws_what_its_first_row_would() {
    // Row 3 fails at the end of its row, and row 66 at the start of its own, which an earlier launch would reach.
    let text = alignment(|cell| {
        let lookup = "bonus = load found[i == 3 & j == m ? 7 : i == 66 & j == 1 ? 9 : x & 1]";
        let cell = cell.replace("corner = ", &format!("{lookup}\ncorner = ")).replace("? 9 : -3", "? bonus : -3");
        format!("for i in 1..n + 1 {{ for j in 1..m + 1 {{ {cell} }} }}")
    });
    let case = Case::new(&text, &[70, 400]);
    let program = case.compile(&SMALL_GPU, &Options::default());
    assert!(program.explanation.join("\n").contains("filled in tiles"), "{:?}", program.explanation);
    let (Err(Stop::Thrown(thrown)), Err(Stop::Thrown(wanted))) = (case.run(&program, None), case.expected()) else {
        panic!("both should throw");
    };
    assert_eq!((thrown.site, thrown.operands[0]), (wanted.site, 7));
}

#[test]
fn a_group_stops_when_its_first_thread_fails() {
    let text = "function follow(items: i32, n: i32) {
        global next: i32[items * 12]
        global out: i32[items * 12 * 64]
        for parallel b in 0..items {
            last = for t in 0..n with at = 0 {
                to = load next[b * 12 + at]
                store next[b * 12 + at], t
                seen = load next[b * 12 + to % 12 + items * 12 * i32(t == 5)]
                for parallel j in 0..64 {
                    old = load out[(b * 12 + seen % 12) * 64 + j]
                    store out[(b * 12 + seen % 12) * 64 + j], old + t
                }
                yield seen % 12
            }
        }
    }";
    let case = Case::new(text, &[1, 20]);
    let program = case.compile(&SMALL_GPU, &Options::default());
    assert!(program.explanation.join("\n").contains(GROUPS), "{:?}", program.explanation);
    let (Err(Stop::Thrown(thrown)), Err(Stop::Thrown(wanted))) = (case.run(&program, None), case.expected()) else {
        panic!("both should throw");
    };
    assert_eq!((thrown.site, thrown.operands[0]), (wanted.site, wanted.operands[0]));
}
