package dev.updraft.examples.lattice;

/** A complex number in one of two precisions. The algebra above it is written once, for both. */
interface Complex<C extends Complex<C>> {
    C plus(C other);

    C times(C other);

    C times(float factor);

    C timesI();

    C conjugate();

    float normSquared();

    F64 widened();

    record F32(float re, float im) implements Complex<F32> {
        @Override
        public F32 plus(F32 other) {
            return new F32(re + other.re, im + other.im);
        }

        @Override
        public F32 times(F32 other) {
            return new F32(re * other.re - im * other.im, re * other.im + im * other.re);
        }

        @Override
        public F32 times(float factor) {
            return new F32(re * factor, im * factor);
        }

        @Override
        public F32 timesI() {
            return new F32(-im, re);
        }

        @Override
        public F32 conjugate() {
            return new F32(re, -im);
        }

        @Override
        public float normSquared() {
            return re * re + im * im;
        }

        @Override
        public F64 widened() {
            return new F64(re, im);
        }
    }

    record F64(double re, double im) implements Complex<F64> {
        @Override
        public F64 plus(F64 other) {
            return new F64(re + other.re, im + other.im);
        }

        @Override
        public F64 times(F64 other) {
            return new F64(re * other.re - im * other.im, re * other.im + im * other.re);
        }

        @Override
        public F64 times(float factor) {
            return new F64(re * factor, im * factor);
        }

        @Override
        public F64 timesI() {
            return new F64(-im, re);
        }

        @Override
        public F64 conjugate() {
            return new F64(re, -im);
        }

        @Override
        public float normSquared() {
            return (float) (re * re + im * im);
        }

        @Override
        public F64 widened() {
            return this;
        }
    }
}
