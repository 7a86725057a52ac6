//! Fits each `printf` format to its operands, since a device's `printf` trusts it blindly.

use std::fmt::Write;
use updraft_ir::{CodeFormat, Effect, Function, Stmt, Target, Type, ValueList, Values};

pub fn lower(function: &mut Function, target: &Target) {
    let Function { body, values, .. } = function;
    body.walk_mut(&mut |stmt| {
        if let Stmt::Op(op) = stmt
            && let Effect::Print(format) = &mut op.effect
        {
            *format = fit(format, &mut op.args, values, target).into();
        }
    });
}

/// Gives every conversion an operand of its type. One that has no operand is printed as it stands.
fn fit(format: &str, args: &mut ValueList, values: &mut Values, target: &Target) -> String {
    let real = if target.fp64 { Type::F64 } else { Type::F32 };
    let mut operands = std::mem::take(args).into_iter();
    let (mut fitted, mut rest) = (String::new(), format.split('\0').next().unwrap_or_default());
    while let Some((text, after)) = rest.split_once('%') {
        fitted.push_str(text);
        let sized = after.trim_start_matches(['-', '+', ' ', '#']).trim_start_matches(|c: char| c.is_ascii_digit());
        let sized = sized.strip_prefix('.').map_or(sized, |s| s.trim_start_matches(|c: char| c.is_ascii_digit()));
        let layout = &after[..after.len() - sized.len()];
        let mut tail = sized.trim_start_matches(['h', 'l', 'L']).chars();
        rest = match tail.next() {
            Some('n') => {
                fitted.push('\n');
                tail.as_str()
            }
            Some(letter) if letter.is_ascii_alphabetic() && operands.len() > 0 => {
                let operand = operands.next().expect("just counted");
                let (ty, letter) = match (values.ty(operand), letter) {
                    (_, 'f' | 'F' | 'e' | 'E' | 'g' | 'G' | 'a' | 'A') => (real, letter),
                    (Type::F32 | Type::F64, _) => (real, 'f'),
                    (_, 'c') => (Type::I32, letter),
                    (ty, 'i' | 'u' | 'x' | 'X' | 'o') => (ty.max(Type::I32), letter),
                    (ty, _) => (ty.max(Type::I32), 'd'),
                };
                let size = match (ty, target.format) {
                    (Type::I64, CodeFormat::Ptx { .. }) => "ll",
                    (Type::I64, _) => "l",
                    _ => "",
                };
                write!(fitted, "%{layout}{size}{letter}").expect("strings grow");
                args.push(values.convert(ty, operand));
                tail.as_str()
            }
            _ => {
                fitted.push_str("%%");
                after.strip_prefix('%').unwrap_or(after)
            }
        };
    }
    fitted + rest
}
