//! Writes matrix products as they are scheduled for `gfx950`, for AMD's compiler. Usage: `products FOLDER`

use std::path::PathBuf;
use updraft_ir::{FloatMode, Scalar, parse};
use updraft_outline::{Arguments, BufferFacts, Options, compile};
use updraft_runtime::device::profiles;

/// The name, the types of the elements and of the sum, and a term.
const PRODUCTS: [[&str; 4]; 3] = [
    ["i8", "i8", "i32", "x * y"],
    ["f16", "i16", "f32", "half_to_float(x) * half_to_float(y)"],
    ["bf16", "i16", "f32", "bitcast.f32(x << 16) * bitcast.f32(y << 16)"],
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = PathBuf::from(std::env::args().nth(1).ok_or("usage: products FOLDER")?);
    std::fs::create_dir_all(&folder)?;
    let target = profiles::named("gfx950").ok_or("there is no target gfx950")?;
    for [name, stored, sum, term] in PRODUCTS {
        let task = parse(&format!(
            "function product(n: i32) {{
                global a: {stored}[n * n]
                global b: {stored}[n * n]
                global c: {sum}[n * n]
                for parallel i in 0..n {{
                    for parallel j in 0..n {{
                        sum = for k in 0..n with s = {sum}(0) {{
                            x = load a[i * n + k]
                            y = load b[k * n + j]
                            yield s + {term}
                        }}
                        store c[i * n + j], sum
                    }}
                }}
            }}"
        ))?;
        let buffers = task.global_buffers().map(|_| BufferFacts::default()).collect();
        let arguments = Arguments { scalars: vec![Scalar::I32(4096)], buffers, grid: None };
        let options =
            if name == "i8" { Options::default() } else { Options { floats: FloatMode::Fast, ..Options::default() } };
        let spelling = updraft_codegen::Options { float_mode: options.floats, ..Default::default() };
        for (number, kernel) in compile(&task, &arguments, &target, &options)?.kernels.iter().enumerate() {
            let module = updraft_codegen::emit(kernel, &target, &spelling)?;
            std::fs::write(folder.join(format!("{name}-gfx950-{number}.cl")), module.code)?;
        }
    }
    Ok(())
}
