/**
 * Elementary functions, remainders and random numbers for kernels, written in Java and compiled like user code.
 *
 * <p>Programs use {@link dev.updraft.math.Remainders} and {@link dev.updraft.math.Philox} directly. The compiler
 * substitutes the other public classes for {@code Math} and {@code TornadoMath}.
 *
 * <p>Every routine is inlined, so the common path is straight-line code without tables, and float routines use no
 * doubles. Polynomials are minimax fits (Remez's exchange algorithm), refitted after rounding each coefficient.
 * Products that must be rounded on their own are written with {@code fma}, so contraction cannot harm them.
 */
package dev.updraft.math;
