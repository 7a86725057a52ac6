package yardstick;

import java.util.SplittableRandom;
import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.DoubleArray;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.HalfFloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Seeded random inputs. Ranges include {@code low} and exclude {@code high}. */
public final class Inputs {
    private final SplittableRandom random;

    public Inputs(long seed) {
        random = new SplittableRandom(seed);
    }

    public int nextInt(int low, int high) {
        return random.nextInt(low, high);
    }

    public void uniform(FloatArray array, float low, float high) {
        for (int i = 0; i < array.getSize(); i++) {
            array.set(i, low + (high - low) * random.nextFloat());
        }
    }

    public void uniform(float[] array, float low, float high) {
        for (int i = 0; i < array.length; i++) {
            array[i] = low + (high - low) * random.nextFloat();
        }
    }

    public void uniform(DoubleArray array, double low, double high) {
        for (int i = 0; i < array.getSize(); i++) {
            array.set(i, low + (high - low) * random.nextDouble());
        }
    }

    public void uniform(IntArray array, int low, int high) {
        for (int i = 0; i < array.getSize(); i++) {
            array.set(i, nextInt(low, high));
        }
    }

    public void uniform(ByteArray array) {
        for (int i = 0; i < array.getSize(); i++) {
            array.set(i, (byte) random.nextInt());
        }
    }

    /** Integers plus one half: never zero, and their sums are exact in float in any order. */
    public void halves(FloatArray array, int low, int high) {
        for (int i = 0; i < array.getSize(); i++) {
            array.set(i, nextInt(low, high) + 0.5f);
        }
    }

    /** Multiples of 2^-10 from -1 up to 1. */
    public void uniform(HalfFloatArray array) {
        for (int i = 0; i < array.getSize(); i++) {
            array.set(i, new HalfFloat(nextInt(-1024, 1024) / 1024f));
        }
    }
}
