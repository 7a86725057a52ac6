//! Element-wise loops after a product join its kernel.

use crate::common::{Case, SMALL_GPU};
use updraft_ir::{Effect, SubgroupOp, Target};
use updraft_outline::{Fusibility, Options, concatenate};

fn task(element: &str, sum: &str, loops: &str) -> String {
    format!(
        "function layer(m: i32, n: i32, p: i32) {{
            global a: {element}[m * p]
            global b: {element}[n * p]
            global bias: {sum}[n]
            global scale: {sum}[m]
            global c: {sum}[m * n]
            global out: {sum}[m * n]
            {loops}
        }}"
    )
    .replace("ZERO", &format!("{sum}(0)"))
}

const PRODUCT: &str = "for parallel i in 0..m { for parallel j in 0..n {
    sum = for k in 0..p with s = ZERO { x = load a[i * p + k]\n y = load b[j * p + k]\n yield s + x * y }
    store c[i * n + j], sum
} }\n";
const BIAS: &str = "for parallel r in 0..m { f = load scale[r]\n for parallel q in 0..n {
    v = load c[r * n + q]\n w = load bias[q]\n store c[r * n + q], v * f - w
} }\n";
const FLAT_BIAS: &str = "for parallel e in 0..m * n { u = load c[e]\n t = load bias[e % n]\n store c[e], u - t }\n";
const RELU: &str = "for parallel h in 0..m * n { z = load c[h]\n store out[h], max(z, ZERO) }\n";

#[test]
fn bias_and_relu_make_one_kernel_with_the_product() {
    for (element, sum) in [("f32", "f32"), ("i8", "i32")] {
        for epilogue in [[BIAS, RELU], [FLAT_BIAS, RELU]] {
            let text = task(element, sum, &[PRODUCT, &epilogue.concat()].concat());
            let case = Case::new(&text, &[19, 18, 128]);
            assert_eq!(case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &Options::default()).kernels.len(), 1);
            let large = Case::new(&text, &[2048, 1024, 1024]).compile(&Target::H100, &Options::default());
            let [kernel] = &large.kernels[..] else { panic!("{:#?}", large.explanation) };
            let multiplies = |effect: &Effect| matches!(effect, Effect::Subgroup(SubgroupOp::StartProduct { .. }));
            assert_eq!(kernel.body.any_effect(multiplies), element == "i8");
            assert!(kernel.body.any_effect(|effect| matches!(effect, Effect::Copy { .. })), "its operands are cached");
        }
    }
}

#[test]
fn a_later_task_is_an_epilogue_too() {
    let [product, bias, relu] = [PRODUCT, BIAS, RELU].map(|loops| Case::new(&task("f32", "f32", loops), &[9, 7, 40]));
    assert_eq!(
        [&product, &bias].map(|case| Fusibility::of(&case.task)),
        [Fusibility::Producer, Fusibility::Elementwise]
    );
    let (buffers, mut case) = ([0, 1, 2, 3, 4, 5], Case::new(&task("f32", "f32", ""), &[9, 7, 40]));
    case.task = concatenate(&[&product, &bias, &relu].map(|part| (&part.task, &buffers[..])));
    case.arguments.scalars = case.arguments.scalars.repeat(3);
    assert_eq!(case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &Options::default()).kernels.len(), 1);
}

#[test]
fn a_loop_that_reads_other_points_keeps_its_own_kernel() {
    let mirrored = "for parallel h in 0..m * n { z = load c[m * n - 1 - h]\n store out[h], z }";
    let case = Case::new(&task("f32", "f32", &[PRODUCT, mirrored].concat()), &[9, 7, 40]);
    assert_eq!(case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &Options::default()).kernels.len(), 2);
}

fn kernels(loops: &str) -> usize {
    let case = Case::new(&task("f32", "f32", loops), &[9, 7, 40]);
    case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &Options::default());
    Case::new(&task("f32", "f32", loops), &[2048, 1024, 1024]).compile(&Target::H100, &Options::default()).kernels.len()
}

#[test]
fn the_loop_that_starts_the_sums_joins_their_product() {
    let adding = PRODUCT
        .replace("sum = for k in 0..p with s = ZERO", "old = load c[i * n + j]\n sum = for k in 0..p with s = old");
    for (start, expected) in [(BIAS, 1), (FLAT_BIAS, 1), (&FLAT_BIAS.replace("c[e]", "c[m * n - 1 - e]"), 2)] {
        assert_eq!(kernels(&[start, &adding].concat()), expected, "{start}");
    }
}

#[test]
fn a_product_keeps_its_epilogue_in_a_loop_over_layers() {
    let feed = "for parallel g in 0..m { o = load out[(m - 1 - g) * n]\n store a[g], o }";
    assert_eq!(kernels(&format!("for layer in 0..p / 10 {{ {PRODUCT}{BIAS}{RELU}{feed} }}")), 2);
}

#[test]
fn a_reduction_takes_its_terms_from_the_loop_before_it() {
    let total = "for parallel t in 0..m * n { w = load out[t]\n atomic max bias[0], w }";
    assert_eq!(kernels(&[RELU, total].concat()), kernels(total));
}
