//! Contractions on tensor cores give the plain loop's sums, whatever the layout and the sizes.

use crate::common::{Case, SMALL_GPU};
use updraft_ir::{CodeFormat, Effect, FloatMode, SubgroupOp, Target};
use updraft_outline::{Options, Program};

const ROW_MAJOR: [&str; 2] = ["i * p + k", "k * n + j"];
const COLUMN_MAJOR: [&str; 2] = ["k * m + i", "j * p + k"];

const SMALL_CDNA: Target = Target {
    format: CodeFormat::OpenClC,
    subgroup_size: 64,
    max_group_size: 256,
    local_memory: 160 * 1024,
    async_copies: false,
    matrix_cores: true,
    ..SMALL_GPU
};

/// A batch of products, with a bias, a ReLU and a first row and trip that are left out. Only the left factor is batched.
///
/// The test's 16-bit elements are small numbers, whose products and sums as floats are exact in any order.
fn product(element: &str, [left, right]: [&str; 2], sizes: [i32; 5]) -> Case {
    let (stored, sum, term) = match element {
        "i8" => ("i8", "i32", "x * y"),
        "f16" => ("i16", "f32", "half_to_float(x) * half_to_float(y)"),
        _ => ("i16", "f32", "bitcast.f32(x << 16) * bitcast.f32(y << 16)"),
    };
    let text = format!(
        "function product(m: i32, n: i32, p: i32, batches: i32, first: i32) {{
            global a: {stored}[batches * m * p]
            global b: {stored}[p * n]
            global bias: i32[n]
            global c: {sum}[batches * m * n]
            for parallel t in 0..batches {{
                for parallel i in first..m {{
                    for parallel j in 0..n {{
                        start = load bias[j]
                        sum = for k in first..p with s = {sum}(start) * {scale} {{
                            x = load a[t * m * p + {left}]
                            y = load b[{right}]
                            yield s + {term}
                        }}
                        store c[(t * m + i) * n + j], max(sum, {sum}(0))
                    }}
                }}
            }}
        }}",
        scale = if sum == "i32" { "-300" } else { "-9.094947e-13f" },
    );
    Case::new(&text, &sizes)
}

fn fast() -> Options {
    Options { floats: FloatMode::Fast, ..Options::default() }
}

fn uses_tensor_cores(program: &Program) -> bool {
    program.explanation.iter().any(|line| line.contains("run as:") && line.contains("tensorize"))
}

/// Asserts that `case` is right on tensor cores, after `gathers` kernels that prepare an operand.
fn assert_right(case: &Case, options: &Options, gathers: usize) {
    assert_right_on(&SMALL_GPU, case, options, gathers);
}

fn assert_right_on(target: &Target, case: &Case, options: &Options, gathers: usize) {
    let program = case.assert_gives(&case.expected().unwrap(), target, options);
    let is_mfma = |effect: &Effect| matches!(effect, Effect::Subgroup(SubgroupOp::Mfma(_)));
    assert_eq!(program.kernels.iter().any(|kernel| kernel.body.any_effect(is_mfma)), target.matrix_cores);
    assert!(uses_tensor_cores(&program), "{:?}", program.explanation);
    assert_eq!(program.bind(&case.arguments).unwrap().dispatches.len(), gathers + 1, "{:?}", program.explanation);
}

fn small(options: Options) -> Options {
    Options {
        schedule: Some(
            "coarsen pack=16x16, tile group=2x2 x=3 y=2, tensorize, pipeline stages=3 ahead=2 prefetch=1".into(),
        ),
        ..options
    }
}

#[test]
fn aligned_halves_are_read_where_they_lie() {
    for layout in [ROW_MAJOR, COLUMN_MAJOR] {
        assert_right(&product("f16", layout, [40, 24, 256, 1, 0]), &small(fast()), 0);
    }
}

#[test]
fn bytes_are_gathered_unless_trips_are_adjacent() {
    assert_right(&product("i8", [ROW_MAJOR[0], COLUMN_MAJOR[1]], [17, 19, 128, 2, 0]), &Options::default(), 0);
    assert_right(&product("i8", ROW_MAJOR, [32, 32, 128, 1, 0]), &small(Options::default()), 1);
}

#[test]
fn ragged_sizes_and_odd_strides_are_gathered() {
    assert_right(&product("i8", COLUMN_MAJOR, [35, 17, 133, 2, 3]), &small(Options::default()), 2);
    assert_right(&product("f16", ["i * p + p - 1 - k", "k / 2 * n + j"], [19, 33, 70, 1, 1]), &small(fast()), 2);
}

#[test]
fn the_largest_blocks_are_right() {
    let options = Options {
        schedule: Some("coarsen pack=64x64, tile group=2x2 x=3 y=2, tensorize, pipeline stages=2 prefetch=1".into()),
        ..fast()
    };
    assert_right(&product("f16", ROW_MAJOR, [56, 80, 64, 1, 0]), &options, 0);
}

