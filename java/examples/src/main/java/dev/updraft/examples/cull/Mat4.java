package dev.updraft.examples.cull;

/** A view-projection matrix, by columns. */
record Mat4(Vec4 first, Vec4 second, Vec4 third, Vec4 fourth) {
    /** A point in clip space, or a column. */
    record Vec4(float x, float y, float z, float w) {
        Vec4 plus(Vec4 other) {
            return new Vec4(x + other.x, y + other.y, z + other.z, w + other.w);
        }

        Vec4 times(float factor) {
            return new Vec4(x * factor, y * factor, z * factor, w * factor);
        }
    }

    Vec4 project(Vec3 point) {
        return fourth.plus(first.times(point.x())).plus(second.times(point.y())).plus(third.times(point.z()));
    }
}
