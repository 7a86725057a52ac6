//! The matrix operation of AMD's waves.

use updraft_ir::interpret::{Array, Grid, Interpreter};
use updraft_ir::{Element, Scalar, parse, verify};

const PRODUCT: &str = "function product() {
    global a: i32[128]
    global b: i32[128]
    global d: i32[256]
    a0, a1 = load a[local_id.x * 2]
    b0, b1 = load b[local_id.x * 2]
    d0: i32, d1: i32, d2: i32, d3: i32 = mfma i8 a0, a1, b0, b1, 0, 1, 2, 3
    store d[local_id.x * 4], d0, d1, d2, d3
}";

/// The places are those that AMD's Matrix Instruction Calculator lists for `v_mfma_i32_16x16x32_i8`.
#[test]
fn lanes_hold_what_amd_documents() {
    let (a, b) = (|i: usize, k: usize| (i * 37 + k * k) as i8, |k: usize, j: usize| (k * 101 + j * j * 7) as i8);
    let (mut factors, mut expected) = ([[0; 128]; 2], [0; 256]);
    for (point, k) in (0..16).flat_map(|point| (0..32).map(move |k| (point, k))) {
        let (lane, register) = (16 * (k / 8) + point, k / 4 % 2);
        for (words, byte) in factors.iter_mut().zip([a(point, k), b(k, point)]) {
            words[2 * lane + register] |= i32::from(byte as u8) << (8 * (k % 4));
        }
    }
    for (i, j) in (0..16).flat_map(|i| (0..16).map(move |j| (i, j))) {
        let (lane, register) = (16 * (i / 4) + j, i % 4);
        let products = (0..32).map(|k| i32::from(a(i, k)) * i32::from(b(k, j)));
        expected[4 * lane + register] = register as i32 + products.sum::<i32>();
    }
    let array = |words: &[i32]| Array::new(Element::I32, words.iter().copied().map(Scalar::I32));
    let arrays = [array(&factors[0]), array(&factors[1]), array(&[0; 256])];
    let function = parse(PRODUCT).unwrap();
    let launch = |threads| {
        let grid = Grid::new([1; 3], [threads, 1, 1]);
        Interpreter::new(&function).launch(&[], &arrays.each_ref().map(Array::bytes), grid)
    };
    launch(64).unwrap();
    assert_eq!(arrays[2], array(&expected));
    assert!(launch(32).unwrap_err().to_string().contains("needs 64 lanes"));
}

#[test]
fn it_is_printed_and_verified() {
    let printed = parse(PRODUCT).unwrap().to_string();
    assert!(printed.contains("mfma i8"), "{printed}");
    verify(&parse(&printed).unwrap()).unwrap();
    let objection = |from, to| verify(&parse(&PRODUCT.replace(from, to)).unwrap()).unwrap_err().to_string();
    assert!(objection("mfma i8", "mfma e4m3").contains("8-bit floats"));
    assert!(objection("store", "votes: i32 = ballot true\n store").contains("both waves and subgroups"));
}
