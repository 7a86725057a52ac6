package dev.updraft.examples.lattice;

/** A periodic lattice with even extents. The sites of each parity are numbered separately, x fastest. */
record Lattice(int space, int time) {
    /** The number of sites of one parity. */
    int sites() {
        return space / 2 * space * space * time;
    }

    int extent(Axis axis) {
        return axis == Axis.T ? time : space;
    }

    Site site(int parity, int index) {
        int row = index / (space / 2);
        int y = row % space;
        int z = row / space % space;
        int t = row / space / space;
        return new Site(2 * (index % (space / 2)) + ((parity + y + z + t) & 1), y, z, t);
    }

    int index(Site site) {
        return ((site.t() * space + site.z()) * space + site.y()) * (space / 2) + site.x() / 2;
    }

    Site next(Site site, Axis axis) {
        int next = site.along(axis) + 1;
        return site.with(axis, next < extent(axis) ? next : 0);
    }

    Site previous(Site site, Axis axis) {
        int previous = site.along(axis) - 1;
        return site.with(axis, previous >= 0 ? previous : extent(axis) - 1);
    }
}
