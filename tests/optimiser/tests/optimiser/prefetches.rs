//! Which parts of its inputs a launch brings into the cache while it waits for the one before.

use crate::common::Case;
use updraft_ir::{Prefetch, Target, profiles};
use updraft_outline::{Memory, Options};

const SIZE: i32 = 64;

/// For each launch, the floats of `weights` that it fetches, when each of three layers loads from `index`.
fn fetched(index: &str, target: &Target) -> Vec<std::ops::Range<i64>> {
    let text = format!(
        "function layers(n: i32) {{
            global weights: f32[3 * n * n]
            global x: f32[4 * n]
            for layer in 0..3 {{
                for parallel row in 0..n {{
                    sum = for k in 0..n with s = 0.0f {{
                        weight = load weights[{index}]
                        input = load x[layer * n + k]
                        yield s + weight * input
                    }}
                    store x[(layer + 1) * n + row], sum
                }}
            }}
        }}"
    );
    let case = Case::new(&text, &[SIZE]);
    let program = case.compile(target, &Options::default());
    let mut ranges = Vec::new();
    for dispatch in program.bind(&case.arguments).unwrap().dispatches {
        let kernel = &program.kernels[dispatch.kernel];
        for &Prefetch { buffer, params } in &kernel.prefetches {
            let position = kernel.global_buffers().position(|it| it == buffer).unwrap();
            assert_eq!(dispatch.buffers[position], Memory::Argument(0), "what the task writes is never fetched");
            let [first, length, share] = [0, 1, 2].map(|n| dispatch.scalars[params as usize + n].as_int().unwrap());
            assert!(share * i64::from(dispatch.groups.iter().product::<u32>()) >= length);
            ranges.extend((length > 0).then_some(4 * first..4 * (first + length)));
        }
    }
    ranges
}

#[test]
fn each_launch_fetches_the_weights_of_its_own_layer() {
    let own = "(layer * n + row) * n + k";
    assert_eq!(fetched(own, &Target::H100), [0..4096, 4096..8192, 8192..12288]);
    assert_eq!(fetched(own, &Target { cache: 32 << 10, ..Target::H100 }), []);
    assert_eq!(fetched(own, &profiles::named("sm_80").unwrap()), []);
}

#[test]
fn a_range_that_is_read_sparsely_is_left_alone() {
    assert_eq!(fetched("(layer * n + k) * n", &Target::H100), []);
}
