package dev.updraft.examples.cull;

import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/**
 * A depth buffer and its halvings, down to one texel. Sizes round up, so at any size the pixel p lies in the texel
 * p >> level. Depth is reversed, so the farthest of a texel's pixels is their minimum.
 *
 * @param starts where each level begins in {@code texels}
 */
record Pyramid(FloatArray texels, IntArray starts, int width, int height) {
    record Level(FloatArray texels, int start, int width, int height) {
        float get(int x, int y) {
            return texels.get(start + y * width + x);
        }

        void set(int x, int y, float depth) {
            texels.set(start + y * width + x, depth);
        }

        float farthest(int left, int bottom, int right, int top) {
            return Math.min(Math.min(get(left, bottom), get(right, bottom)), Math.min(get(left, top), get(right, top)));
        }

        void halve(Level finer) {
            for (@Parallel int y = 0; y < height; y++) {
                for (@Parallel int x = 0; x < width; x++) {
                    set(
                            x,
                            y,
                            finer.farthest(
                                    2 * x,
                                    2 * y,
                                    Math.min(2 * x + 1, finer.width - 1),
                                    Math.min(2 * y + 1, finer.height - 1)));
                }
            }
        }
    }

    static Pyramid allocate(int width, int height) {
        IntArray starts = new IntArray(1 + bitLength(Math.max(width, height) - 1));
        int total = 0;
        for (int level = 0; level < starts.getSize(); level++) {
            starts.set(level, total);
            total += extent(width, level) * extent(height, level);
        }
        return new Pyramid(new FloatArray(total), starts, width, height);
    }

    int levels() {
        return starts.getSize();
    }

    Level level(int level) {
        return new Level(texels, starts.get(level), extent(width, level), extent(height, level));
    }

    /** The farthest depth under a rectangle of pixels, from the finest level at which it spans at most 2x2 texels. */
    float farthest(int left, int bottom, int right, int top) {
        int lower = bitLength(Math.max(right - left, top - bottom) >> 1);
        boolean fits = Math.max((right >> lower) - (left >> lower), (top >> lower) - (bottom >> lower)) <= 1;
        int level = fits ? lower : lower + 1;
        return level(level).farthest(left >> level, bottom >> level, right >> level, top >> level);
    }

    private static int extent(int pixels, int level) {
        return ((pixels - 1) >> level) + 1;
    }

    private static int bitLength(int value) {
        return Integer.SIZE - Integer.numberOfLeadingZeros(value);
    }
}
