//! Random mixes of sums, extremes, choices, stores and exits in one loop give what they give in order.

use crate::common::{Case, SMALL_GPU};
use fastrand::Rng;
use updraft_filetests::random::seeds;
use updraft_ir::Target;
use updraft_outline::Options;

const TESTS: [&str; 8] = ["v < 5", "v == 3", "v == 99", "p < v", "p <= v & i != 9", "v < q", "f < w", "w <= f"];
const INTS: [&str; 6] = ["v", "i", "v * i", "7", "p", "q"];

fn pick(random: &mut Rng, choices: &[&str]) -> String {
    choices[random.usize(..choices.len())].into()
}

/// The next value of the carried integer `own`.
fn next_int(random: &mut Rng, own: &str) -> String {
    let term = pick(random, &INTS);
    let update = pick(random, &["OWN + TERM", "OWN - TERM", "max(OWN, TERM)", "OWN ^ TERM", "TERM", "TERM", "OWN"]);
    let update = update.replace("OWN", own).replace("TERM", &term);
    if random.bool() { update } else { format!("c ? {update} : {own}") }
}

/// A loop over `i` that carries `p`, `q` and `f`, and stores their last values in the row `r`.
fn counted_loop(random: &mut Rng) -> String {
    let effects = [
        "",
        "",
        "",
        "store b[r * n + i], v",
        "store b[r * n + i], p",
        "if c { store b[r * n], i }",
        "if v == 2 { store b[r * n], i } else { store y[r], w }",
        "for j in 0..v { u = load a[j]\n if u == i { store b[r * n], j } }",
        "if v == 4 & i > 20 { store b[r * n], i\n exit out }",
    ];
    let (test, effect) = (pick(random, &TESTS), pick(random, &effects));
    let float = pick(random, &["f", "c ? w : f", "c ? w : f", "max(f, w)", "f + w"]);
    let (marked, first) = (pick(random, &["parallel", "parallel", ""]), random.i32(-1..9));
    let [p, q] = ["p", "q"].map(|own| next_int(random, own));
    format!(
        "block out {{ pp, qq, ff = for {marked} i in 1..n with p = {first}, q = 6, f = 1.5f {{
            v = load a[r * n + i]\n w = sqrt(f32(v - 2))\n c = {test}\n {effect}\n yield {p}, {q}, {float} }}
            store ends[2 * r], pp\n store ends[2 * r + 1], qq\n store x[r], ff }}"
    )
}

#[test]
fn loops_give_what_they_give_in_order() {
    for seed in seeds(0..60) {
        let mut random = Rng::with_seed(seed);
        let inner = counted_loop(&mut random);
        let body =
            if random.bool() { format!("r = 0\n {inner}") } else { format!("for parallel r in 0..2 {{ {inner} }}") };
        let arrays =
            "global a: i32[2 * n]\n global b: i32[2 * n]\n global ends: i32[4]\n global x: f32[2]\n global y: f32[2]";
        let text = format!("function t(n: i32) {{\n {arrays}\n {body}\n }}");
        // A whole group for each trip of a long loop would take the interpreter seconds.
        let longest = if inner.contains("for j") { 70 } else { 1100 };
        let case = Case::new(&text, &[[17, 70, longest][random.usize(..3)]]);
        let target = [SMALL_GPU, Target::H100, Target::CPU][random.usize(..3)].clone();
        let outcome =
            std::panic::catch_unwind(|| case.assert_gives(&case.expected().unwrap(), &target, &Options::default()));
        assert!(outcome.is_ok(), "seed {seed}\n{text}");
    }
}
