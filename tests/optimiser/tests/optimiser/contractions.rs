//! Products that are cached, split off or run in chunks give the plain loop's bits, at any size.

use crate::common::{Case, SMALL_GPU};
use updraft_ir::interpret::Array;
use updraft_ir::{Effect, FloatMode, Stmt, SubgroupOp, Target};
use updraft_outline::{Options, Program};

const LEFT: [&str; 3] = ["i * p + k", "k * m + i", "i * p + p - 1 - k"];
const RIGHT: [&str; 3] = ["k * n + j", "j * p + k", "k / 2 * n + j"];

/// A product whose sums start from an element, and skip the `first` rows and iterations.
fn product(ty: &str, [left, right]: [&str; 2], next: &str, sizes: [i32; 4]) -> Case {
    let text = format!(
        "function product(m: i32, n: i32, p: i32, first: i32) {{
            global a: {ty}[m * p]
            global b: {ty}[p * n]
            global c: {ty}[m * n]
            for parallel i in first..m {{
                for parallel j in 0..n {{
                    start = load c[i * n + j]
                    sum = for k in first..p with s = start {{
                        x = load a[{left}]
                        y = load b[{right}]
                        yield {next}
                    }}
                    store c[i * n + j], sum
                }}
            }}
        }}"
    );
    Case::new(&text, &sizes)
}

fn forced(steps: &str) -> Options {
    Options { schedule: Some(steps.into()), ..Options::default() }
}

fn multiplies(program: &Program) -> bool {
    let is_matrix = |effect: &Effect| matches!(effect, Effect::Subgroup(SubgroupOp::DoubleMma | SubgroupOp::Mma(_)));
    program.kernels.iter().any(|kernel| kernel.body.any_effect(is_matrix))
}

#[test]
fn fused_products_of_doubles_keep_their_bits_on_tensor_cores() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let layout = [LEFT, RIGHT].map(|indices| indices[random.usize(..3)]);
        let next = ["fma(x, y, s)", "fma(y * f64(n), -x, s)", "fma(x / f64(k + i + 3), y * y, s)"][random.usize(..3)];
        let [m, n, p] = [(); 3].map(|()| if seed % 3 == 0 { 8 * random.i32(3..6) } else { random.i32(19..45) });
        let case = product("f64", layout, next, [m, n, p, seed as i32 % 3]);
        let tiles = ["repeat=2x2, tile group=4x8 x=2 y=1", "repeat=1x4, tile group=4x16 x=2 y=1"][random.usize(..2)];
        let pipelined = "depth=16 async=1 tensor=1, bind, pipeline stages=3 ahead=2";
        let cache =
            ["depth=8 tensor=1, bind", pipelined, &format!("{pipelined} prefetch=1")][seed as usize / 2].to_owned();
        let options = forced(&format!("coarsen pack=2 {tiles}, cache {cache}"));
        assert!(multiplies(&case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &options)));
    }
}

#[test]
fn woven_blocks_and_short_runs_of_copies_keep_the_bits() {
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let layout = [LEFT, RIGHT].map(|indices| indices[random.usize(..3)]);
        let [m, n, p] = [(); 3].map(|()| if seed % 4 == 0 { 32 } else { random.i32(19..45) });
        let case = product("f32", layout, "s + x * y", [m, n, p, seed as i32 % 2]);
        let (weave, run, copy) = (2 << random.u32(1..3), 1 << random.u32(..4), ["", " async=1"][random.usize(..2)]);
        let cache = format!("cache depth=8{copy} weave={weave} run={run}");
        let options = forced(&format!("coarsen pack=4x2, tile group=8x8 x=2 y=1, {cache}, bind, pipeline stages=2"));
        case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &options);
    }
}

#[test]
fn doubles_need_fma_for_tensor_cores_and_floats_need_fast_math() {
    let chosen = |ty, next, floats| {
        let case = product(ty, [LEFT[0], RIGHT[0]], next, [1600, 1800, 2200, 0]);
        multiplies(&case.compile(&Target::H100, &Options { floats, ..Options::default() }))
    };
    assert!(chosen("f64", "fma(x, y, s)", FloatMode::Exact) && chosen("f64", "s + x * y", FloatMode::Contract));
    assert!(!chosen("f64", "s + x * y", FloatMode::Exact) && !chosen("f32", "fma(x, y, s)", FloatMode::Contract));
    assert!(chosen("f32", "s + x * y", FloatMode::Fast));
}

