//! Lowered kernels in an interpreter that flushes, against the originals in one that does not.

use crate::lower::tests::awkward_bits;
use crate::{FAILURE_FLAG_BYTES, FAILURE_RECORD_BYTES, Options, emit, lowered};
use fastrand::Rng;
use updraft_ir::interpret::{Array, Grid, Interpreter};
use updraft_ir::{Element, FloatMode, Function, Scalar, Target, parse};

const FLUSHING: Target = Target { denormals: false, ..Target::H100 };

/// A kernel in which each thread stores what `statements` leave in `r`, given its three inputs.
fn kernel(statements: &str) -> Function {
    let text = format!(
        "function f() {{\n global x: f32\n global out: f32\n i = group_id.x\n a = load x[3 * i]\n b = load x[3 * i + 1]
         c = load x[3 * i + 2]\n {statements}\n store out[i], r\n}}"
    );
    parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// The bits of the results, with all NaNs alike. A kernel that is lowered for a `mode` is flushed.
fn run(kernel: &Function, mode: Option<FloatMode>, inputs: &[f32]) -> Vec<u32> {
    let threads = inputs.len() / 3;
    let [x, out] = [inputs, &inputs[..threads]].map(|floats| Array::new(Element::F32, floats.iter().copied()));
    let [record, flag] =
        [FAILURE_RECORD_BYTES, FAILURE_FLAG_BYTES].map(|n| Array::new(Element::I64, vec![0_i64; n / 8]));
    let (buffers, grid) = ([&x, &out, &record, &flag].map(Array::bytes), Grid::new([threads as u32, 1, 1], [1; 3]));
    let outcome = match mode {
        None => Interpreter::new(kernel).launch(&[], &buffers[..2], grid),
        Some(float_mode) => {
            let options = Options { float_mode, ..Options::default() };
            let mut interpreter = Interpreter::new(&lowered(kernel, &FLUSHING, &options).unwrap());
            interpreter.flushes_denormals = true;
            interpreter.launch(&[Scalar::I64(0)], &buffers, grid)
        }
    };
    outcome.unwrap();
    let bits = |x: Scalar| if x.as_float().is_some_and(f64::is_nan) { u32::MAX } else { x.bits() as u32 };
    out.elements().into_iter().map(bits).collect()
}

fn assert_exact(statements: &str, inputs: &[f32]) {
    let kernel = kernel(statements);
    let (actual, expected) = (run(&kernel, Some(FloatMode::Exact), inputs), run(&kernel, None, inputs));
    for ((actual, expected), operands) in actual.into_iter().zip(expected).zip(inputs.chunks(3)) {
        assert!(actual == expected, "{statements}\ngives {actual:#x} for {operands:?}, not {expected:#x}");
    }
}

/// Triples whose sums and products are often near the least normal number, or cancel.
fn inputs(random: &mut Rng, threads: usize) -> Vec<f32> {
    let mut fractions = awkward_bits(23).skip(random.usize(..100));
    let mut number = |random: &mut Rng| {
        let exponent = match random.u8(..10) {
            0 => return [0.0, -0.0, f32::INFINITY, f32::NAN, f32::MIN_POSITIVE, -1.0][random.usize(..6)],
            1 | 2 => random.u32(..2),
            3 | 4 => random.u32(..30),
            5 | 6 => random.u32(45..90),
            7 | 8 => random.u32(100..135),
            _ => random.u32(..255),
        };
        f32::from_bits(u32::from(random.bool()) << 31 | exponent << 23 | fractions.next().unwrap() as u32 & 0x7f_ffff)
    };
    let triple = |_| {
        let [a, b, c] = [(); 3].map(|()| number(random));
        let near = |x: f32, ulps| f32::from_bits((-x).to_bits().wrapping_add_signed(ulps));
        match (random.u8(..4), random.i32(-2..=2)) {
            (0, ulps) => [a, near(a, ulps), c],
            (1, ulps) => [a, b, near(a * b, ulps)],
            _ => [a, b, c],
        }
    };
    (0..threads).flat_map(triple).collect()
}

#[test]
fn the_interpreter_flushes_what_fast_math_leaves_unguarded() {
    assert_eq!(run(&kernel("r = a * b"), Some(FloatMode::Fast), &[1e-20, 1e-20, 0.0, 1e-40, 1e20, 0.0]), [0, 0]);
}

#[test]
fn every_operation_is_exact() {
    let inputs = inputs(&mut Rng::with_seed(1), 3000);
    let operations = "a + b; a - b; a * b; a / b; fma(a, b, c); sqrt(a); min(a, b); max(a, b); -a; abs(a); floor(a); \
        ceil(a); rint(a); f32(a < b); f32(a <= b); f32(a == b); f32(a != b); f32(a < 0.0f); f32(f64(a) * 0.3); \
        f32(f64(a) * f64(b) + f64(c)); a + 1e-30f; a * 3.0f; a * 1e-40f; fma(a, b, 1e-23f); a * b * c";
    operations.split(';').for_each(|operation| assert_exact(&format!("r = {operation}"), &inputs));
}

