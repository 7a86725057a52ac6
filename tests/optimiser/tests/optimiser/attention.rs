//! Attention keeps no square of scores. It gives Java's bits in chunks, and streams its keys under fast math.

use crate::common::{Case, SMALL_GPU};
use updraft_ir::{FloatMode, Target};
use updraft_outline::{Options, Program};

#[derive(Clone, Copy)]
struct Form {
    /// The keys of query `i`, and the score of key `j`.
    keys: &'static str,
    score: &'static str,
    /// How a float `X` becomes an element, and how an element `X` is read.
    encode: &'static str,
    decode: &'static str,
    widths: [i32; 2],
}

const CAUSAL: Form = Form {
    keys: "0..i + 1",
    score: "dot * 0.25f",
    encode: "float_to_half(X)",
    decode: "half_to_float(X)",
    widths: [16, 16],
};

/// The elements are made of floats first, so that they are moderate numbers of both signs.
fn attention(form: Form, heads: i32, n: i32) -> Case {
    let Form { keys, score, encode, decode, widths: [depth, width] } = form;
    let ([q, k, v], element) =
        (["q", "k", "v"].map(|it| decode.replace('X', it)), encode.replace('X', "x * 3.0f - 2.0f"));
    let text = format!(
        "function attend(heads: i32, n: i32) {{
            global out: f32[heads * n * {width}]
            global source: f32[heads * n * {row}]
            global rows: i16[heads * n * {row}]
            global bias: f32[n]
            private scores: f32[{n}] temporary
            for parallel e in 0..heads * n * {row} {{
                x = load source[e]
                store rows[e], {element}
            }}
            for parallel h in 0..heads {{
                for parallel i in 0..n {{
                    peak = for j in {keys} with most = f32.ff800000 {{
                        dot = for d in 0..{depth} with s = 0.0f {{
                            q = load rows[(h * n + i) * {row} + d]
                            k = load rows[(h * n + j) * {row} + {depth} + d]
                            yield s + {q} * {k}
                        }}
                        b = load bias[j]
                        store scores[j], {score}
                        yield max(most, {score})
                    }}
                    total = for l in {keys} with t = 0.0f {{
                        old = load scores[l]
                        store scores[l], approx_exp2((old - peak) * 1.442695f)
                        yield t + approx_exp2((old - peak) * 1.442695f)
                    }}
                    for c in 0..{width} {{
                        mixed = for m in {keys} with u = 0.0f {{
                            weight = load scores[m]
                            v = load rows[(h * n + m) * {row} + 2 * {depth} + c]
                            yield u + weight / total * {v}
                        }}
                        store out[(h * n + i) * {width} + c], mixed
                    }}
                }}
            }}
        }}",
        row = 2 * depth + width
    );
    Case::new(&text, &[heads, n])
}

fn fast() -> Options {
    Options { floats: FloatMode::Fast, ..Options::default() }
}

fn lines(program: &Program, text: &str) -> usize {
    program.explanation.iter().filter(|line| line.contains(text)).count()
}

#[test]
fn streamed_attention_is_near_the_exact_one() {
    let window = Form { keys: "max(i - 140, 0)..i + 1", score: "dot * 0.25f + b * f32(i - j) * 0.01f", ..CAUSAL };
    let brain = Form { encode: "bitcast.i32(X) >> 16", decode: "bitcast.f32(X << 16)", ..CAUSAL };
    let wide = Form { keys: "0..n", widths: [32, 16], ..brain };
    for (form, heads, n, tolerance) in [(CAUSAL, 1, 150, 2e-3), (window, 1, 215, 2e-3), (wide, 2, 21, 1e-2)] {
        let case = attention(form, heads, n);
        let program = case.compile(&SMALL_GPU, &fast());
        assert_eq!(lines(&program, "FlashAttention"), 1, "{:#?}", program.explanation);
        let (got, expected) = (case.run(&program, None).unwrap(), case.expected().unwrap());
        for (got, expected) in got[0].elements().into_iter().zip(expected[0].elements()) {
            let [got, expected] = [got, expected].map(|it| it.as_float().unwrap());
            assert!((got - expected).abs() < tolerance, "{got} is not {expected}, for the keys {}", form.keys);
        }
    }
}

#[test]
fn exact_attention_is_two_products_in_chunks() {
    let case = attention(Form { widths: [64, 64], ..CAUSAL }, 16, 4096);
    let program = case.compile(&Target::H100, &Options::default());
    for nest in ["16 x 1024 x 4096 iterations run as: coarsen", "16 x 1024 x 64 iterations run as: coarsen"] {
        assert_eq!(lines(&program, nest), 1, "{:#?}", program.explanation);
    }
    assert!(program.bind(&case.arguments).unwrap().scratch.iter().all(|&bytes| bytes <= 1 << 28));
}

#[test]
fn chunks_of_attention_keep_its_bits() {
    let (case, tight) = (attention(Form { widths: [16, 18], ..CAUSAL }, 1, 131), Target { scratch: 9000, ..SMALL_GPU });
    let expected = case.expected().unwrap();
    let program = case.assert_gives(&expected, &tight, &Options::default());
    assert!(lines(&program, "at a time") > 0, "{:#?}", program.explanation);
    // Rows of different lengths also fit in registers.
    let steps = "fuse, tile group=2, cooperate threads=16 pack=4 repeat=4 registers=1";
    case.assert_gives(&expected, &tight, &Options { schedule: Some(steps.into()), ..Options::default() });
}