#[test]
fn floats_keep_their_precision_and_their_infinities_on_tensor_cores() {
    let numbers = |array: &Array| -> Vec<f64> { array.elements().iter().filter_map(|it| it.as_float()).collect() };
    let next = "s + (i == 3 ? x * 1e30f * 1e30f : x) * (j == 5 ? 1.0f : y)";
    for layout in [[LEFT[0], RIGHT[0]], [LEFT[1], RIGHT[1]]] {
        let case = product("f32", layout, next, [19, 21, 70, 0]);
        let program = case.compile(&SMALL_GPU, &Options { floats: FloatMode::Fast, ..Options::default() });
        assert!(multiplies(&program), "{:#?}", program.explanation);
        let [got, wanted] = [case.run(&program, None), case.expected()].map(|arrays| numbers(&arrays.unwrap()[2]));
        let is_close = |(got, wanted): (&f64, &f64)| got == wanted || (got - wanted).abs() < 2e-6 * wanted;
        assert!(got.iter().zip(&wanted).all(is_close), "{got:?}\n{wanted:?}");
    }
}

#[test]
fn an_operand_is_decoded_once_on_its_way_to_the_cache() {
    let case = product("f64", [LEFT[0], RIGHT[0]], "s + sqrt(x * f64(n)) * y", [9, 11, 37, 1]);
    let options = forced("coarsen pack=2x4, tile group=4x2, cache depth=4, bind");
    let program = case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &options);
    let kernel = format!("{:#}", program.kernels[0]);
    assert!(kernel.lines().filter(|line| line.contains("sqrt")).all(|line| line.contains("store")), "{kernel}");
}

/// The two best products of each query in each segment, with the best so far in an array.
fn search(sizes: [i32; 4]) -> Case {
    let text = "function search(queries: i32, segments: i32, each: i32, dim: i32) {
        global q: f32[queries * dim]
        global v: f32[segments * each * dim]
        global out: f32[queries * segments]
        private best: f32[2]
        for parallel i in 0..queries {
            for parallel s in 0..segments {
                store best[0], 0.0f
                store best[1], 0.0f
                for c in 0..each {
                    score = for d in 0..dim with sum = 0.0f {
                        x = load q[i * dim + d]
                        y = load v[(s * each + c) * dim + d]
                        yield sum + x * y
                    }
                    old = load best[c & 1]
                    if old < score {
                        store best[c & 1], score
                    }
                }
                even = load best[0]
                odd = load best[1]
                store out[i * segments + s], even - odd
            }
        }
    }";
    Case::new(text, &sizes)
}

#[test]
fn a_search_among_many_candidates_is_a_product_in_chunks() {
    for segments in [1024, 1000] {
        let case = search([256, segments, 1024, 128]);
        let program = case.compile(&Target::H100, &Options::default());
        let products = program.explanation.iter().filter(|line| line.contains("run as:") && line.contains("cache"));
        assert_eq!(products.count(), if segments == 1024 { 1 } else { 2 }, "{:#?}", program.explanation);
        assert!(program.bind(&case.arguments).unwrap().scratch.iter().all(|&bytes| bytes <= 1 << 28));
    }
}

#[test]
fn chunks_of_a_search_give_its_results() {
    for sizes in [[16, 35, 17, 17], [16, 32, 18, 17]] {
        let (case, tight) = (search(sizes), Target { scratch: 5000, compute_units: 16, ..SMALL_GPU });
        let program = case.assert_gives(&case.expected().unwrap(), &tight, &Options::default());
        assert!(program.explanation.iter().any(|line| line.contains("at a time")), "{:#?}", program.explanation);
    }
}

