package uk.ac.manchester.tornado.api.tile;

import uk.ac.manchester.tornado.api.types.BFloat16;
import uk.ac.manchester.tornado.api.types.FP8;

/** One element. Its type says which of the numbers counts, and the compiler keeps only that one. */
record Scalar(DType type, float single, double wide, int whole) {
    private static final int TF32_DROPPED = (1 << 13) - 1;

    static Scalar of(DType type, float value) {
        if (type == DType.F64) {
            return new Scalar(type, 0, value, 0);
        }
        if (type.isInteger()) {
            return of(type, type == DType.PRED && value != 0 ? 1 : (int) value);
        }
        return type == DType.F32 ? new Scalar(type, value, 0, 0) : fromBits(type, encode(type, value));
    }

    static Scalar of(DType type, double value) {
        if (type.isInteger()) {
            return of(type, type == DType.PRED && value != 0 ? 1 : (int) value);
        }
        return type == DType.F64 ? new Scalar(type, 0, value, 0) : of(type, (float) value);
    }

    static Scalar of(DType type, int value) {
        if (!type.isInteger()) {
            return type == DType.F64 ? of(type, (double) value) : of(type, (float) value);
        }
        return type == DType.PRED ? of(value != 0) : new Scalar(type, 0, 0, type == DType.S8 ? (byte) value : value);
    }

    static Scalar of(boolean truth) {
        return new Scalar(DType.PRED, 0, 0, truth ? 1 : 0);
    }

    /** Takes the bits of any type but {@code F64}. */
    static Scalar fromBits(DType type, int bits) {
        return type.isInteger() ? of(type, bits) : new Scalar(type, decode(type, bits), 0, 0);
    }

    /** Returns the bits of any type but {@code F64}. */
    int bits() {
        return type.isInteger() ? whole : encode(type, single);
    }

    Scalar to(DType other) {
        if (other == type) {
            return this;
        }
        return type == DType.F64 ? of(other, wide) : type.isInteger() ? of(other, whole) : of(other, single);
    }

    boolean isTrue() {
        return whole != 0;
    }

    boolean isInfinite() {
        return Float.isInfinite(single) || Double.isInfinite(wide);
    }

    private static int encode(DType type, float value) {
        if (type == DType.F16) {
            return Float.floatToFloat16(value);
        }
        if (type == DType.BF16) {
            return BFloat16.bf16FromFloat(value);
        }
        if (type.isFp8()) {
            return type == DType.FP8_E4M3 ? FP8.e4m3FromFloat(value) : FP8.e5m2FromFloat(value);
        }
        int bits = Float.floatToRawIntBits(value);
        return type == DType.F32 || Float.isNaN(value) ? bits : (bits + TF32_DROPPED / 2 + 1) & ~TF32_DROPPED;
    }

    private static float decode(DType type, int bits) {
        if (type == DType.F16) {
            return Float.float16ToFloat((short) bits);
        }
        if (type == DType.BF16) {
            return BFloat16.bf16ToFloat((short) bits);
        }
        if (type.isFp8()) {
            return type == DType.FP8_E4M3 ? FP8.e4m3ToFloat((byte) bits) : FP8.e5m2ToFloat((byte) bits);
        }
        return Float.intBitsToFloat(bits);
    }
}
