package dev.updraft.examples.cull;

import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** Boxes off the heap, six floats each. */
record Boxes(FloatArray corners) {
    Boxes(int count) {
        this(new FloatArray(6 * count));
    }

    int count() {
        return corners.getSize() / 6;
    }

    Box get(int index) {
        return new Box(point(6 * index), point(6 * index + 3));
    }

    void set(int index, Box box) {
        setPoint(6 * index, box.low());
        setPoint(6 * index + 3, box.high());
    }

    private Vec3 point(int at) {
        return new Vec3(corners.get(at), corners.get(at + 1), corners.get(at + 2));
    }

    private void setPoint(int at, Vec3 point) {
        corners.set(at, point.x());
        corners.set(at + 1, point.y());
        corners.set(at + 2, point.z());
    }
}
