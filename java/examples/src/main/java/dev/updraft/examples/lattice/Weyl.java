package dev.updraft.examples.lattice;

import java.util.function.UnaryOperator;

/** Two spin components: half of a spinor. */
record Weyl<C extends Complex<C>>(Colour<C> up, Colour<C> down) {
    Weyl<C> plus(Weyl<C> other) {
        return new Weyl<>(up.plus(other.up), down.plus(other.down));
    }

    Weyl<C> map(UnaryOperator<Colour<C>> function) {
        return new Weyl<>(function.apply(up), function.apply(down));
    }

    Weyl<C> times(float factor) {
        return map(colour -> colour.times(factor));
    }

    /** Applies the upper right block of an axis's gamma matrix: i times a Pauli matrix in space, and 1 in time. */
    Weyl<C> gamma(Axis axis) {
        return switch (axis) {
            case X -> new Weyl<>(down.timesI(), up.timesI());
            case Y -> new Weyl<>(down, up.times(-1));
            case Z -> new Weyl<>(up.timesI(), down.timesI().times(-1));
            case T -> this;
        };
    }

    /** Applies the lower left block, which is the adjoint of the other. */
    Weyl<C> gammaAdjoint(Axis axis) {
        return axis == Axis.T ? this : gamma(axis).times(-1);
    }
}
