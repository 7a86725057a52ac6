//! The explanation has a line for every kernel, and a kernel that wastes the device gets a notice.

use crate::common::Case;
use updraft_ir::Target;
use updraft_outline::{Options, Program};

fn on_h100(text: &str, sizes: &[i32]) -> Program {
    Case::new(text, sizes).compile(&Target::H100, &Options::default())
}

fn assert_says(program: &Program, parts: &[&str]) {
    let has_all = |line: &String| parts.iter().all(|part| line.contains(part));
    assert!(program.explanation.iter().any(has_all), "wanted {parts:?} in {:#?}", program.explanation);
}

fn recurrence(rows: &str) -> String {
    format!(
        "function filter(n: i32) {{
            global x: i32[n]
            global y: i32[64]
            for parallel r in 0..{rows} {{
                last = for i in 0..n with s = r {{ v = load x[(i ^ s) & 1023]\n yield s * s + v }}
                store y[r], last
            }}
        }}"
    )
}

#[test]
fn each_kernel_has_its_threads_its_launches_and_its_limit() {
    let scale = on_h100(include_str!("nests/scale.ir"), &[1 << 26]);
    assert_says(
        &scale,
        &["kernel 1 has 16,777,216 threads in groups of 128", "runs once", "microseconds", "device's memory"],
    );
    assert_says(&on_h100(include_str!("nests/scale.ir"), &[64]), &["the time that any launch takes"]);
    assert_says(&on_h100(include_str!("nests/product.ir"), &[4096; 3]), &["milliseconds", "device's arithmetic"]);
    let steps = "function steps(n: i32, t: i32) {
        global x: f32[n]
        global y: f32[n]
        for s in 0..t {
            for parallel i in 0..n { v = load x[i * 7919 & n - 1]\n store y[i], v }
            for parallel j in 0..n { w = load y[j * 7919 & n - 1]\n store x[j], w }
        }
    }";
    assert_says(&on_h100(steps, &[1 << 24, 1200]), &["kernel 2", "runs 1,200 times", "far apart"]);
}

#[test]
fn long_work_on_few_threads_gets_one_notice() {
    for (rows, size, advice) in [("1", "has 1 thread", "on one thread"), ("40", "threads", "on few threads")] {
        let long = on_h100(&recurrence(rows), &[1 << 24]);
        assert_says(&long, &[size, "too few to keep the device busy"]);
        assert!(matches!(&long.notices[..], [notice] if notice.contains(advice)), "{:?}", long.notices);
        assert_eq!(on_h100(&recurrence(rows), &[1024]).notices, [""; 0]);
    }
    assert_eq!(on_h100(include_str!("nests/product.ir"), &[16384; 3]).notices, [""; 0]);
}

#[test]
fn a_product_that_misses_tensor_cores_says_why() {
    let floats = include_str!("nests/product.ir");
    assert_says(&on_h100(floats, &[1024; 3]), &["not run on tensor cores", "they multiply bytes or 16-bit floats"]);
    let bytes = include_str!("nests/bytes_product.ir");
    assert_says(&on_h100(bytes, &[1024, 9, 1024]), &["not run on tensor cores", "fewer than 16 iterations"]);
    let rows = on_h100(include_str!("nests/row_products.ir"), &[1024; 2]);
    assert!(rows.explanation.iter().all(|line| !line.contains("tensor")), "{:?}", rows.explanation);
}

#[test]
fn an_inner_parallel_loop_says_how_it_runs() {
    assert_says(&on_h100(include_str!("nests/normalise.ir"), &[16384, 4096]), &["inner parallel loop is shared by"]);
    let text = "function walk(n: i32, m: i32) {
        global x: i32[1024]
        global y: i32[n * m]
        for parallel r in 0..n {
            last = for k in 0..m with s = r { v = load x[s & 1023]\n yield s + v }
            for parallel j in 0..m { store y[r * m + j], last + j }
        }
    }";
    let reason = "what an inner loop carries decides a load";
    assert_says(&on_h100(text, &[1 << 20, 24]), &["inner parallel loop runs in order in each thread", reason]);
}

#[test]
fn a_long_loop_that_data_may_never_ask_for_gets_no_notice() {
    let text = "function rare(n: i32) {
        global x: i32[n]
        first = load x[0]
        if first == 77 {
            last = for i in 0..n with s = 0 { v = load x[(i ^ s) & 1023]\n yield s * s + v }
            store x[1], last
        }
    }";
    let program = on_h100(text, &[1 << 24]);
    assert_says(&program, &["has 1 thread", "seconds"]);
    assert_eq!(program.notices, [""; 0]);
}

#[test]
fn a_point_with_many_branches_on_data_gets_a_thread_to_itself() {
    let neighbour = |k: i32| {
        format!("s{k} = load x[i + {k}]\n if s{k} > 0 {{ w{k} = load y[i + {k}]\n store z[i * 8 + {k} - 1], w{k} }}\n")
    };
    let text = format!(
        "function spread(n: i32) {{\n global x: i8[n + 9]\n global y: f32[n + 9]\n global z: f32[n * 8]
         for parallel i in 0..n {{ own = load x[i]\n if own == 0 {{ {} }} }}\n }}",
        (1..=8).map(neighbour).collect::<String>()
    );
    assert_says(&on_h100(&text, &[1 << 22]), &["run as: tile group="]);
}

#[test]
fn the_walk_along_a_sums_tiles_is_not_taken_to_add_them_all_again() {
    let sum = "function sum(n: i32) {
        global x: f32[n]
        global y: f32[1]
        s = for i in 0..n with t = 0.0f { v = load x[i]\n yield t + v }
        store y[0], s
    }";
    let program = on_h100(sum, &[1 << 22]);
    assert_says(&program, &["has 256 threads", "microseconds"]);
    assert!(!program.explanation.concat().contains("milliseconds"), "{:#?}", program.explanation);
}

#[test]
fn a_float_reduction_is_estimated_at_its_present_sizes() {
    let sum = "function sum(n: i32, m: i32) {
        global x: f32[n * m]
        global y: f32[1] reduce
        for parallel i in 0..n { for parallel j in 0..m { v = load x[(i * m + j) ^ 1]\n atomic add y[0], v } }
    }";
    assert_says(&on_h100(sum, &[64, 64]), &["kernel 1", "the time that any launch takes"]);
}
