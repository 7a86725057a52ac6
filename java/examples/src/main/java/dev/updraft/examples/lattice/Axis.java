package dev.updraft.examples.lattice;

/** The directions of space and time. */
enum Axis {
    X(0),
    Y(1),
    Z(2),
    T(3);

    /** The position of this axis's link among a site's four. */
    final int index;

    Axis(int index) {
        this.index = index;
    }
}
