package dev.updraft.examples.lattice;

/** A point of the lattice. */
record Site(int x, int y, int z, int t) {
    int along(Axis axis) {
        return switch (axis) {
            case X -> x;
            case Y -> y;
            case Z -> z;
            case T -> t;
        };
    }

    Site with(Axis axis, int value) {
        return new Site(
                axis == Axis.X ? value : x,
                axis == Axis.Y ? value : y,
                axis == Axis.Z ? value : z,
                axis == Axis.T ? value : t);
    }

    /** 0 for an even site and 1 for an odd one. */
    int parity() {
        return (x + y + z + t) & 1;
    }
}
