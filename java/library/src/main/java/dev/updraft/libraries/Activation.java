package dev.updraft.libraries;

import dev.updraft.engine.Routine;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** The function that a layer of a neural network applies to each element. Each has a class, which kernels compile in. */
public enum Activation {
    /** The identity. */
    NONE {
        @Override
        float apply(float x) {
            return x;
        }
    },
    /** The positive part. */
    RELU {
        @Override
        float apply(float x) {
            return Math.max(x, 0);
        }
    },
    /** The logistic function. */
    SIGMOID {
        @Override
        float apply(float x) {
            return 1 / (1 + TornadoMath.exp(-x));
        }
    },
    /** The hyperbolic tangent. */
    TANH {
        @Override
        float apply(float x) {
            return TornadoMath.tanh(x);
        }
    },
    /** x times its logistic function. */
    SILU {
        @Override
        float apply(float x) {
            return x * SIGMOID.apply(x);
        }
    },
    /** A piecewise quadratic that is close to {@link #SILU}. */
    HARD_SWISH {
        @Override
        float apply(float x) {
            return x * Math.min(Math.max(x + 3, 0), 6) / 6;
        }
    },
    /** x times the normal distribution function, by formula 7.1.26 of Abramowitz and Stegun. */
    GELU {
        @Override
        float apply(float x) {
            float t = 1 / (1 + 0.23164189f * Math.abs(x));
            float series = (((1.0614054f * t - 1.4531521f) * t + 1.4214138f) * t - 0.28449672f) * t + 0.2548296f;
            float tail = 0.5f * t * series * TornadoMath.exp(-0.5f * x * x);
            return x * (x < 0 ? tail : 1 - tail);
        }
    },
    /** Hendrycks and Gimpel's approximation of {@link #GELU}, which cuBLASLt uses. */
    GELU_BY_TANH {
        @Override
        float apply(float x) {
            return 0.5f * x * (1 + TANH.apply(0.7978846f * (x + 0.044715f * x * x * x)));
        }
    };

    abstract float apply(float x);

    /** Applies it to the first {@code length} elements. The two arrays may be the same. */
    public void run(FloatArray input, FloatArray output, int length) {
        for (@Parallel int i = 0; i < length; i++) {
            output.set(i, apply(input.get(i)));
        }
    }

    /** Checks the arguments of {@link #run}, and describes it for cuDNN, which has the first three but for the identity. */
    public @Nullable Routine routine(FloatArray input, FloatArray output, int length) {
        Sizes.requireRoom("input", input, length);
        Sizes.requireRoom("output", output, length);
        Routine routine = Routine.of("activation", input, output).with("length", length);
        return length == 0 ? null : routine.with("relu", this == RELU).with("tanh", this == TANH);
    }
}
