package dev.updraft.examples.lattice;

import java.util.function.UnaryOperator;

/** Four spins by three colours, in a chiral basis. */
record Spinor<C extends Complex<C>>(Weyl<C> upper, Weyl<C> lower) {
    Spinor<C> plus(Spinor<C> other) {
        return new Spinor<>(upper.plus(other.upper), lower.plus(other.lower));
    }

    Spinor<C> map(UnaryOperator<Colour<C>> function) {
        return new Spinor<>(upper.map(function), lower.map(function));
    }

    Spinor<C> times(C factor) {
        return map(colour -> colour.times(factor));
    }

    Spinor<C> times(float factor) {
        return map(colour -> colour.times(factor));
    }

    /** Applies (1 + sign gamma) and a colour matrix. The projector has rank two, so the matrix meets only two spins. */
    Spinor<C> projected(Axis axis, float sign, UnaryOperator<Colour<C>> transport) {
        Weyl<C> half = upper.plus(lower.gamma(axis).times(sign)).map(transport);
        return new Spinor<>(half, half.gammaAdjoint(axis).times(sign));
    }

    float normSquared() {
        return upper.up().normSquared()
                + upper.down().normSquared()
                + lower.up().normSquared()
                + lower.down().normSquared();
    }
}
