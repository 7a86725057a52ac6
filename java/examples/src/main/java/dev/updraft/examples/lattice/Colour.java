package dev.updraft.examples.lattice;

import java.util.function.IntFunction;
import java.util.function.UnaryOperator;

/** A vector in colour space. */
record Colour<C extends Complex<C>>(C red, C green, C blue) {
    static <C extends Complex<C>> Colour<C> of(IntFunction<C> component) {
        return new Colour<>(component.apply(0), component.apply(1), component.apply(2));
    }

    Colour<C> plus(Colour<C> other) {
        return new Colour<>(red.plus(other.red), green.plus(other.green), blue.plus(other.blue));
    }

    Colour<C> map(UnaryOperator<C> function) {
        return new Colour<>(function.apply(red), function.apply(green), function.apply(blue));
    }

    Colour<C> times(C factor) {
        return map(c -> c.times(factor));
    }

    Colour<C> times(float factor) {
        return map(c -> c.times(factor));
    }

    Colour<C> timesI() {
        return map(c -> c.timesI());
    }

    Colour<C> conjugate() {
        return map(c -> c.conjugate());
    }

    /** The sum of products, with neither side conjugated. */
    C dot(Colour<C> other) {
        return red.times(other.red).plus(green.times(other.green)).plus(blue.times(other.blue));
    }

    Colour<C> cross(Colour<C> other) {
        return new Colour<>(
                green.times(other.blue).plus(blue.times(other.green).times(-1)),
                blue.times(other.red).plus(red.times(other.blue).times(-1)),
                red.times(other.green).plus(green.times(other.red).times(-1)));
    }

    float normSquared() {
        return red.normSquared() + green.normSquared() + blue.normSquared();
    }
}
