package dev.updraft.examples.cull;

import dev.updraft.math.Philox;
import java.util.stream.IntStream;

/** A square grid of buildings, which are the instances, and a few large blocks among them, which hide the rest. */
record City(Boxes buildings, Boxes blocks) {
    static final float EXTENT = 2000;
    private static final int BLOCKS = 40;

    static City generate(int count) {
        City city = new City(new Boxes(count), new Boxes(BLOCKS));
        int side = (int) Math.ceil(Math.sqrt(count));
        float lot = EXTENT / side;
        IntStream.range(0, count).parallel().forEach(i -> {
            int row = i / side;
            city.buildings.set(
                    i, standing(i % side * lot, row * lot, 0.8f * lot, lot * (0.5f + 3 * new Philox(1).floatAt(i))));
        });
        for (int i = 0; i < BLOCKS; i++) {
            Philox.Block random = new Philox(2).blockAt(i);
            city.blocks.set(
                    i,
                    standing(
                            0.95f * EXTENT * Philox.toFloat(random.x()),
                            EXTENT * (0.25f + 0.7f * Philox.toFloat(random.y())),
                            50 + 40 * Philox.toFloat(random.z()),
                            40 + 120 * Philox.toFloat(random.w())));
        }
        return city;
    }

    /** From above the roofs, near the southern edge. */
    static Camera camera(int width, int height) {
        return Camera.looking(new Vec3(0.45f * EXTENT, 60, 0.08f * EXTENT), 0.1, 0.15, width, height);
    }

    private static Box standing(float x, float z, float side, float height) {
        return new Box(new Vec3(x, 0, z), new Vec3(x + side, height, z + side));
    }
}
