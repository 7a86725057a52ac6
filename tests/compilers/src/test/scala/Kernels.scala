package dev.updraft.compilers.scalac

import dev.updraft.kernel.Intrinsics.parallel
import java.util.function.BiConsumer
import scala.annotation.tailrec

class While extends BiConsumer[Array[Int], Array[Int]] {
  override def accept(inputs: Array[Int], outputs: Array[Int]): Unit = {
    var i = 0
    while (i < inputs.length) {
      parallel()
      outputs(i) = math.sqrt(inputs(i).abs.toDouble).toInt max 2
      i += 1
    }
  }
}

class Ranges extends BiConsumer[Array[Int], Array[Int]] {
  override def accept(inputs: Array[Int], outputs: Array[Int]): Unit = {
    for (i <- inputs.indices) {
      parallel()
      var sum = 0
      for (k <- 1 to inputs(i) % 7) sum += k * i
      outputs(i) = sum
    }
    for (i <- 1 until inputs.length by 2) {
      parallel()
      outputs(i) += 1
    }
  }
}

sealed trait Shape {
  def scaled: Int = area * 2
  def area: Int
}

final case class Square(side: Int) extends Shape {
  def area: Int = side * side
}

case object Dot extends Shape {
  def area: Int = 0
}

object Idioms {
  private val weights = Array(3, 5, 7)

  @tailrec
  private def gcd(a: Int, b: Int): Int = if (b == 0) a else gcd(b, a % b)

  private def of(x: Int): Int = {
    val shape: Shape = if (x % 2 == 0) Square(x) else Dot
    val kind = shape match {
      case Square(side) if side > 50 => 2
      case Square(_)                 => 1
      case Dot                       => 0
    }
    val (low, high) = (x % 3, x.toLong * 5)
    val half = (if (x % 4 == 0) Some(x) else None).map(_ / 2).getOrElse(-1)
    val quotient = try 100 / low catch { case _: ArithmeticException => -1 }
    require(x < 1000, s"too large: $x")
    kind + shape.scaled + weights(low) + high.toInt + half + gcd(x, 36) + quotient + (if (shape == Square(4)) 9 else 0)
  }
}

class Idioms extends BiConsumer[Array[Int], Array[Int]] {
  override def accept(inputs: Array[Int], outputs: Array[Int]): Unit =
    for (i <- 0 until inputs.length) {
      parallel()
      outputs(i) = Idioms.of(inputs(i))
    }
}
