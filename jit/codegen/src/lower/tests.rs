//! The lowering, judged by the IR's evaluator and interpreter.

use super::arithmetic::Lowering;
use super::{Body, Step, lower};
use crate::{Options, decode_failure, emit};
use cranelift_entity::EntityRef;
use std::cell::Cell;
use updraft_ir::interpret::{Array, Grid, Interpreter};
use updraft_ir::{
    BinaryOp, CodeFormat, Element, FloatMode, Node, Scalar, Stmt, Target, Type, UnaryOp, Value, Values, parse,
};

const INEXACT: Target = Target { exact_division: false, ..Target::CPU };

/// Asserts that the lowered form of an operation on two parameters agrees with Java for all `inputs`, on a device
/// whose float division and square root are off by up to three ulps.
fn assert_exact(ty: Type, build: impl Fn(&mut Values, [Value; 2]) -> Node, inputs: impl Iterator<Item = [u64; 2]>) {
    let lowering = Lowering::new(&INEXACT, &Options::default());
    let params = [0, 1].map(|position| lowering.native(Node::Param(position, ty)).value);
    let node = build(&mut lowering.values.borrow_mut(), params);
    let result = lowering.lower(node).value;
    let (values, mut random) = (lowering.values.borrow(), fastrand::Rng::with_seed(1));
    for input in inputs {
        let mut known: Vec<Scalar> = input.map(|bits| Scalar::from_bits(ty, bits)).into();
        for step in (2..values.count()).map(|number| values[Value::new(number)]) {
            // The builtins, which only hide zeros, are those of a grid of one group.
            let builtin = Scalar::I32(matches!(step, Node::Builtin(updraft_ir::Builtin::GroupCount(_))).into());
            known.push(match (step, step.apply(|operand| known[operand.index()]).unwrap_or(builtin)) {
                (Node::Binary(BinaryOp::Div, ..) | Node::Unary(UnaryOp::Sqrt, _), Scalar::F32(x)) if x.is_normal() => {
                    Scalar::F32(f32::from_bits(x.to_bits().wrapping_add_signed(random.i32(-3..=3))))
                }
                (_, exact) => exact,
            });
        }
        let (actual, expected) = (known[result.index()], node.apply(|operand| known[operand.index()]).unwrap());
        let both_nan = [actual, expected].iter().all(|x| x.as_float().is_some_and(f64::is_nan));
        assert!(actual == expected || both_nan, "{node:?} of {:?} gives {actual}, not {expected}", &known[..2]);
    }
}

/// Random bits, often with long runs of zeros or ones at either end.
pub fn awkward_bits(width: u32) -> impl Iterator<Item = u64> {
    let mut random = fastrand::Rng::with_seed(width.into());
    std::iter::repeat_with(move || {
        let bits = match random.u8(..3) {
            0 => random.u64(..),
            1 => random.u64(..) >> (64 - random.u32(1..=width)),
            _ => random.u64(..) << random.u32(..width),
        };
        (if random.bool() { bits } else { !bits }) ^ (u64::from(random.bool()) << (width - 1))
    })
}

fn pairs(width: u32, count: usize) -> impl Iterator<Item = [u64; 2]> {
    awkward_bits(width).zip(awkward_bits(width).skip(1)).map(Into::into).take(count)
}

#[test]
fn division_by_any_constant_is_exact() {
    for ty in [Type::I32, Type::I64] {
        let top = 1 << (ty.bits() - 1);
        for divisor in
            (-9..=20).map(|n| n as u64).chain([top, top - 1, top + 1]).chain(awkward_bits(ty.bits()).take(60))
        {
            let edges = [0, u64::MAX, top, top - 1];
            let multiples = edges.map(|edge| (edge & (top | (top - 1))) / divisor.max(1) * divisor);
            let near = multiples.into_iter().flat_map(|n| [n, n.wrapping_sub(1), n.wrapping_neg()]);
            for op in [BinaryOp::Div, BinaryOp::Rem, BinaryOp::UDiv, BinaryOp::URem] {
                let inputs =
                    edges.into_iter().chain(near.clone()).chain(awkward_bits(ty.bits()).take(60)).map(|n| [n, 0]);
                assert_exact(
                    ty,
                    |values, [a, _]| Node::Binary(op, a, values.constant(Scalar::from_bits(ty, divisor))),
                    inputs,
                );
            }
        }
    }
}

#[test]
fn inexact_division_and_roots_are_corrected() {
    assert_exact(Type::F32, |_, [a, b]| Node::Binary(BinaryOp::Div, a, b), pairs(32, 20_000));
    assert_exact(Type::F32, |_, [a, _]| Node::Unary(UnaryOp::Sqrt, a), pairs(32, 20_000));
}

