package uk.ac.manchester.tornado.api.types;

/** An immutable IEEE 754 binary16 number. Arithmetic is done in {@code float} and rounded to nearest even. */
public class HalfFloat {
    private final short halfFloatValue;

    /** Creates the number nearest to {@code value}. */
    public HalfFloat(float value) {
        this(Float.floatToFloat16(value));
    }

    /** Creates the number with the given bit pattern. */
    public HalfFloat(short bits) {
        this.halfFloatValue = bits;
    }

    /** Returns {@code a + b}. */
    public static HalfFloat add(HalfFloat a, HalfFloat b) {
        return new HalfFloat(a.getFloat32() + b.getFloat32());
    }

    /** Returns {@code a - b}. */
    public static HalfFloat sub(HalfFloat a, HalfFloat b) {
        return new HalfFloat(a.getFloat32() - b.getFloat32());
    }

    /** Returns {@code a * b}. */
    public static HalfFloat mult(HalfFloat a, HalfFloat b) {
        return new HalfFloat(a.getFloat32() * b.getFloat32());
    }

    /** Returns {@code a / b}. */
    public static HalfFloat div(HalfFloat a, HalfFloat b) {
        return new HalfFloat(a.getFloat32() / b.getFloat32());
    }

    /** Returns the bit pattern. */
    public short getHalfFloatValue() {
        return halfFloatValue;
    }

    /** Returns this number as a {@code float}, which is exact. */
    public float getFloat32() {
        return Float.float16ToFloat(halfFloatValue);
    }

    @Override
    public String toString() {
        return String.format("HalfFloat: %.4f", getFloat32());
    }
}
