package dev.updraft.examples.cull;

import dev.updraft.examples.cull.Mat4.Vec4;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** A perspective view with reversed depth: 1 at the near plane, falling to 0 at infinity. */
record Camera(Vec3 eye, Vec3 right, Vec3 up, Vec3 forward, int width, int height) {
    static final float NEAR = 0.5f;

    /** The tangent of half the horizontal field of view. */
    private static final float SPREAD = 1;

    /** Looks along z, turned right by {@code yaw} and down by {@code pitch}, in radians. */
    static Camera looking(Vec3 eye, double yaw, double pitch, int width, int height) {
        Vec3 ahead = new Vec3((float) Math.sin(yaw), 0, (float) Math.cos(yaw));
        float sin = (float) Math.sin(pitch);
        float cos = (float) Math.cos(pitch);
        return new Camera(
                eye,
                new Vec3(ahead.z(), 0, -ahead.x()),
                ahead.times(sin).plus(new Vec3(0, cos, 0)),
                ahead.times(cos).plus(new Vec3(0, -sin, 0)),
                width,
                height);
    }

    Mat4 viewProjection() {
        Vec3 x = right.times(1 / SPREAD);
        Vec3 y = up.times(width / (SPREAD * height));
        return new Mat4(
                new Vec4(x.x(), y.x(), 0, forward.x()),
                new Vec4(x.y(), y.y(), 0, forward.y()),
                new Vec4(x.z(), y.z(), 0, forward.z()),
                new Vec4(-x.dot(eye), -y.dot(eye), NEAR, -forward.dot(eye)));
    }

    /** The depth of a box at the centre of a pixel, or 0 if the ray misses it. */
    float depthOf(Box box, int x, int y) {
        float pixel = 2 * SPREAD / width;
        Vec3 ray = forward.plus(right.times((x + 0.5f - width / 2f) * pixel))
                .plus(up.times((y + 0.5f - height / 2f) * pixel));
        return NEAR / box.entry(eye, ray, NEAR);
    }

    /** Ray-casts the occluders into the pyramid's finest level. */
    void render(Boxes occluders, Pyramid pyramid) {
        for (@Parallel int y = 0; y < height; y++) {
            for (@Parallel int x = 0; x < width; x++) {
                float nearest = 0;
                for (int i = 0; i < occluders.count(); i++) {
                    nearest = Math.max(nearest, depthOf(occluders.get(i), x, y));
                }
                pyramid.level(0).set(x, y, nearest);
            }
        }
    }
}