#[test]
fn padded_convolutions_are_right_for_any_window_and_size() {
    for seed in 0..10 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (taps, stride, pad) = (random.i32(2..=3), random.i32(1..=2), random.i32(0..=2));
        let text = format!(
            "function layer(filters: i32, n: i32, channels: i32) {{
                global image: f32[channels * 3 * n]
                global weights: f32[filters * channels * {taps} * {taps}]
                global out: f32[filters * 3 * n]
                for parallel f in 0..filters {{ for parallel y in 0..3 {{ for parallel x in 0..n {{
                    total = for c in 0..channels with r = -0.0f {{
                        window = for dy in 0..{taps} with s = r {{
                            line = for dx in 0..{taps} with t = s {{
                                row = y + dy - {pad}
                                column = x * {stride} + dx - {pad}
                                u: f32 = if (0 <= row) & (row < 3) & (0 <= column) & (column < n) {{
                                    v = load image[(c * 3 + row) * n + column]
                                    w = load weights[((f * channels + c) * {taps} + dy) * {taps} + dx]
                                    yield t + v * w
                                }} else {{
                                    yield t
                                }}
                                yield u
                            }}
                            yield line
                        }}
                        yield window
                    }}
                    store out[(f * 3 + y) * n + x], total
                }} }} }}
            }}"
        );
        let case = Case::new(&text, &[random.i32(8..11), 4 * random.i32(2..4) + seed as i32 % 2, 33]);
        let options =
            forced(&format!("predicate, transpose, coarsen pack={}x2, tile group=2x2x2 x=3 y=1", 3 + seed % 3));
        case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &options);
    }
}

#[test]
fn bytes_under_tests_share_a_wide_load() {
    let case = Case::new(include_str!("nests/padded_message.ir"), &[9, 48]);
    let program = case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &Options::default());
    assert!(
        program.kernels[0].body.any(&mut |stmt| matches!(stmt, updraft_ir::Stmt::Op(op) if op.results.len() == 16))
    );
}

/// Two layers for each sample, whose results lie in arrays of its own, and then the best of the last.
fn network(sizes: [i32; 2], [hidden, classes]: [i32; 2]) -> Case {
    let text = format!(
        "function network(samples: i32, inputs: i32) {{
            global x: f32[samples * inputs]
            global first: f32[{hidden} * inputs]
            global second: f32[{classes} * {hidden}]
            global out: f32[samples]
            private hidden: f32[{hidden}] temporary
            private scores: f32[{classes}] temporary
            for parallel i in 0..samples {{
                for h in 0..{hidden} {{
                    sum = for k in 0..inputs with s = 0.0f {{
                        a = load x[i * inputs + k]
                        b = load first[h * inputs + k]
                        yield s + a * b
                    }}
                    store hidden[h], sqrt(sum)
                }}
                for c in 0..{classes} {{
                    score = for l in 0..{hidden} with t = 0.0f {{
                        u = load hidden[l]
                        v = load second[c * {hidden} + l]
                        yield t + u * v
                    }}
                    store scores[c], score
                }}
                best = for e in 1..{classes} with place = 0 {{
                    new = load scores[e]
                    old = load scores[min(max(place, 0), {classes} - 1)]
                    yield old < new ? e : place
                }}
                top = load scores[min(max(best, 0), {classes} - 1)]
                store out[i], top
            }}
        }}"
    );
    Case::new(&text, &sizes)
}

#[test]
fn the_layers_of_each_sample_are_products_over_all_samples() {
    let program = network([1 << 20, 64], [256, 32]).compile(&Target::H100, &Options::default());
    let products = program.explanation.iter().filter(|line| line.contains("run as:") && line.contains("cache"));
    assert_eq!(products.count(), 2, "{:#?}", program.explanation);
    let (case, tight) = (network([37, 33], [130, 3]), Target { scratch: 2500, ..SMALL_GPU });
    let program = case.assert_gives(&case.expected().unwrap(), &tight, &Options::default());
    assert!(program.explanation.iter().any(|line| line.contains("at a time")), "{:#?}", program.explanation);
}

#[test]
fn few_long_sums_fetch_long_strips_well_ahead() {
    let case = |sizes| product("f32", [LEFT[1], RIGHT[0]], "s + x * y", sizes);
    let steps = "tile group=8x8, occupancy groups=8, cache depth=64 async=1, bind, pipeline stages=4 ahead=3";
    let program = case([64, 64, 100_000, 0]).compile(&Target::H100, &Options::default());
    assert!(program.explanation.iter().any(|line| line.contains(steps)), "{:#?}", program.explanation);
    let small = case([9, 10, 333, 1]);
    small.assert_gives(&small.expected().unwrap(), &SMALL_GPU, &forced(steps));
}

/// A layer over the steps of sequences, from the `first` step on. The results lie by steps, and not by sequences.
fn sequences(sizes: [i32; 5]) -> Case {
    let text = "function layer(count: i32, steps: i32, outputs: i32, inputs: i32, first: i32) {
        global x: f32[count * steps * inputs]
        global w: f32[outputs * inputs]
        global y: f32[steps * count * outputs]
        for parallel b in 0..count {
            for parallel t in first..steps {
                for parallel o in 0..outputs {
                    sum = for k in 0..inputs with s = 0.0f {
                        u = load x[(b * steps + t) * inputs + k]
                        v = load w[o * inputs + k]
                        yield s + u * v
                    }
                    store y[(t * count + b) * outputs + o], sum
                }
            }
        }
    }";
    Case::new(text, &sizes)
}

