//! Contractions on tensor cores give the plain loop's sums, whatever the layout and the sizes.

#[allow(dead_code)]
mod common;

use common::{Case, SMALL_GPU};
use updraft_ir::{FloatMode, Target};
use updraft_opt::{Options, Program};

const ROW_MAJOR: [&str; 2] = ["i * p + k", "k * n + j"];
const COLUMN_MAJOR: [&str; 2] = ["k * m + i", "j * p + k"];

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
    program.explanation.iter().any(|line| line.contains("run as: tensor"))
}

/// Asserts that `case` is right on tensor cores, after `gathers` kernels that copy an operand.
fn assert_right(case: &Case, options: &Options, gathers: usize) {
    let program = case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, options);
    assert!(uses_tensor_cores(&program), "{:?}", program.explanation);
    assert_eq!(program.bind(&case.arguments).unwrap().dispatches.len(), gathers + 1, "{:?}", program.explanation);
}

fn small(options: Options) -> Options {
    Options { schedule: Some("tensor subgroups=2x2 block=16x16 stages=3".into()), ..options }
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
    let options = Options { schedule: Some("tensor subgroups=2x2 block=64x64 stages=2".into()), ..fast() };
    assert_right(&product("f16", ROW_MAJOR, [56, 80, 64, 1, 0]), &options, 0);
}

#[test]
fn hopper_multiplies_straight_from_local_memory() {
    let direct = |shape: &str| Options { schedule: Some(format!("tensor {shape} direct=1")), ..fast() };
    assert_right(&product("f16", ROW_MAJOR, [40, 72, 64, 1, 0]), &direct("subgroups=1x4 block=128x16 stages=3"), 0);
    assert_right(&product("f16", COLUMN_MAJOR, [72, 24, 64, 1, 0]), &direct("subgroups=1x8 block=64x16 stages=4"), 0);
    assert_right(&product("i8", ROW_MAJOR, [17, 19, 400, 1, 0]), &direct("subgroups=1x4 block=64x16 stages=3"), 2);
}

#[test]
fn floats_need_fast_math_and_bytes_do_not() {
    let chosen = |element, target, options| {
        uses_tensor_cores(&product(element, ROW_MAJOR, [4096, 4096, 4096, 1, 0]).compile(target, &options))
    };
    assert!(chosen("i8", &Target::H100, Options::default()));
    assert!(!chosen("i8", &Target::CPU, Options::default()));
    for element in ["f16", "bf16"] {
        assert!(chosen(element, &Target::H100, fast()));
        assert!(!chosen(element, &Target::H100, Options { floats: FloatMode::Contract, ..fast() }));
    }
}