/// An expression over `names`.
fn expression(random: &mut Rng, names: &[String], depth: u32) -> String {
    if depth == 0 || random.u8(..5) == 0 {
        let constants = ["0.0f", "0.3f", "2.0f", "1e-15f", "1e-30f", "1e-36f", "1e20f"];
        return if random.u8(..6) == 0 { constants[random.usize(..7)] } else { &names[random.usize(..names.len())] }
            .into();
    }
    let [a, b, c] = [(); 3].map(|()| expression(random, names, depth - 1));
    match random.u8(..13) {
        0..=2 => format!("({a} * {b})"),
        3 | 4 => format!("({a} + {b})"),
        5 | 6 => format!("({a} - {b})"),
        7 => format!("({a} / {b})"),
        8 | 9 => format!("fma({a}, {b}, {c})"),
        10 => format!("max({a}, -{b})"),
        11 => format!("sqrt(abs({a}))"),
        _ => format!("({a} < {b} ? {c} : {a})"),
    }
}

#[test]
fn sizes_and_doubts_hold_through_loops_branches_and_barriers() {
    let mut random = Rng::with_seed(2);
    for _ in 0..60 {
        let mut names: Vec<String> = ["a", "b", "c"].map(String::from).into();
        let mut next = |new: &[&str]| {
            names.extend(new.iter().map(|&name| name.to_owned()));
            expression(&mut random, &names, 2)
        };
        let statements = format!(
            "p = {}\n store out[i], p\n barrier
             s, t = for j in 0..3 with u = {}, v = {} {{
                 w = for k in 0..2 with y = u {{ yield y + {} }}
                 z: f32 = if {} < c {{ yield {} }} else {{ yield w }}
                 yield w, v - {}
             }}
             r = s + t * p",
            next(&[]),
            next(&["p"]),
            next(&[]),
            next(&["v"]),
            next(&["w", "u"]),
            next(&[]),
            next(&["z"])
        );
        assert_exact(&statements, &inputs(&mut random, 150));
    }
}

#[test]
fn a_tile_of_products_tests_its_factors_and_not_its_sums() {
    let cells = || (0..4).flat_map(|row| (0..4).map(move |column| (row, column)));
    let list = |item: fn((i32, i32)) -> String| cells().map(item).collect::<Vec<_>>().join(", ");
    let loads: String = (0..8).map(|n| format!("f{n} = load x[8 * k + {n}]\n")).collect();
    let statements = format!(
        "{} = for k in 0..i with {} {{\n{loads} yield {} }}\n r = {}",
        list(|(m, n)| format!("t{m}{n}")),
        list(|(m, n)| format!("s{m}{n} = 0.0f")),
        list(|(m, n)| format!("s{m}{n} + f{m} * f{}", 4 + n)),
        list(|(m, n)| format!("t{m}{n}")).replace(',', " +")
    );
    let code = emit(&kernel(&statements), &FLUSHING, &Options::default()).unwrap().listing();
    assert_eq!(tests_in(&code), 8);
}

/// How many numbers the usual way through a kernel looks at.
fn tests_in(code: &str) -> usize {
    ["setp.le.ftz.f32", "min.NaN.ftz.f32"]
        .map(|it| code.split(".entry").nth(1).unwrap().matches(it).count())
        .iter()
        .sum()
}

#[test]
fn large_terms_and_products_vouch_for_what_they_are_made_of() {
    for (expression, tests) in
        [("a * a + b * b + c * c + 0.01f", 0), ("a * b * c * a", 1), ("a * (0.5f + a * 3.0f)", 0)]
    {
        let code = emit(&kernel(&format!("r = {expression}")), &FLUSHING, &Options::default()).unwrap().listing();
        assert_eq!(tests_in(&code), tests, "{expression}");
    }
}

#[test]
fn margins_hold_through_long_expressions() {
    let (mut random, names) = (Rng::with_seed(3), ["a", "b", "c"].map(String::from));
    for round in 0..200 {
        let [p, q] = [(); 2].map(|()| expression(&mut random, &names, 2 + round % 3));
        let uses =
            ["p + q", "p * q", "f32(1.0f < p) + q", "f32(max(bitcast.i32(abs(p)), bitcast.i32(abs(q))) < 1000000000)"];
        assert_exact(&format!("p = {p}\n q = {q}\n r = {}", uses[round as usize % 4]), &inputs(&mut random, 100));
    }
}