#[test]
fn the_rows_of_a_product_run_on_from_one_sequence_to_the_next() {
    let has = |program: &Program, text: &str| program.explanation.iter().any(|line| line.contains(text));
    let program = sequences([2048, 10, 512, 256, 0]).compile(&Target::H100, &Options::default());
    assert!(has(&program, "20480 x 512 iterations run as: coarsen pack=4x4 repeat=2x2"), "{:#?}", program.explanation);
    let case = sequences([19, 7, 21, 33, 2]);
    let program = case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &Options::default());
    assert!(has(&program, "95 x 21 iterations"), "{:#?}", program.explanation);
}

#[test]
fn tiles_beyond_a_diagonal_that_the_host_moves_do_nothing() {
    let text = "function bands(n: i32, p: i32) {
        global a: f32[2 * n * p]
        global c: f32[n * 2 * n]
        for band in 0..2 {
            for parallel i in 0..n {
                for parallel j in 0..band * n + i + 1 {
                    sum = for k in 0..p with s = 0.0f {
                        x = load a[(band * n + i) * p + k]
                        y = load a[j * p + k]
                        yield s + x * y
                    }
                    store c[i * 2 * n + j], sum
                }
            }
            for parallel m in 0..n {
                z = load c[m * 2 * n]
                store a[m], z
            }
        }
    }";
    let kernels = Case::new(text, &[2048, 64]).compile(&Target::H100, &Options::default()).kernels;
    let product = kernels.iter().find(|kernel| kernel.body.any_effect(|effect| *effect == Effect::Barrier)).unwrap();
    assert!(matches!(product.body.stmts[..], [Stmt::If(_)]), "{product}");
}

#[test]
fn each_pass_over_a_pair_of_rows_gets_tiles_of_its_own() {
    let text = "function pairs(n: i32, k: i32) {\n global a: f32[n * k]\n global c: f32[n * n]
        for parallel i in 0..n { for parallel j in 0..n {
            slope = for p in 0..k with s = 0.0f { u = load a[i * k + p]\n v = load a[j * k + p]\n yield s + u * v }
            misfit: f32 = if i != j {
                r = for q in 1..k with t = 0.0f { x = load a[i * k + q]\n y = load a[j * k + q]\n yield t * 0.5f + x - slope * y }
                yield r } else { yield -1.0f }
            store c[i * n + j], misfit } } }";
    let report = Case::new(text, &[70, 37]).assert_all_shapes(&crate::common::SMALL_GPU).explanation.join("\n");
    assert_eq!(report.lines().filter(|line| line.contains("run as") && line.contains("cache")).count(), 2, "{report}");
}

/// A window of `tall` rows of three records, each of `fields`, at every place of an image. The last record is cut short.
fn window(fields: i32, sizes: [i32; 3]) -> Case {
    let text = format!(
        "function window(rows: i32, columns: i32, tall: i32) {{
            global image: f32[(rows + tall - 1) * (columns + 2) * {fields} - 1]
            global weights: f32[tall * 3 * {fields}]
            global out: f32[rows * columns]
            for parallel y in 0..rows {{
                for parallel x in 0..columns {{
                    sum = for r in 0..tall with s = 0.0f {{
                        row = for k in 1..3 * {fields} - 1 with t = s {{
                            u = load image[((y + r) * (columns + 2) + x) * {fields} + k]
                            w = load weights[r * 3 * {fields} + k]
                            yield t + u * w
                        }}
                        yield row
                    }}
                    store out[y * columns + x], sum
                }}
            }}
        }}"
    );
    Case::new(&text, &sizes)
}

#[test]
fn a_window_over_records_reads_them_from_planes() {
    let program = window(36, [1400, 233, 15]).compile(&Target::H100, &Options::default());
    assert!(program.explanation.iter().any(|line| line.contains("run as: deinterleave")), "{:#?}", program.explanation);
    for fields in [3, 8, 13] {
        let case = window(fields, [5, 11, 37]);
        let options = forced("deinterleave, coarsen pack=1x2, tile group=4x2 x=2 y=1, bind");
        case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &options);
    }
}
