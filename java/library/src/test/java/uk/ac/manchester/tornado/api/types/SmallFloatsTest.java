package uk.ac.manchester.tornado.api.types;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.function.IntFunction;
import java.util.function.ToIntFunction;
import org.junit.jupiter.api.Test;

class SmallFloatsTest {
    @Test
    void everyE4M3CodeRoundTripsAndTiesGoAwayFromZero() {
        checkCodes(0x7E, 0x80, code -> FP8.e4m3ToFloat((byte) code), value -> FP8.e4m3FromFloat(value) & 0xFF);
    }

    @Test
    void everyE5M2CodeRoundTripsAndTiesGoAwayFromZero() {
        checkCodes(0x7B, 0x80, code -> FP8.e5m2ToFloat((byte) code), value -> FP8.e5m2FromFloat(value) & 0xFF);
    }

    @Test
    void everyBFloat16CodeRoundTripsAndTiesGoAwayFromZero() {
        checkCodes(0x7F7F, 0x8000, code -> BFloat16.bf16ToFloat((short) code), v -> BFloat16.bf16FromFloat(v) & 0xFFFF);
    }

    @Test
    void theEndsOfEachRange() {
        assertEquals(0x1p-9f, FP8.e4m3ToFloat((byte) 1));
        assertEquals(-FP8.E4M3_MAX, FP8.e4m3ToFloat(FP8.e4m3FromFloat(Float.NEGATIVE_INFINITY)));
        assertEquals(FP8.E5M2_MAX, FP8.e5m2ToFloat(FP8.e5m2FromFloat(Math.nextDown(61440f))));
        assertEquals(Float.POSITIVE_INFINITY, FP8.e5m2ToFloat(FP8.e5m2FromFloat(61440f)));
        assertEquals(Float.NaN, FP8.e4m3ToFloat(FP8.e4m3FromFloat(Float.NaN)));
        assertEquals(0x7FC0, BFloat16.bf16FromFloat(Float.NaN));
        assertEquals(0, BFloat16.bf16FromFloat(-0f));
        assertEquals(0, FP8.e4m3FromFloat(Float.MIN_VALUE));
    }

    private static void checkCodes(int largest, int sign, IntFunction<Float> decode, ToIntFunction<Float> encode) {
        for (int code = 1; code <= largest; code++) {
            float value = decode.apply(code);
            float halfway = (float) (((double) value + decode.apply(code - 1)) / 2);
            assertEquals(code, encode.applyAsInt(value));
            assertEquals(code, encode.applyAsInt(halfway));
            assertEquals(code | sign, encode.applyAsInt(-halfway));
            assertEquals(code - 1, encode.applyAsInt(Math.nextDown(halfway)));
        }
    }
}