#[test]
fn hopper_multiplies_straight_from_local_memory() {
    let direct = |block: &str, group: &str, pipeline: &str| {
        let steps =
            format!("coarsen pack={block}, tile group={group} x=3 y=2, tensorize direct=1, pipeline {pipeline}");
        Options { schedule: Some(steps), ..fast() }
    };
    assert_right(&product("f16", ROW_MAJOR, [40, 72, 64, 1, 0]), &direct("128x16", "1x4", "stages=3"), 0);
    assert_right(&product("f16", COLUMN_MAJOR, [72, 24, 64, 1, 0]), &direct("64x16", "1x8", "stages=4 ahead=2"), 0);
    assert_right(&product("i8", ROW_MAJOR, [17, 19, 400, 1, 0]), &direct("64x16", "1x4", "stages=3"), 2);
}

#[test]
fn waves_multiply_on_matrix_cores() {
    let exact = Options::default();
    for layout in [ROW_MAJOR, COLUMN_MAJOR] {
        assert_right_on(&SMALL_CDNA, &product("f16", layout, [40, 24, 192, 1, 0]), &fast(), 0);
    }
    assert_right_on(&SMALL_CDNA, &product("i8", [ROW_MAJOR[0], COLUMN_MAJOR[1]], [17, 19, 128, 2, 0]), &exact, 0);
    assert_right_on(&SMALL_CDNA, &product("i8", COLUMN_MAJOR, [35, 17, 133, 2, 3]), &small(exact), 2);
    let wide = Options {
        schedule: Some("coarsen pack=64x32, tile group=2x2 x=3 y=2, tensorize, pipeline stages=2 prefetch=1".into()),
        ..fast()
    };
    assert_right_on(&SMALL_CDNA, &product("f16", ROW_MAJOR, [56, 88, 64, 1, 0]), &wide, 0);
}

#[test]
fn waves_keep_the_signs_of_bytes_and_the_bits_of_bf16() {
    let bytes = ("i8", "i32", "0", "(index * 89) ^ (index >>> 3)", "x * y");
    let small_whole = "bitcast.i32(f32(((index * 89 >>> 3) & 15) - 8)) >> 16";
    let bf16 = ("i16", "f32", "0.0f", small_whole, "bitcast.f32(x << 16) * bitcast.f32(y << 16)");
    for (stored, sum, zero, element, term) in [bytes, bf16] {
        let text = format!(
            "function square(n: i32, p: i32) {{
                global a: {stored}[n * p]
                global c: {sum}[n * n]
                for parallel index in 0..n * p {{
                    store a[index], {element}
                }}
                for parallel i in 0..n {{
                    for parallel j in 0..n {{
                        sum = for k in 0..p with s = {zero} {{
                            x = load a[i * p + k]
                            y = load a[k * n + j]
                            yield s + {term}
                        }}
                        store c[i * n + j], sum
                    }}
                }}
            }}"
        );
        assert_right_on(&SMALL_CDNA, &Case::new(&text, &[24, 128]), &fast(), if stored == "i8" { 2 } else { 1 });
    }
}

#[test]
fn waves_decline_a_nest_that_may_throw() {
    let text = "function look_up(n: i32) {
        global a: i8[n * n]
        global table: i32[n]
        global c: i32[n * n]
        for parallel i in 0..n {
            for parallel j in 0..n {
                sum = for k in 0..n with s = 0 {
                    x = load a[i * n + k]
                    y = load a[j * n + k]
                    yield s + x * y
                }
                entry = load table[sum]
                store c[i * n + j], entry
            }
        }
    }";
    let chosen = |target| uses_tensor_cores(&Case::new(text, &[128]).compile(target, &Options::default()));
    assert!(chosen(&SMALL_GPU) && !chosen(&SMALL_CDNA));
}

#[test]
fn floats_need_fast_math_and_bytes_do_not() {
    let chosen = |element, target, options| {
        uses_tensor_cores(&product(element, ROW_MAJOR, [4096, 4096, 4096, 1, 0]).compile(target, &options))
    };
    assert!(chosen("i8", &Target::H100, Options::default()));
    assert!(!chosen("i8", &Target::CPU, Options::default()));
    assert!(chosen("i8", &SMALL_CDNA, Options::default()));
    assert!(!chosen("i8", &Target { matrix_cores: false, ..SMALL_CDNA }, Options::default()));
    for element in ["f16", "bf16"] {
        assert!(chosen(element, &SMALL_CDNA, fast()));
        assert!(!chosen(element, &SMALL_CDNA, Options::default()));
        assert!(chosen(element, &Target::H100, fast()));
        assert!(!chosen(element, &Target::H100, Options { floats: FloatMode::Contract, ..fast() }));
    }
}
