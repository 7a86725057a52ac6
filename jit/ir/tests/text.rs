//! The text form and the verifier.

use updraft_ir::{parse, parse_unfolded, verify};

const EVERYTHING: &str = r#"function "all \"of\" it\n\u{7f}é"(p0: i32, p1: f32, p2: i64) group 16 2 1 resident 3 {
    global b0 "x": f32[p0] reduce alias 1
    global b1 "y": i32
    local b2 "tile": f32[64]
    private b3 "own": i8[4]
    constant b4 "table": u16[2] "0100ffff"
    for parallel v0 in 0..p0 - 1 @loc0 {
        check site2 ult(v0, p0), v0, p0 @loc1
        v1, v2 = load b0[v0 * 2]
        v3 = for v4 in 0L..p2 step 2L with v5 = v1 {
            yield fma(v5, p1, f32(v4)) - (v2 - -1.5e-7f)
        }
        v6 = v3 < f32.7fc00000
        v7: f32 = if v6 | !(v3 <= 0.0f) {
            yield -v3
        } else {
            yield v6 ? f32(1e300) : neg(2.0f)
        }
        store b0[v0], v7
    }
    v8: i32 = block L0 {
        v9: i32 = loop L1 with v10 = local_id.y, v11 = -2147483648 {
            if (v10 & 1) == 0 {
                exit L1 (v10 >>> 1) ^ v11, bitcast.i32(p1)
            }
            if v10 < 0 {
                check site0 false
                unreachable
            }
            yield v11
        }
        exit L0 v9
    }
    copy 4 b2[0], b0[4], true
    commit_copies
    await_copies 0
    barrier
    v12 = atomic compare_exchange b1[0], 1, v8
    atomic max b1[1], v12
    print "%d\n" v12
}
site0 "java.lang.Error" [format "%x" 0 I] field "code" "I" [0 I]
site1 "java.lang.Error"
site2 implicit "java.lang.ArrayIndexOutOfBoundsException" ["Index " 0 I] cause site0 suppressed site1 @loc1
loc0 "a.B" "run" "B.java" 7
loc1 "a.B" "get" @loc0
"#;

#[test]
fn every_construct_round_trips() {
    let function = parse_unfolded(EVERYTHING).unwrap();
    verify(&function).unwrap();
    assert_eq!(function.to_string(), EVERYTHING);
}

#[test]
fn equal_functions_print_equally() {
    let a = parse("function f(n: i32) {\n global x: i32\n unused = n * 7\n k = n + 1\n store x[k + 1], 0 }").unwrap();
    let b = parse("function f(m: i32) {\n global x: i32\n store x[2 + m], 0 }").unwrap();
    assert_eq!(a.to_string(), b.to_string());
}

fn with_body(body: &str) -> String {
    format!("function f(n: i32) {{\n global x: f32[n]\n global bytes: i8[n]\n{body}\n}}")
}

#[test]
fn errors_name_the_line_and_the_cause() {
    for (body, message) in [
        ("store x[i], 1.0f", "line 4: `i` is not defined"),
        ("store x[n + 1.0f], 1.0f", "line 4: the operation does not apply to i32 and f32"),
        ("exit out", "line 4: expected a label, found `out`"),
        ("k = 2147483648", "line 4: expected a number in range, found `2147483648`"),
        (&format!("k = {}", "(".repeat(10_000)), "line 4: nested more than 200 deep"),
    ] {
        assert_eq!(parse(&with_body(body)).unwrap_err().to_string(), message);
    }
}

#[test]
fn the_verifier_finds_each_broken_invariant() {
    for (body, problem) in [
        ("store x[0], 1", "the operands are [I32, I32], not [I32, F32]"),
        ("if n < 0 { v = load x[0] }\n store x[0], v + v", "outside the scope"),
        ("block b { }\n exit b", "does not enclose"),
        ("r: i32 = block b { exit b }", "the exit's values are [], not [I32]"),
        ("a, b, c = load x[0]", "3 elements"),
        ("for parallel i in 0..n step 2 { }", "step is not 1"),
        ("for i in 0..1L { }", "the start, end and step"),
        ("atomic add bytes[0], 1", "does not apply to I8"),
        ("local tile: f32[n]", "needs a constant length"),
        ("yield n", "the yielded values"),
    ] {
        let error = verify(&parse(&with_body(body)).unwrap()).unwrap_err().to_string();
        assert!(error.contains(problem), "{body}: {error}");
    }
}
