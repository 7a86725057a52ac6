package dev.updraft.compilers.kotlin

import dev.updraft.kernel.Intrinsics.parallel
import java.util.function.BiConsumer
import kotlin.math.abs
import kotlin.math.sqrt

class Until : BiConsumer<IntArray, IntArray> {
    override fun accept(inputs: IntArray, outputs: IntArray) {
        for (i in inputs.indices) {
            parallel()
            outputs[i] = sqrt(abs(inputs[i]).toFloat()).toInt().coerceIn(1, 9)
        }
    }
}

class Inclusive : BiConsumer<IntArray, IntArray> {
    override fun accept(inputs: IntArray, outputs: IntArray) {
        for (i in 0..inputs.lastIndex) {
            parallel()
            outputs[i] = inputs[i] * 3
        }
        for (i in inputs.size - 1 downTo 0 step 2) {
            parallel()
            outputs[i] += i
        }
    }
}

data class Complex(val re: Int, val im: Int = 1) {
    operator fun times(other: Complex) = Complex(re * other.re - im * other.im, re * other.im + im * other.re)
}

sealed interface Shape

data class Circle(val radius: Int) : Shape

data object Dot : Shape

enum class Parity { EVEN, ODD }

@JvmInline
value class Metres(val value: Int)

object Settings {
    val weights = intArrayOf(3, 5, 7)
}

private tailrec fun gcd(a: Int, b: Int): Int = if (b == 0) a else gcd(b, a % b)

private fun twice(x: Int, step: (Int) -> Int) = step(step(x))

private fun idioms(x: Int): Int {
    var z = Complex(x)
    repeat(x % 4) { z *= z.copy(im = it) }
    val (re, im) = z
    val shape: Shape? = if (x % 5 == 0) null else if (x % 2 == 0) Circle(x) else Dot
    val area = when (shape) {
        is Circle -> shape.radius * shape.radius
        Dot -> 1
        null -> 0
    }
    val sign = when (Parity.entries[x % 2]) {
        Parity.EVEN -> 1
        Parity.ODD -> -1
    }
    var calls = 0
    val stepped = twice(x) { calls++; it + Metres(area).value }
    val squares = IntArray(4) { it * x }
    val quotient = try { 100 / (x % 3) } catch (e: ArithmeticException) { -1 }
    require(x < 1000) { "too large: $x" }
    return re + im * sign + stepped + calls + gcd(x, 36) + squares.sum() + Settings.weights.sumOf { it * x } + quotient +
        ((shape as? Circle)?.radius ?: 2) + (x.toUInt() / 3u).toInt()
}

class Idioms : BiConsumer<IntArray, IntArray> {
    override fun accept(inputs: IntArray, outputs: IntArray) {
        for (i in 0 until inputs.size) {
            parallel()
            outputs[i] = idioms(inputs[i])
        }
    }
}