#[test]
fn half_conversions_are_exact() {
    assert_exact(Type::I32, |_, [a, _]| Node::Unary(UnaryOp::HalfToFloat, a), (0..1 << 17).step_by(3).map(|n| [n, 0]));
    let near_ties = (100 << 11..145 << 11).step_by(7).flat_map(|n: u64| [n << 12, (n << 12) + 1, (n << 12) - 1]);
    let inputs = near_ties.chain(awkward_bits(32).take(5_000)).map(|n| [n, 0]);
    assert_exact(Type::F32, |_, [a, _]| Node::Unary(UnaryOp::FloatToHalf, a), inputs);
}

/// The kernel's statements and its square roots and float sums, in order: `r` is a root, `+` a sum, `.` an operation.
fn outline(statements: &str) -> String {
    fn write(values: &Values, body: &Body, text: &mut String) {
        for step in &body.steps {
            match step {
                Step::Let(value) => text.push_str(match values[*value] {
                    Node::Unary(UnaryOp::Sqrt, _) => "r",
                    Node::Binary(BinaryOp::Add, a, _) if values.ty(a).is_float() => "+",
                    _ => "",
                }),
                Step::Stmt(Stmt::Op(_), _) => text.push('.'),
                Step::Stmt(stmt, bodies) => bodies.iter().for_each(|inner| {
                    text.push(if matches!(stmt, Stmt::For(_)) { '[' } else { '{' });
                    write(values, inner, text);
                    text.push(if matches!(stmt, Stmt::For(_)) { ']' } else { '}' });
                }),
            }
        }
    }
    let source = parse(&format!("function f(n: i32, a: f32) {{\n global x: f32\n local t: f32[4]\n{statements}\n}}"));
    let target = Target { format: CodeFormat::OpenClC, ..Target::CPU };
    let kernel = lower(&source.unwrap(), &target, &Options::default()).unwrap();
    let mut text = String::new();
    write(&kernel.function.values, &kernel.body(), &mut text);
    text
}

#[test]
fn a_sum_of_loads_does_not_sink_past_a_barrier() {
    let kernel = |between| format!("p = load t[0]\n q = load t[1]\n {between}\n if n < 7 {{ store x[0], p + q }}");
    assert_eq!(outline(&kernel("barrier")), "..+.{.}{}");
    assert_eq!(outline(&kernel("store t[2], a")), "...{+.}{}");
}

#[test]
fn invariant_values_leave_loops_unless_they_are_used_on_the_way_out() {
    assert_eq!(outline("for i in 0..n { for j in 0..n { store x[j], sqrt(f32(i)) } }"), "[r[.]]");
    assert_eq!(outline("for i in 0..n { if i < 7 { store x[i], sqrt(a) } }"), "r[{.}{}]");
    let leaving = "r: f32 = block b { for i in 0..n { if i == 7 { exit b sqrt(a) } }\n yield a }\n store x[0], r";
    assert_eq!(outline(leaving), "{[{r}{}]}.");
}

#[test]
fn rare_paths_stay_in_their_branches() {
    let rare = |name, n| format!("{name}: f32 = if n < {n} {{ yield sqrt(a) }} else {{ yield a }}\n");
    assert_eq!(outline(&format!("{}{}store x[0], p * q", rare("p", 1), rare("q", 2))), "{r}{}{r}{}.");
    assert_eq!(outline(&format!("{}store x[0], p * sqrt(a)", rare("p", 1))), "r{}{}.");
}

#[test]
fn a_sum_follows_its_terms_but_does_not_separate_global_loads() {
    let sum = |from| {
        format!("p = load {from}[0]\n q = load {from}[1]\n r = load {from}[2]\n barrier\n store x[3], p + q + r")
    };
    assert_eq!(outline(&sum("t")), "..+.+..");
    assert_eq!(outline(&sum("x")), "...++..");
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let mut kernel = parse("function f(a: f32) {\n global x: f32\n store x[0], a }").unwrap();
    let Stmt::Op(store) = &mut kernel.body.stmts[0] else { panic!("the store is gone") };
    store.args[1] = (0..20_000).fold(store.args[1], |x, _| kernel.values.mul(x, x));
    assert_eq!(emit(&kernel, &Target::H100, &Options::default()).unwrap().listing().matches("mul.rn").count(), 20_000);
}

