package dev.updraft.examples.cull;

/** A point or a direction. Y is up. */
record Vec3(float x, float y, float z) {
    Vec3 plus(Vec3 other) {
        return new Vec3(x + other.x, y + other.y, z + other.z);
    }

    Vec3 times(float factor) {
        return new Vec3(x * factor, y * factor, z * factor);
    }

    float dot(Vec3 other) {
        return x * other.x + y * other.y + z * other.z;
    }
}
