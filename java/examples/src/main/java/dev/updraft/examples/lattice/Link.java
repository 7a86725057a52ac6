package dev.updraft.examples.lattice;

/** An SU(3) matrix, by rows. */
record Link<C extends Complex<C>>(Colour<C> first, Colour<C> second, Colour<C> third) {
    /** Two rows determine the third, so only 12 reals are stored. */
    static <C extends Complex<C>> Link<C> rebuilt(Colour<C> first, Colour<C> second) {
        return new Link<>(first, second, first.cross(second).conjugate());
    }

    Colour<C> times(Colour<C> v) {
        return new Colour<>(first.dot(v), second.dot(v), third.dot(v));
    }

    Colour<C> adjointTimes(Colour<C> v) {
        return first.conjugate()
                .times(v.red())
                .plus(second.conjugate().times(v.green()))
                .plus(third.conjugate().times(v.blue()));
    }
}