/// The interpreter stops at a divergent barrier, a race or a wild access.
#[test]
fn a_group_keeps_together_whichever_thread_fails_and_wherever() {
    let source = parse(
        "function f(culprit: i32, place: i32) {
            global x: i32
            t = local_id.x
            block all {
                check t != culprit | place != 0, t
                rounds = load x[t == culprit & place == 0 ? -1 : 0]
                for i in 0..rounds {
                    block trip {
                        check t != culprit | place != 1 | i != 1, t
                        again = load x[0]
                        if again == i + 1 { exit trip }
                        barrier
                        if t < 2 { exit trip }
                        check t != culprit | place != 2, t
                    }
                }
                loop down with k = rounds {
                    barrier
                    if t == 0 { store x[1], k }
                    check t != culprit | place != 3 | k != 2, t
                    if k == 0 { exit all }
                    exit down k - 1
                }
            }
            check t != culprit | place != 4, t
        }",
    );
    let mut function = source.unwrap();
    super::checks::lower(&mut function, &Target::CPU, &Options::default());
    updraft_ir::verify(&function).unwrap();
    for (culprit, place) in (2..4).flat_map(|culprit| (0..6).map(move |place| (culprit, place))) {
        let (x, flag) = (Array::new(Element::I32, [3, 9]), Array::new(Element::I64, [0_i64; 3]));
        let record = Array::new(Element::I64, [0_i64; crate::FAILURE_RECORD_BYTES / 8]);
        let (params, buffers) =
            ([culprit.into(), place.into(), Scalar::I64(0)], [x.bytes(), record.bytes(), flag.bytes()]);
        Interpreter::new(&function).launch(&params, &buffers, Grid::new([1; 3], [4, 1, 1])).unwrap();
        let failure = decode_failure(&record.bytes().iter().map(Cell::get).collect::<Vec<_>>().try_into().unwrap());
        let reported = failure.map(|failure| (failure.site.index() as i32, failure.operands[0] as i32));
        assert_eq!(reported, (place < 5).then_some((place, culprit)));
        assert_eq!(x.elements()[1], Scalar::I32([9, 9, 9, 2, 0, 0][place as usize]));
    }
}

#[test]
fn an_extreme_is_only_updated_by_a_term_that_may_win() {
    let text = "function f(a: f32) {\n global x: f32\n global y: f32\n atomic max x[0], a\n atomic min y[0], a }";
    let mut function = parse(text).unwrap();
    super::atomics::lower(&mut function, &Target::CPU);
    assert!(matches!(&function.body.stmts[..], [Stmt::Op(_), Stmt::Op(_), Stmt::If(_)]), "{function}");
    let nan = f32::NAN;
    for [old, term, most, least] in [
        [1.0, 2.0, 2.0, 1.0],
        [-0.0, 0.0, 0.0, -0.0],
        [0.0, -0.0, 0.0, -0.0],
        [1.0, nan, nan, nan],
        [nan, 1.0, nan, nan],
    ] {
        let arrays = [(); 2].map(|()| Array::new(Element::F32, [old]));
        let buffers = arrays.each_ref().map(Array::bytes);
        Interpreter::new(&function).launch(&[Scalar::F32(term)], &buffers, Grid::new([1; 3], [1; 3])).unwrap();
        let shown = arrays.each_ref().map(|array| format!("{:?}", array.elements()[0].as_float()));
        assert_eq!(shown, [most, least].map(|it| format!("{:?}", Some(f64::from(it)))));
    }
}

fn refusal(statements: &str, target: &Target, float_mode: FloatMode) -> Option<String> {
    let text = format!("function f(a: f32) {{\n global x: f32\n{statements}\n}}\nhere \"A\" \"f\" \"A.java\" 3");
    emit(&parse(&text).unwrap(), target, &Options { float_mode, ..Options::default() }).err().map(|e| e.to_string())
}

#[test]
fn only_what_a_device_cannot_do_is_refused() {
    let no_fp64 = Target { fp64: false, ..INEXACT };
    assert_eq!(refusal("store x[0], f32(sqrt(f64(a))) / a @here", &no_fp64, FloatMode::Exact), None);
    let message = refusal("store x[0], f32(f64(a) * 0.1) @here", &no_fp64, FloatMode::Exact).unwrap();
    assert!(message.contains("double, which this device does not have.\n    at A.f(A.java:3)\nUse float"), "{message}");

    let message = refusal("local t: f32[100000]\n store t[0], a @here", &Target::CPU, FloatMode::Exact).unwrap();
    assert!(message.contains("take 400000 bytes, and this device has 262144"), "{message}");
}

#[test]
fn formats_are_fitted_to_their_operands() {
    let kernel = parse("function f(n: i64, a: f32) {\n print \"%5d %s %.1lf %% %s\\\" %\" n, a, a }").unwrap();
    let code = emit(&kernel, &Target { format: CodeFormat::OpenClC, ..Target::CPU }, &Options::default()).unwrap();
    assert!(code.listing().contains(r#"printf("%5ld %f %.1f %% %%s\042 %%", (long)"#), "{}", code.listing());
}
